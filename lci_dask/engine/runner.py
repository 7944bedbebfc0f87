"""Where task graphs run: this process's threads, or a cluster."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from lci_dask.engine import sizes  # noqa: F401  (every worker imports this module)
from lci_dask.engine.replay import Replay

Graph = Mapping[Any, Any]
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class Runner(Protocol):
    @property
    def workers(self) -> int:
        """How many tasks run at once."""

    @property
    def replay(self) -> Replay | None:
        """Where the results of passes are kept, if anywhere."""

    def compute(self, graph: Graph, keys: Sequence[Any]) -> list[Any]:
        """The values of these keys."""

    def persist(self, graph: Graph, keys: Sequence[Any], on_done: Callable[[], None]) -> list[Any]:
        """Keep these keys' values where they were made, and return handles to use in tasks."""

    def at_home(self) -> "ThreadRunner":
        """A runner within this process, for data that only it holds."""


@dataclass(frozen=True)
class ThreadRunner:
    """Dask's threaded scheduler, which opens no socket. A handle is the value itself."""

    workers: int
    pool: ThreadPoolExecutor
    replay: Replay | None = None

    def compute(self, graph: Graph, keys: Sequence[Any]) -> list[Any]:
        return self.persist(graph, keys, lambda: None)

    def persist(self, graph: Graph, keys: Sequence[Any], on_done: Callable[[], None]) -> list[Any]:
        if len(graph) == 1 and callable(task := graph[keys[0]]):
            values = [task({})]
            on_done()
            return values
        wanted = set(keys)

        def after_task(key: Any, *_: Any) -> None:
            if key in wanted:
                on_done()

        hooks = [(None, None, None, after_task, None)]
        return list(dask.threaded.get(graph, list(keys), pool=self.pool, callbacks=hooks))

    def at_home(self) -> "ThreadRunner":
        return self


@dataclass(frozen=True)
class ClusterRunner:
    """A distributed client. A handle is a future, which is recomputed if its worker dies."""

    client: Any
    workers: int
    home: ThreadRunner
    replay: Replay | None = None

    def compute(self, graph: Graph, keys: Sequence[Any]) -> list[Any]:
        return list(self.client.get(graph, list(keys)))

    def persist(self, graph: Graph, keys: Sequence[Any], on_done: Callable[[], None]) -> list[Any]:
        from distributed import as_completed

        futures = list(self.client.get(graph, list(keys), sync=False))
        for _ in as_completed(futures, loop=self.client.loop):
            on_done()
        for future in futures:
            if future.status != "finished":
                future.result()
        return futures

    def at_home(self) -> ThreadRunner:
        return self.home


@cache
def _libraries() -> ThreadpoolController:
    # Both copies of BLAS must be loaded before they are looked for.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@cache
def tune_worker() -> None:
    # Only a nanny pins a worker's BLAS, and sums over several threads would round differently.
    _libraries().limit(limits=1, user_api="blas")
    # A nanny has glibc give back every freed array, so each temporary would fault in new pages.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


@contextmanager
def local_runner(
    workers: int | None = None, replay: Replay | None = None
) -> Iterator[ThreadRunner]:
    """BLAS is held to one thread meanwhile, since Dask supplies the threads."""
    workers = workers or CPU_COUNT
    pool = ThreadPoolExecutor(workers, "lci-dask")
    with _libraries().limit(limits=1, user_api="blas"):
        try:
            yield ThreadRunner(workers, pool, replay)
        finally:
            pool.shutdown(cancel_futures=True)
