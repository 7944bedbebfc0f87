"""The commands. Each builds a job and runs it; heavy imports wait until then."""

from typing import Annotated

import typer

from lci_dask.cli import detached
from lci_dask.cli import options as opt
from lci_dask.cli.dry_run import build_and_try, run_or_try
from lci_dask.cli.foreground import build_and_run, exit_status
from lci_dask.engine.startup import hasten
from lci_dask.version import __version__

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
@opt.with_input_options
def analyze(
    context: typer.Context,
    input: opt.Input,
    out: opt.OptionalOut = None,
    stats: opt.Stats = None,
    model: opt.ItemModel = None,
    parameters: opt.Parameters = None,
    epsilon: opt.Epsilon = None,
    alpha: opt.Alpha = None,
    min_effect: opt.MinEffect = None,
    keep: opt.Keep = None,
    bootstrap: opt.Bootstrap = None,
    bootstrap_alpha: opt.BootstrapAlpha = None,
    seed: opt.Seed = None,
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
    build_and_try("analyze", context)


@app.command()
@opt.with_input_options
def latent(
    context: typer.Context,
    input: opt.Input,
    out: opt.OptionalOut = None,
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
    build_and_try("latent", context)


@app.command()
@opt.with_input_options
def convert(
    context: typer.Context,
    input: opt.Input,
    out: Annotated[
        str | None, typer.Option(metavar="DATASET", help="The data set's folder.")
    ] = None,
    carry: opt.Carry = None,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Score any input once, and keep it as chunked Parquet."""
    build_and_try("convert", context)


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
    build_and_run("simulate", context)


@app.command()
def run(
    job_file: opt.JobFile,
    context: typer.Context,
    out: opt.OptionalOut = None,
    assignments: opt.Assignments = None,
    dry_run: opt.DryRun = False,
    no_report: opt.NoReport = False,
    overwrite: opt.Overwrite = False,
    scheduler: opt.Scheduler = None,
    workers: opt.Workers = None,
    chunk_rows: opt.ChunkRows = None,
) -> None:
    """Run any job file in the foreground."""
    from lci_dask.service.job_file import load_job

    options = opt.given({**context.params, "job_file": None, "assignments": None})
    with exit_status():
        run_or_try(load_job(job_file, assignments or [], options))


app.add_typer(detached.app)


def main() -> None:
    hasten()
    app()
