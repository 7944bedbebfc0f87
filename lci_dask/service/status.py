"""What a run is doing, read from its directory alone."""

import time
from dataclasses import dataclass, replace
from typing import Any

from lci_dask.errors import InputError
from lci_dask.io.inputs import read_manifest
from lci_dask.io.storage import Place, opening
from lci_dask.service.lease import Holder, latest

_AGAIN = "Submit the job again to resume it."
_NEVER_STARTED = {
    "scheduler": "no worker started the job in time: the cluster has none, is gone, or cannot see "
    "the run directory. The job still starts if a worker joins, unless it is cancelled.",
    "slurm": f"the Slurm job ended before its driver started. {_AGAIN}",
}


@dataclass(frozen=True)
class Status:
    state: str  # queued, running, done, failed or cancelled
    kind: str | None = None
    stage: str | None = None
    done: int | None = None  # steps of the stage
    total: int | None = None
    seconds_left: float | None = None  # in the stage, where its steps are known
    error: str | None = None
    driver_died: bool = False
    log: str | None = None
    target: str | None = None
    host: str | None = None
    pid: int | None = None
    batch_job: str | None = None
    started: str | None = None
    finished: str | None = None
    format_version: int = 1

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


def status(run: Place) -> Status:
    # In this order: a driver completes the record before it lets go of the lease.
    with opening(run):
        number, holder = latest(run)
        live = holder is not None and holder.is_live()
        record = read_manifest(run)
    if record is None and holder is None:
        raise InputError(f"{run.label} is not a run: it has no run.json. Check the path.")
    if record is None:
        # A foreground job records nothing until it has read its input.
        record = {"state": "cancelled" if holder and holder.phase == "released" else "running"}
    if holder and holder.phase == "tending":
        live = live and record.get("state") in ("queued", "running")
        holder = replace(holder, phase="running", stage="Stopping") if live else holder
    facts: dict[str, Any] = {key: record.get(key) for key in ("started", "finished", "error")}
    facts |= {"state": record.get("state", "running"), "kind": record.get("job", {}).get("kind")}
    if holder:
        facts |= {"log": holder.log, "target": holder.target, "batch_job": holder.batch_job}
        if live or facts["state"] != "done":
            facts |= {"stage": holder.stage, "done": holder.done, "total": holder.total}
    if holder and live:
        facts |= {"state": holder.phase, "error": None, "finished": None, "pid": holder.pid}
        facts |= {"seconds_left": holder.seconds_left, "host": holder.machine.split()[0]}
    elif facts["state"] in ("queued", "running"):
        if latest(run)[0] != number:
            return status(run)
        facts |= _without_driver(holder)
    return Status(**facts)


def _without_driver(holder: Holder | None) -> dict[str, Any]:
    error = f"the driver died without a word, as when it is killed or out of memory. {_AGAIN}"
    if holder and holder.phase == "queued":
        error = _NEVER_STARTED.get(holder.target, f"the driver died as it started. {_AGAIN}")
    elif holder and holder.phase == "released":
        error = f"the driver stopped and could not record why, as on a full disk. {_AGAIN}"
    elif holder and (holder.phase, holder.target) == ("running", "scheduler"):
        waiting = "The driver's worker died; waiting for the scheduler to restart it"
        if time.time() < holder.expires:
            return {"state": "queued", "stage": waiting, "done": None, "total": None}
    return {"state": "failed", "error": error, "driver_died": True}
