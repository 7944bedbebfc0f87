"""Choose where a job's tasks run."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from lci_dask.engine.runner import ClusterRunner, Runner, local_runner
from lci_dask.errors import InputError, JobError
from lci_dask.io.storage import without_credentials
from lci_dask.settings.base import Job

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


@contextmanager
def runner_for(job: Job) -> Iterator[Runner]:
    """The job's scheduler, else the caller's current client, else this machine's threads."""
    with ExitStack() as stack:
        home = stack.enter_context(local_runner(job.workers))
        client = (
            stack.enter_context(_connect(job.scheduler)) if job.scheduler else _current_client()
        )
        if client is None:
            yield home
            return
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise JobError(
                f"the cluster got no worker in {_WORKER_SECONDS} s. Start one, and try again."
            ) from None
        yield ClusterRunner(client, sum(client.nthreads().values()), home)


def _connect(address: str) -> Any:
    from distributed import Client

    shown = without_credentials(address)
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"scheduler {shown!r} cannot be used ({error}). Give tcp://HOST:PORT."
        ) from None
    except OSError:
        raise JobError(
            f"no scheduler answered at {shown} in {_CONNECT_SECONDS} s. Check the address."
        ) from None


def _current_client() -> Any:
    # A caller with a client has imported distributed; nobody else should pay for that.
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None
