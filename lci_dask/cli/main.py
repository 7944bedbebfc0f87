"""The commands. Each builds a job and runs it; heavy imports wait until then."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from lci_dask.cli import options as opt
from lci_dask.errors import InputError, JobError
from lci_dask.version import __version__

if TYPE_CHECKING:
    from lci_dask.settings.base import Job

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"lci-dask {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the item pairs of an exam that depend on each other beyond ability."""


@app.command()
def analyze(
    context: typer.Context,
    input: opt.Input,
    out: opt.Out,
    items: opt.Items = None,
    exclude: opt.Exclude = None,
    id: opt.Id = None,
    group: opt.Group = None,
    weight: opt.Weight = None,
    count: opt.Count = None,
    psu: opt.Psu = None,
    missing: opt.Missing = None,
    encoding: opt.Encoding = None,
    decimal: opt.Decimal = None,
    stats: opt.Stats = None,
    model: opt.ItemModel = None,
    parameters: opt.Parameters = None,
    epsilon: opt.Epsilon = None,
    alpha: opt.Alpha = None,
    scaling: opt.Scaling = None,
    max_passes: opt.MaxPasses = None,
    abilities: opt.Abilities = False,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Calibrate one exam and measure the dependence of every item pair."""
    _build_and_run("analyze", context)


@app.command()
def latent(
    context: typer.Context,
    input: opt.Input,
    out: opt.Out,
    items: opt.Items = None,
    exclude: opt.Exclude = None,
    id: opt.Id = None,
    group: opt.Group = None,
    weight: opt.Weight = None,
    count: opt.Count = None,
    psu: opt.Psu = None,
    missing: opt.Missing = None,
    encoding: opt.Encoding = None,
    decimal: opt.Decimal = None,
    parameters: opt.Parameters = None,
    distribution: opt.Distribution = None,
    nodes: opt.Nodes = None,
    scaling: opt.Scaling = None,
    max_passes: opt.MaxPasses = None,
    abilities: opt.Abilities = False,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Estimate the ability distribution, the item parameters being known."""
    _build_and_run("latent", context)


@app.command()
def simulate(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A case a to g, or a TOML file.")],
    out: Annotated[str, typer.Option(metavar="DATASET", help="The data set's folder.")],
    examinees: Annotated[int | None, typer.Option(metavar="N", help="How many rows.")] = None,
    seed: opt.Seed = None,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Draw responses from a Bayesian network IRT model, as chunked Parquet."""
    _build_and_run("simulate", context)


@app.command()
def run(
    job_file: Annotated[str, typer.Argument(metavar="JOB.toml", help="The job file.")],
    context: typer.Context,
    out: opt.OptionalOut = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key; repeatable."),
    ] = None,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Run any job file in the foreground."""
    from lci_dask.service.job_file import load_job

    options = opt.given({**context.params, "job_file": None, "assignments": None})
    with _exit_status():
        _run(load_job(job_file, assignments or [], options))


def _build_and_run(kind: str, context: typer.Context) -> None:
    from lci_dask.settings.kinds import build_job

    with _exit_status():
        _run(build_job({**opt.given(context.params), "kind": kind}))


def _run(job: "Job") -> None:
    from lci_dask.cli.display import print_outcome, watching
    from lci_dask.service.execute import execute

    if job.out is None:
        raise InputError("--out is missing. Name a folder for the results.")
    with watching() as progress:
        outcome = execute(job, progress=progress)
    print_outcome(job, outcome)


@contextmanager
def _exit_status() -> Iterator[None]:
    try:
        yield
    except (InputError, JobError, OSError, MemoryError) as error:
        from lci_dask.cli.display import say

        say(f"Error: {str(error) or 'out of memory. Use fewer --workers, or a cluster.'}")
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


def main() -> None:
    # Dask supplies the threads; a pool of BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app()
