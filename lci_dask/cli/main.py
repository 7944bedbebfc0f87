"""The commands. Each builds a job and runs it; heavy imports wait until then."""

from typing import Annotated

import typer

from lci_dask.cli import detached
from lci_dask.cli import options as opt
from lci_dask.cli.foreground import run_in_foreground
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
@opt.shared(opt.of_input, opt.of_fit, opt.of_any_job)
def analyze(
    context: typer.Context,
    input: opt.Input,
    out: opt.Out = None,
    stats: opt.Stats = None,
    model: opt.ItemModel = None,
    epsilon: opt.Epsilon = None,
    alpha: opt.Alpha = None,
    min_effect: opt.MinEffect = None,
    keep: opt.Keep = None,
    bootstrap: opt.Bootstrap = None,
    bootstrap_alpha: opt.BootstrapAlpha = None,
    seed: opt.Seed = None,
) -> None:
    """Calibrate one exam and measure the dependence of every item pair."""
    run_in_foreground(context, "analyze")


@app.command()
@opt.shared(opt.of_input, opt.of_fit, opt.of_any_job)
def latent(
    context: typer.Context,
    input: opt.Input,
    out: opt.Out = None,
    distribution: opt.Distribution = None,
    nodes: opt.Nodes = None,
) -> None:
    """Estimate the ability distribution, the item parameters being known."""
    run_in_foreground(context, "latent")


@app.command()
@opt.shared(opt.of_input, opt.of_any_job)
def convert(
    context: typer.Context, input: opt.Input, out: opt.DataSet = None, carry: opt.Carry = None
) -> None:
    """Score any input once, and keep it as chunked Parquet."""
    run_in_foreground(context, "convert")


@app.command()
@opt.shared(opt.of_any_job)
def simulate(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A case a to g, or a TOML file.")],
    out: opt.DataSet = None,
    examinees: opt.Examinees = None,
    seed: opt.Seed = None,
    replicate: opt.Replicate = None,
    abilities: opt.TrueAbilities = False,
) -> None:
    """Draw responses from a Bayesian network IRT model, as chunked Parquet."""
    run_in_foreground(context, "simulate")


@app.command()
@opt.shared(opt.of_any_job)
def run(
    context: typer.Context,
    job_file: opt.JobFile,
    out: opt.Out = None,
    assignments: opt.Assignments = None,
    dry_run: opt.DryRun = False,
) -> None:
    """Run any job file in the foreground."""
    run_in_foreground(context)


app.add_typer(detached.app)


def main() -> None:
    hasten()
    app()
