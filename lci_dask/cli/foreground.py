"""Run a job while the user waits, and turn its end into an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from lci_dask.cli import options as opt
from lci_dask.errors import InputError

if TYPE_CHECKING:
    from lci_dask.settings.base import Job


def job_of(context: typer.Context, kind: str | None = None) -> "Job":
    """The job that a command's options describe. Without a `kind`, they name a job file."""
    from lci_dask.service.job_file import job_from, load_job

    options = opt.given(context)
    if kind:
        job = job_from(options | {"kind": kind})
    else:
        job = load_job(options.pop("job_file"), options.pop("assignments", []), options)
    # A cluster's job would otherwise start on the login node.
    if not job.scheduler and any(key.startswith("tls_") for key in options):
        raise InputError("the TLS options are for a running scheduler. Add --scheduler ADDRESS.")
    return job


def run_in_foreground(context: typer.Context, kind: str | None = None) -> None:
    from lci_dask.cli.display import print_codes, print_outcome, watching

    with exit_status():
        job = job_of(context, kind)
        dry_run = getattr(job, "dry_run", False)
        if job.out is None and not dry_run:
            raise InputError("--out is missing. Name a folder for the results.")
        from lci_dask.service.execute import execute

        with watching() as progress:
            outcome = execute(job, progress=progress)
        if dry_run:
            print_codes(outcome)
        else:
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
