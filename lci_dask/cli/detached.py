"""The commands for jobs that outlive their shell."""

import json
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from lci_dask.cli import options as opt
from lci_dask.cli.foreground import exit_status, job_of
from lci_dask.errors import JobError
from lci_dask.progress import inert

if TYPE_CHECKING:
    from lci_dask.service.status import Status

app = typer.Typer()


Run = Annotated[str, typer.Argument(metavar="RUN", help="The run directory.")]


@app.command()
@opt.shared(opt.of_any_job)
def submit(
    context: typer.Context,
    job_file: opt.JobFile,
    out: opt.Out = None,
    assignments: opt.Assignments = None,
) -> None:
    """Start any job file, and return while it runs."""
    from lci_dask.cli.display import say

    with exit_status():
        job = job_of(context)
        from lci_dask.service.submit import submit

        say(submit(job))


@app.command()
def status(
    run: Run, as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False
) -> None:
    """Say what a run is doing, or how it ended."""
    from lci_dask.io.storage import Place
    from lci_dask.service.status import status

    with exit_status():
        found = status(Place.of(run))
    print(json.dumps(asdict(found), indent=2) if as_json else _in_words(found))


def _in_words(found: "Status") -> str:
    steps = f"{found.done:,}" if found.done or found.total else None
    left = found.seconds_left
    lines = {
        "state": found.state,
        "kind": found.kind,
        "stage": found.stage,
        "progress": f"{steps} of {found.total:,}" if found.total else steps,
        "time left": None if left is None else f"{timedelta(seconds=round(left))} in this stage",
        "error": found.error,
        "driver": found.pid and f"process {found.pid} on {found.host}",
        "Slurm job": found.batch_job,
        "started": found.started,
        "finished": found.finished,
        "log": found.log,
    }
    return "\n".join(inert(f"{name + ':':<11}{text}") for name, text in lines.items() if text)


@app.command()
def gather(
    run: Run, wait: Annotated[bool, typer.Option("--wait", help="Until the job ends.")] = False
) -> None:
    """Print a run's tables. An unfinished study gives those so far, marked partial."""
    from lci_dask.cli.display import print_outcome, say, watching
    from lci_dask.io.storage import Place
    from lci_dask.service.gather import await_end, gather, why_unfinished
    from lci_dask.service.status import status

    with exit_status():
        place = Place.of(run)
        if wait:
            with watching() as progress:
                await_end(place, progress)
        gathered = gather(place, run)
        if not gathered.complete:
            # On standard output too, which may be all that is kept.
            print("PARTIAL: the study is not finished.\n")
        print_outcome(gathered.job, gathered.outcome, written=gathered.written)
        if not gathered.complete and (found := status(place)).state != "done":
            if wait:
                raise JobError(why_unfinished(place, found))
            say(why_unfinished(place, found))


@app.command()
def cancel(run: Run) -> None:
    """Stop a run. Submitting its job again resumes it."""
    from lci_dask.cli.display import say
    from lci_dask.io.storage import Place
    from lci_dask.service.cancel import cancel

    with exit_status():
        say(cancel(Place.of(run)))
