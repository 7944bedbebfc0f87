"""A run's tables: those it finished with, or those that its checkpoints give so far."""

import time
from dataclasses import dataclass

from lci_dask.errors import JobError
from lci_dask.io.inputs import read_manifest
from lci_dask.io.storage import Place
from lci_dask.progress import Progress
from lci_dask.service.execute import plan_of, report_of
from lci_dask.service.heartbeat import Heartbeat
from lci_dask.service.lease import Holder, Lease, latest
from lci_dask.service.record import amend
from lci_dask.service.run_directory import RunDirectory, read_outcome
from lci_dask.service.status import Status, status
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import build_job
from lci_dask.workflows.contract import Outcome

_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Gathered:
    job: Job
    outcome: Outcome
    complete: bool
    written: bool  # whether the run directory holds these tables


def await_end(run: Place, progress: Progress) -> None:
    stage, shown = None, 0
    while (found := status(run)).is_active:
        if (name := found.stage or found.state.capitalize()) != stage:
            stage, shown = name, 0
            progress.stage(name, found.total)
        progress.advance((found.done or 0) - shown)
        shown = found.done or 0
        time.sleep(_POLL_SECONDS)


def why_unfinished(run: Place, found: Status) -> str:
    if found.is_active:
        return f"{run.label} is still {found.state}. Pass --wait to wait for it."
    if found.state == "failed":
        return f"{run.label} failed: {found.error}" + (f" Log: {found.log}" if found.log else "")
    lost = "has lost a table" if found.state == "done" else "was cancelled"
    return f"{run.label} {lost}. Submit the job again to complete it."


def gather(place: Place, location: str) -> Gathered:
    number, holder = latest(place)
    found, record = status(place), read_manifest(place)
    unfinished = JobError(why_unfinished(place, found))
    if record is None or record.get("replacing"):
        raise unfinished
    job = build_job(record["job"] | {"out": location, "overwrite": False}, place.label)
    if found.state == "done" and (outcome := read_outcome(place, record)):
        return Gathered(job, outcome, complete=True, written=True)
    # Other kinds have no tables before their end, and their input may be out of reach here.
    if job.kind != "study":
        raise unfinished
    plan = plan_of(job)
    run = RunDirectory(place, job, plan)
    assert plan.so_far is not None
    outcome, complete = plan.so_far(place)
    if not outcome.summary["replicates"]:
        raise unfinished
    if found.is_active or (holder and holder.is_live()) or latest(place)[0] != number:
        return Gathered(job, outcome, complete, written=False)
    tender = (holder or Holder()).heir("tending")
    with Lease(place, number + 1, tender) as lease, Heartbeat(lease, Progress()):
        if not complete:
            state = "failed" if found.state == "done" else found.state
            error = "tables and checkpoints were lost." if found.state == "done" else found.error
            amend(lease.fenced, state=state, error=error)
        run.look(lease.fenced)
        run.reopen()
        run.write_tables(outcome, report_of(job, outcome, run))
        if complete:
            run.finish(record.get("timings", {}))
    return Gathered(job, outcome, complete, written=True)
