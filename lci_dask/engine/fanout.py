"""Many independent tasks, of which only a bounded window exists at any time."""

import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import dask.local
from dask.task_spec import Task

from lci_dask.engine.processes import process_pool
from lci_dask.engine.runner import ClusterRunner, Runner, ThreadRunner, tune_worker
from lci_dask.errors import JobError
from lci_dask.version import __version__

Unit = TypeVar("Unit")
Result = TypeVar("Result")

# One task runs and the next waits at the worker, so that it is never idle.
TASKS_A_WORKER = 2
# Dask's local scheduler takes a whole graph. Workers idle at its end, for under a task in 64.
GRAPH_TASKS_A_WORKER = 64
_POOL_DEATHS = 3
# Worker processes take over a second to start, and so many responses about two to analyse.
_FEW_RESPONSES, _BRIEF_SECONDS = 25_000_000, 2.5
_RECOUNT_SECONDS = 5.0
WORKERS_DIED = (
    "worker processes died again and again, most likely for lack of memory. Use fewer or larger "
    "workers, and run the job again to resume it."
)


def fan_out(
    runner: Runner,
    work: Callable[[Unit], Result],
    units: Iterable[Unit],
    receive: Callable[[Unit, Result], None],
    *,
    threads_suffice: bool = False,
    responses: float = math.inf,
) -> None:
    """Call `receive(unit, work(unit))` once for each unit, in this thread and in any order.

    `units` is read lazily and no result is kept. `work` and the units must pickle. `work` may run
    twice if its worker dies, and its exception ends the fan-out. On this machine it runs in
    processes, unless it holds the GIL so little that `threads_suffice`. A job that analyses few
    `responses` in all starts in this process, and may be over before others would have loaded.
    """
    units = iter(units)
    if isinstance(runner, ClusterRunner):
        _on_cluster(runner.client, work, units, receive)
        return None
    assert isinstance(runner, ThreadRunner)
    patience_ends = time.monotonic() + _BRIEF_SECONDS
    for unit in units if responses < _FEW_RESPONSES else ():
        receive(unit, work(unit))
        if time.monotonic() > patience_ends:
            break
    first = list(islice(units, runner.workers))
    units, workers = chain(first, units), max(len(first), 1)
    if workers == 1 or threads_suffice:
        _on_pool(runner.pool, workers, work, units, receive, {})
        return None
    unfinished: dict[int, Unit] = {}
    for _ in range(_POOL_DEATHS):
        try:
            with process_pool(workers) as pool:
                return _on_pool(pool, workers, work, units, receive, unfinished)
        except BrokenExecutor as error:
            cause = error
    raise JobError(WORKERS_DIED) from cause


def _on_pool(
    pool: Executor,
    workers: int,
    work: Callable[[Unit], Result],
    units: Iterator[Unit],
    receive: Callable[[Unit, Result], None],
    unfinished: dict[int, Unit],
) -> None:
    """`unfinished` holds the units that were taken but not received, should the pool break."""

    def after_task(key: tuple[str, int], envelope: list[Result], *_: Any) -> None:
        receive(unfinished.pop(key[1]), envelope.pop())

    hooks = [(None, None, None, after_task, None)]
    while True:
        if not unfinished:
            unfinished.update(enumerate(islice(units, GRAPH_TASKS_A_WORKER * workers)))
        if not unfinished:
            return
        tasks = [Task(("unit", at), partial(_enveloped, work, u)) for at, u in unfinished.items()]
        graph = {task.key: task for task in tasks}
        window = TASKS_A_WORKER * workers
        dask.local.get_async(pool.submit, window, graph, list(graph), callbacks=hooks, chunksize=1)


def _enveloped(work: Callable[[Unit], Result], unit: Unit) -> list[Result]:
    """Dask keeps each output until the graph ends, but an emptied list costs nothing."""
    return [work(unit)]


def _on_cluster(
    client: Any,
    work: Callable[[Unit], Result],
    units: Iterator[Unit],
    receive: Callable[[Unit, Result], None],
) -> None:
    from distributed import KilledWorker, as_completed

    finishing = as_completed(loop=client.loop)
    running: dict[Any, Unit] = {}
    window, recount_at = 0, 0.0
    try:
        while True:
            # The window follows a cluster that grows or shrinks.
            if time.monotonic() >= recount_at:
                window = TASKS_A_WORKER * max(1, sum(client.nthreads().values()))
                recount_at = time.monotonic() + _RECOUNT_SECONDS
            for unit in islice(units, max(0, window - len(running))):
                task = partial(_pinned, __version__, work, unit)
                future = client.submit(task, key=f"unit-{uuid.uuid4().hex}")
                running[future] = unit
                finishing.add(future)
            if not running:
                return
            future = next(finishing)
            result = future.result()
            receive(running.pop(future), result)
            future.release()
    except KilledWorker as error:
        raise JobError(WORKERS_DIED) from error
    finally:
        for future in running:
            future.release()


def _pinned(version: str, work: Callable[[Unit], Result], unit: Unit) -> Result:
    # A worker that has just joined gets tasks before it is checked, and its results would be kept.
    if version != __version__:
        from distributed import get_worker

        raise JobError(f"worker {get_worker().name!r} has lci-dask {__version__}, not {version}.")
    tune_worker()
    return work(unit)
