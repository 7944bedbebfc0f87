"""Stop a run by taking its lease, which works wherever its driver is."""

import time
from dataclasses import replace

from lci_dask.io.inputs import read_manifest
from lci_dask.io.storage import Place
from lci_dask.service import slurm
from lci_dask.service.lease import Holder, Lease, Superseded, latest, read_holder
from lci_dask.service.record import amend, now
from lci_dask.service.status import status

_WIND_UP_SECONDS = 8.0


def cancel(run: Place) -> str:
    """Returns a sentence on what was done."""
    found = status(run)
    if not found.is_active and not found.driver_died:
        return f"Nothing to cancel: the state of {run.label} is {found.state}."
    number, before = latest(run)
    # Under a new submission, so that a driver that is restarted later does not go on.
    holder = replace((before or Holder()).heir("tending"), submission=Holder().submission)
    try:
        lease = Lease(run, number + 1, holder)
    except Superseded:
        return cancel(run)
    with lease:
        _await_end(run, number)
        if before and before.target == "slurm":
            slurm.cancel_jobs(before.submission)
        if (read_manifest(run) or {}).get("state") == "done":
            return f"{run.label} holds finished results, and nothing is running now."
        amend(lease.fenced, state="cancelled", finished=now(), error=None)
    return f"Cancelled {run.label}. Submit the job again to resume it."


def _await_end(run: Place, number: int) -> None:
    deadline = time.monotonic() + _WIND_UP_SECONDS
    while time.monotonic() < deadline:
        holder = read_holder(run, number)
        if holder is None or holder.phase != "running" or not holder.is_live():
            return
        time.sleep(0.1)
