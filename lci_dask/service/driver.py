"""The driver of a submitted job: a process of its own, or a task on a cluster's worker."""

import json
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lci_dask.errors import JobError
from lci_dask.io.inputs import read_manifest
from lci_dask.io.storage import Place, storage_faults, without_credentials
from lci_dask.progress import Lines, inert
from lci_dask.service.cluster import Connect, open_client
from lci_dask.service.execute import carry_out, plan_of
from lci_dask.service.heartbeat import Heartbeat
from lci_dask.service.lease import Lease
from lci_dask.service.record import amend, explanation, now, record_failure
from lci_dask.service.run_directory import RunDirectory
from lci_dask.settings.kinds import build_job
from lci_dask.version import __version__

# After losing its lease, a driver's process has this long to wind up.
_GRACE_SECONDS = 3.0


def _take_over(order: dict[str, Any]) -> Lease | None:
    """Without the lease nothing can be recorded. Raising would have Dask log the order's URLs."""
    try:
        return Lease.take_over(Place.of(order["job"]["out"]), order["submission"])
    except Exception as error:
        reason = inert(without_credentials(explanation(error) or repr(error)))
        logging.getLogger(__name__).warning("The job was not started: %s", reason)
        return None


def _drive(
    order: dict[str, Any],
    lease: Lease,
    write: Callable[[str], None],
    connect_to: Connect | None = None,
    on_loss: Callable[[], None] | None = None,
) -> bool:
    """Whether the job is done. Any number of restarts may come through here."""

    def log(text: str) -> None:
        write("".join(f"{inert(line)}\n" for line in without_credentials(text).split("\n")))

    with lease, Heartbeat(lease, Lines(log), on_loss) as heartbeat:
        try:
            record = read_manifest(lease.run) or {}
            if record.get("state") == "done":
                return True
            log(f"{now()} The driver started on {lease.holder.machine.split()[0]}.")
            if order["version"] != __version__:
                raise JobError(f"the driver has lci-dask {__version__}, not {order['version']}.")
            amend(lease.fenced, state="running", error=None)
            # A restarted driver must not overwrite its predecessor's checkpoints.
            job = build_job(order["job"] | {"overwrite": record.get("replacing", False)})
            plan = plan_of(job)
            run = RunDirectory(lease.fenced, job, plan)
            outcome = carry_out(job, plan, run, heartbeat, connect_to)
        except BaseException as error:
            record_failure(lease.fenced, error)
            log(f"{now()} Stopped: {explanation(error) or traceback.format_exc()}")
            return False
        log("\n".join([*outcome.notes, f"{now()} Done."]))
        return True


def on_worker(order_text: str) -> None:
    """The task that a scheduler runs, and runs again if its worker dies."""
    from distributed import Security, get_worker, secede

    from lci_dask.engine.runner import tune_worker

    order, worker = json.loads(order_text), get_worker()
    # The job's own tasks may need this very thread.
    secede()
    tune_worker()
    if (lease := _take_over(order)) is None:
        return

    def connect_to(_job: object) -> Any:
        # A client of its own, since the worker's is shared and cannot be closed to stop a job.
        tls = worker.security.get_tls_config_for_role("worker")
        security = Security(
            require_encryption=worker.security.require_encryption,
            tls_ca_file=tls["ca_file"],
            tls_client_cert=tls["cert"],
            tls_client_key=tls["key"],
        )
        return open_client(worker.scheduler.address, security)

    log = lease.run / order["log"]

    def append(text: str) -> None:
        # An object store cannot append, and the lines are few.
        with suppress(*storage_faults()):
            if lease.file.exists():
                log.write((log.read() if log.exists() else b"") + text.encode(errors="replace"))

    _drive(order, lease, append, connect_to)


def main() -> None:
    """The order comes on standard input, where other users cannot see its URLs."""
    order = json.load(sys.stdin)

    def terminated(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise JobError(
            "the driver was told to stop, as at the end of head_walltime. Submit the job again "
            "to resume it."
        )

    def end_soon() -> None:
        # A long task cannot be interrupted, but it can be left behind.
        timer = threading.Timer(_GRACE_SECONDS, os._exit, [1])
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, terminated)
    if (lease := _take_over(order)) is None:
        sys.exit(1)
    done = _drive(order, lease, lambda text: print(text, end="", flush=True), on_loss=end_soon)
    sys.exit(0 if done else 1)
