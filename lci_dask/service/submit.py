"""Check a job, record it as queued, and hand it to a driver that outlives this process."""

import json
import subprocess
import sys
from contextlib import ExitStack
from typing import Any

from lci_dask.errors import InputError
from lci_dask.io.storage import Place, without_credentials
from lci_dask.service import slurm
from lci_dask.service.cluster import connect
from lci_dask.service.execute import plan_of
from lci_dask.service.folders import LOGS, log_file
from lci_dask.service.job_file import portable
from lci_dask.service.jobqueue import require_jobqueue
from lci_dask.service.lease import Holder, Lease
from lci_dask.service.on_scheduler import send_driver
from lci_dask.service.record import record_failure
from lci_dask.service.roster import Needs, Roster
from lci_dask.service.run_directory import RunDirectory
from lci_dask.settings.base import Cluster, Job
from lci_dask.version import __version__

# -P keeps the working directory's files from being imported.
_DRIVER = (sys.executable, "-P", "-m", "lci_dask.service")
_START_SECONDS = 300


def submit(job: Job) -> str:
    """Returns a sentence on where the job went."""
    if getattr(job, "dry_run", False):
        raise InputError("a dry run only prints, so it cannot be submitted. Use `lci-dask run`.")
    if job.out is None:
        raise InputError("--out is missing. Name a folder for the results.")
    cluster = None if job.scheduler else job.cluster
    if cluster:
        _check_cluster(cluster)
    plan = plan_of(job)
    run = RunDirectory(Place.of(job.out), job, plan)
    if run.stored():
        return f"{run.place.label} already holds this job's results."
    with ExitStack() as stack:
        client = stack.enter_context(connect(job)) if job.scheduler else None
        holder = Holder(
            phase="queued", target="scheduler" if client else "slurm" if cluster else "local"
        )
        lease = stack.enter_context(Lease.claim(run.place, holder))
        try:
            run.look(lease.fenced)
            if client:
                Roster(client, Needs(plan.inputs, lease), job.patience).call()
            run.queue()
        except BaseException:
            lease.leave_no_trace()
            raise
        order = {"version": __version__, "submission": holder.submission, "job": portable(job)}
        try:
            if client:
                return _to_scheduler(client, job, lease, order)
            return _to_slurm(cluster, lease, order) if cluster else _to_process(lease, order)
        except BaseException as error:
            record_failure(lease.fenced, error)
            raise


def _check_cluster(cluster: Cluster) -> None:
    require_jobqueue()
    if cluster.system != "slurm":
        raise InputError(
            f"submit queues its head job only with Slurm. With {cluster.system}, put "
            "`lci-dask run` in a batch job of your own: it gets the workers."
        )


def _to_process(lease: Lease, order: dict[str, Any]) -> str:
    log = log_file(lease.run, lease.holder.submission)
    with log.open("ab") as output:
        driver = subprocess.Popen(
            _DRIVER, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        )
    lease.hand_on(_START_SECONDS, pid=driver.pid, log=str(log))
    assert driver.stdin is not None
    with driver.stdin as pipe:
        pipe.write(json.dumps(order).encode())
    return f"Started on this machine, as process {driver.pid}."


def _to_slurm(cluster: Cluster, lease: Lease, order: dict[str, Any]) -> str:
    submission = lease.holder.submission
    log = str(log_file(lease.run, submission))
    lease.renew(_START_SECONDS, log=log)
    job_id = slurm.submit_head(cluster, submission, _DRIVER, json.dumps(order), log)
    lease.hand_on(_START_SECONDS, pid=None, batch_job=job_id)
    return f"Queued as Slurm job {job_id}."


def _to_scheduler(client: Any, job: Job, lease: Lease, order: dict[str, Any]) -> str:
    submission = lease.holder.submission
    log = f"{LOGS}/{submission}.log"
    shown = without_credentials(f"{order['job']['out'].rstrip('/')}/{log}")
    lease.renew(log=shown)
    send_driver(client, submission, json.dumps(order | {"log": log}))
    lease.hand_on(job.patience, pid=None)
    idle = "" if client.nthreads() else " It has no worker yet."
    return f"Sent to the scheduler at {job.scheduler}.{idle}"
