"""Workers from a batch system, through dask-jobqueue, behind TLS."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import dask.config

from lci_dask.errors import InputError, JobError
from lci_dask.service import slurm
from lci_dask.service.folders import disk_folder, log_file
from lci_dask.service.lease import Holder, Lease
from lci_dask.settings.base import Cluster

# Long enough for a nanny to restart a worker, which keeps the job's place on its node.
_ABSENCE_SECONDS = 10.0
# Workers that reach their walltime die mid-task, through no fault of the task's.
_DEATHS_A_TASK = 10
# Slurm's controller serves the whole site, and is asked only while a job has yet to connect.
_ASKING_SECONDS = 10.0
# A bad node is worth another try, but a bad profile would fail for ever.
_RETRIES_A_JOB = 2
_LOOPBACK = "127.0.0.1:0"


def require_jobqueue() -> None:
    if find_spec("dask_jobqueue") is None:
        raise InputError("a cluster needs dask-jobqueue. Install 'lci-dask[slurm]'.")


class WorkerJobs:
    """Keeps a fixed number of jobs. Dask's adaptive scaling would give them up between passes."""

    def __init__(
        self, queue: Any, client: Any, settings: Cluster, submission: str, log: str
    ) -> None:
        self._queue, self.client, self._settings = queue, client, settings
        self._submission, self._log = submission, log
        self.threads = settings.jobs * settings.cores
        self._seen_at: dict[str, float] = {}
        self._asked_at = time.monotonic()
        self._false_starts = 0  # since a job last connected
        self._fill()

    def replace_ended(self, workers: list[str]) -> None:
        """Replace each job whose workers have all left, or that ended before any had joined."""
        now, present = time.monotonic(), set(workers)
        for name, spec in list(self._queue.worker_spec.items()):
            if any(name + suffix in present for suffix in spec.get("group", [""])):
                if name not in self._seen_at:
                    self._false_starts = 0
                self._seen_at[name] = now
        ended = [name for name, at in self._seen_at.items() if now - at > _ABSENCE_SECONDS]
        for name in ended:
            del self._seen_at[name]
        if ended:
            self._fill(ended)
        elif now - self._asked_at > _ASKING_SECONDS:
            self._asked_at = now
            self._replace_false_starts()

    def _replace_false_starts(self) -> None:
        """Only the batch system knows whether a job without workers still waits."""
        unseen = {n: job for n, job in dict(self._queue.workers).items() if n not in self._seen_at}
        if not unseen or self._settings.system != "slurm":
            return
        if (queued := slurm.queued_jobs(self._submission, "worker")) is None:
            return
        ended = [name for name, job in unseen.items() if job.job_id not in queued]
        if ended and self._false_starts < _RETRIES_A_JOB * self._settings.jobs:
            self._false_starts += len(ended)
            self._fill(ended)
        elif ended and not queued:
            raise JobError(
                f"{self._false_starts + len(ended)} worker jobs in a row ended before they had "
                f"connected. See {self._log}, and check the profile's prologue, memory and "
                "interface."
            )

    def _fill(self, ended: list[str] | None = None) -> None:
        async def fill() -> None:
            # New names are taken before the old are given up, so that none is used twice.
            # `scale` would submit in the background, and log a refusal with its traceback.
            while len(self._queue.worker_spec) < self._settings.jobs + len(ended or ()):
                self._queue.worker_spec.update(self._queue.new_worker_spec())
            await self._queue.scale_down(ended or ())

        try:
            self._queue.sync(fill)
        except (RuntimeError, OSError) as error:
            cause = " ".join(str(error).rpartition("stderr:")[2].split())
            raise JobError(f"the batch system refused a worker job: {cause}") from None


@contextmanager
def worker_jobs(settings: Cluster, lease: Lease | None) -> Iterator[WorkerJobs]:
    require_jobqueue()
    import dask_jobqueue
    from distributed import Client

    run, submission = (lease.run, lease.holder.submission) if lease else (None, Holder().submission)
    with ExitStack() as stack:
        key = stack.enter_context(_key_file(str(disk_folder(run))))
        # dask-jobqueue writes its own TLS options into the script unquoted. So it is given none,
        # and the scheduler and client take theirs from Dask's configuration.
        roles = ("ca-file", "scheduler.cert", "scheduler.key", "client.cert", "client.key")
        configuration: dict[str, Any] = {f"distributed.comm.tls.{role}": key for role in roles}
        configuration["distributed.comm.require-encryption"] = True
        configuration["distributed.scheduler.allowed-failures"] = _DEATHS_A_TASK
        log = str(log_file(run, f"{submission}-workers"))
        options = _options(settings, submission, key, log)
        with dask.config.set(configuration):
            try:
                queue = getattr(dask_jobqueue, f"{settings.system.upper()}Cluster")(**options)
            except RuntimeError as error:
                raise JobError(str(error)) from None
        stack.callback(_close, queue)
        client = stack.enter_context(Client(queue, set_as_default=False))
        yield WorkerJobs(queue, client, settings, submission, log)


def _close(queue: Any) -> None:
    # Having closed everything, Dask asserts that each job had started. A refused one had not.
    with suppress(AssertionError):
        queue.close()


def _options(settings: Cluster, submission: str, key: str, log: str) -> dict[str, Any]:
    tls = [word for name in ("ca-file", "cert", "key") for word in (f"--tls-{name}", key)]
    arguments = [*tls, "--no-dashboard", "--dashboard-address", _LOOPBACK]
    no_file = ["--output=/dev/null"] if settings.system == "slurm" else []
    return {
        **settings.model_dump(include={"cores", "memory", "walltime", "queue", "interface"}),
        **{"project" if settings.system == "sge" else "account": settings.account},
        "processes": settings.processes or settings.cores,
        "name": "worker",
        "job_name": slurm.job_name(submission, "worker"),
        "protocol": "tls://",
        "python": f"{shlex.quote(sys.executable)} -P",
        "scheduler_options": {"dashboard": False, "dashboard_address": _LOOPBACK},
        "worker_extra_args": list(map(shlex.quote, arguments)),
        "job_extra_directives": [*no_file, *settings.directives],
        "job_script_prologue": [f"exec >> {shlex.quote(log)} 2>&1", *settings.prologue],
    }


@contextmanager
def _key_file(folder: str) -> Iterator[str]:
    """A new key and its certificate, in one file that only the owner can read."""
    from distributed import Security

    made = Security.temporary()
    with tempfile.NamedTemporaryFile("w", prefix=".tls-", suffix=".pem", dir=folder) as file:
        file.write(made.tls_worker_key + made.tls_worker_cert)
        file.flush()
        os.fsync(file.fileno())
        yield file.name
