"""Send a job's driver to a running scheduler. The scheduler imports this module, so it is light."""

import pkgutil
import time
from typing import Any

from lci_dask.errors import JobError
from lci_dask.version import __version__

_RECEIPT_SECONDS = 60
# Ahead of other jobs' tasks, which could otherwise keep a driver from ever starting.
_DRIVER_PRIORITY = 1000


def check_scheduler(client: Any) -> None:
    """A scheduler unpacks every task, and so it needs the package too."""
    try:
        version = client.run_on_scheduler(pkgutil.resolve_name, "lci_dask.version:__version__")
    except ImportError:
        raise JobError(f"the scheduler lacks lci-dask. Install {__version__} there.") from None
    if version != __version__:
        raise JobError(f"the scheduler has lci-dask {version}. Install {__version__} there.")


def send_driver(client: Any, submission: str, order: str) -> None:
    """Returns once the scheduler holds the task, whose fate nobody will then be told."""
    from distributed import fire_and_forget

    key = f"lci-driver-{submission}"
    future = client.submit(_start, order, key=key, priority=_DRIVER_PRIORITY)
    fire_and_forget(future)
    deadline = time.monotonic() + _RECEIPT_SECONDS
    while not future.done() and not client.run_on_scheduler(_is_held, key):
        if time.monotonic() > deadline:
            raise JobError(f"the scheduler did not take the job in {_RECEIPT_SECONDS} s.")
        time.sleep(0.01)
    if future.status == "error":
        raise JobError(f"the cluster cannot start the job: {future.exception()}")


def _is_held(key: str, dask_scheduler: Any) -> bool:
    task = dask_scheduler.tasks.get(key)
    return task is not None and task.run_spec is not None


def _start(order: str) -> None:
    from lci_dask.service.driver import on_worker

    on_worker(order)
