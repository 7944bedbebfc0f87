"""Run a job that reads responses, or only show how it would score them."""

from typing import TYPE_CHECKING

import typer

from lci_dask.cli import options as opt
from lci_dask.cli.foreground import exit_status, run_and_print

if TYPE_CHECKING:
    from lci_dask.settings.base import Job


def build_and_try(kind: str, context: typer.Context) -> None:
    from lci_dask.settings.kinds import build_job

    with exit_status():
        run_or_try(build_job({**opt.given(context.params), "kind": kind}))


def run_or_try(job: "Job") -> None:
    if not getattr(job, "dry_run", False):
        run_and_print(job)
        return
    from lci_dask.cli.display import lay_out, say, watching
    from lci_dask.report.digest import Section
    from lci_dask.service.execute import execute

    with watching() as progress:
        outcome = execute(job, progress=progress)
    typer.echo(lay_out(Section.of("Each item's codes", outcome.tables["codes"])))
    for note in outcome.notes:
        say(note)
