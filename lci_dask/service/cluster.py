"""Choose where a job's tasks run, and watch over a cluster while they do."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from lci_dask.engine.fanout import WORKERS_DIED
from lci_dask.engine.replay import Replay
from lci_dask.engine.runner import ClusterRunner, Runner, local_runner, tune_worker
from lci_dask.errors import InputError, JobError
from lci_dask.io.storage import without_credentials
from lci_dask.progress import Progress
from lci_dask.service.on_scheduler import check_scheduler
from lci_dask.service.roster import Needs, Roster
from lci_dask.settings.base import Job

Connect = Callable[[Job], Any]

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 1.0
# A client holds its messages for 10 ms, and each pass would wait behind the last one's release.
_BATCHING_SECONDS = 0.001
_LOST = "the connection to the scheduler was lost. Run the job again to resume it."


@contextmanager
def runner_for(
    job: Job,
    needs: Needs,
    replay: Replay | None = None,
    check: Callable[[], None] = lambda: None,
    connect_to: Connect | None = None,
    progress: Progress | None = None,
) -> Iterator[Runner]:
    """The job's scheduler or batch system, else the caller's client, else this machine's threads.

    `check` raises once the job should stop.
    """
    with ExitStack() as stack:
        home = stack.enter_context(local_runner(job.workers, replay))
        pool = None
        if job.scheduler:
            client = stack.enter_context((connect_to or connect)(job))
        elif job.cluster:
            from lci_dask.service.jobqueue import worker_jobs

            pool = stack.enter_context(worker_jobs(job.cluster, needs.lease))
            client = pool.client
        elif (client := _current_client()) is None:
            yield home
            return
        roster = Roster(client, needs, job.patience)

        def look_over() -> None:
            check()
            if newcomers := roster.call():
                client.run(tune_worker, workers=newcomers, on_error="ignore")
            if pool:
                pool.replace_ended(roster.names)

        look_over()
        if progress and not roster.names:
            progress.stage("Waiting for workers")
        while not roster.names:
            time.sleep(_WATCH_SECONDS / 4)
            look_over()
        # Chunks are cut for all the workers asked for, though few may have started.
        workers = pool.threads if pool else max(1, sum(client.nthreads().values()))
        if job.scheduler or pool:
            client.scheduler_comm.interval = _BATCHING_SECONDS
            stack.enter_context(_watched(client, look_over))
        yield ClusterRunner(client, workers, home, replay)


@contextmanager
def _watched(client: Any, look_over: Callable[[], None]) -> Iterator[None]:
    """On a fault the client is closed, which drops its tasks and ends every wait for them."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    ended, faults = threading.Event(), list[Exception]()

    def watch() -> None:
        try:
            while not ended.wait(_WATCH_SECONDS):
                look_over()
        except Exception as fault:
            if not ended.is_set():
                faults.append(JobError(_LOST) if client.status != "running" else fault)
                client.close()

    threading.Thread(target=watch, name="lci-dask-watch", daemon=True).start()
    try:
        yield
    except Exception as error:
        if faults:
            raise faults[0] from None
        if isinstance(error, KilledWorker):
            raise JobError(WORKERS_DIED) from error
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise JobError(_LOST) from error
        raise
    finally:
        ended.set()


def connect(job: Job) -> Any:
    """Without TLS files of its own, a job uses those in Dask's configuration."""
    from distributed import Security

    given = {
        "tls_ca_file": job.tls_ca_file,
        "tls_client_cert": job.tls_cert,
        "tls_client_key": job.tls_key,
    }
    files = {name: os.path.expanduser(path) for name, path in given.items() if path}
    if lacking := [path for path in files.values() if not os.path.isfile(path)]:
        raise InputError(f"{lacking[0]}: no such TLS file. Check the path.")
    security = Security(require_encryption=True, **files) if files else Security()
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        raise InputError(f"the TLS files cannot be used ({error}). Give them as PEM.") from None
    if context is None and (files or str(job.scheduler).startswith("tls://")):
        raise InputError("TLS needs tls_ca_file, tls_cert and tls_key. Give all three.")
    with ExitStack() as stack:
        client = open_client(str(job.scheduler), security)
        stack.callback(client.close)
        check_scheduler(client)
        stack.pop_all()
    return client


def open_client(address: str, security: Any) -> Any:
    from distributed import Client

    shown = without_credentials(address)
    try:
        return Client(address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise JobError(
            f"no scheduler answered at {shown} in {_CONNECT_SECONDS} s. Check the address, and "
            "any TLS files."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"scheduler {shown!r} cannot be used ({error}). Give tcp://HOST:PORT, or "
            "tls://HOST:PORT with TLS files."
        ) from None


def _current_client() -> Any:
    # A caller with a client has imported distributed; nobody else should pay for that.
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None
