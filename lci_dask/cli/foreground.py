"""Run a job while the user waits, and turn its end into an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from lci_dask.cli import options as opt
from lci_dask.errors import InputError

if TYPE_CHECKING:
    from lci_dask.settings.base import Job


def build_and_run(kind: str, context: typer.Context) -> None:
    from lci_dask.settings.kinds import build_job

    with exit_status():
        run_and_print(build_job({**opt.given(context.params), "kind": kind}))


def run_and_print(job: "Job") -> None:
    from lci_dask.cli.display import print_outcome, watching
    from lci_dask.service.execute import execute

    if job.out is None:
        raise InputError("--out is missing. Name a folder for the results.")
    with watching() as progress:
        outcome = execute(job, progress=progress)
    print_outcome(job, outcome)


@contextmanager
def exit_status() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from lci_dask.cli.display import say
        from lci_dask.service.record import explanation

        if (message := explanation(error)) is None:
            raise
        say(f"Error: {message}")
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
