"""The response matrix in chunks, each of which stays with the worker that made it."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any

from dask.task_spec import List, Task, TaskRef

from lci_dask.engine.runner import Runner
from lci_dask.progress import Progress
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import Part, Summary, exchange_within

_FAN_IN = 8
_LEAST_PATTERNS = 4096
# An exchange has a task for each chunk and partition.
_MOST_EXCHANGE_TASKS = 20_000
# Beyond this many partitions, the scheduler loses more time on tasks than workers gain.
_ENOUGH_PARTS = 64


class _Task(Task):
    __slots__ = ()

    def __dask_tokenize__(self) -> Any:
        # The key is unique. A client would otherwise hash the whole model again for every task.
        return self.key


class Tasks:
    """A graph in the making. Its keys are new, so no scheduler answers with an old result."""

    def __init__(self) -> None:
        self.graph: dict[Any, Any] = {}
        self._token = uuid.uuid4().hex

    def add(self, name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = (f"{name}-{self._token}", len(self.graph))
        self.graph[key] = _Task(key, function, *arguments)
        return TaskRef(key)


def keys_of(references: Iterable[TaskRef]) -> list[Any]:
    return [reference.key for reference in references]


@dataclass(frozen=True)
class DaskMatrix:
    runner: Runner
    chunks: Sequence[Any]  # the runner's handles
    n_items: int
    progress: Progress  # is told of each pass
    # What tells this matrix from a job's others: its number, then the changes made to it.
    lineage: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.runner.replay and not self.lineage:
            object.__setattr__(self, "lineage", (self.runner.replay.number_matrix(),))

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        return self._pass(partial(self._reduce, summarise), summarise)

    def exchange(
        self,
        split: Callable[[Chunk, int], Sequence[Part]],
        summarise: Callable[[list[Part]], Summary],
    ) -> Summary:
        return self._pass(partial(self._exchange, split, summarise), split, summarise)

    def _pass(self, compute: Callable[[], Summary], *functions: Any) -> Summary:
        replay = self.runner.replay
        total = replay.result((self.lineage, functions), compute) if replay else compute()
        self.progress.advance()
        return total

    def _reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        tasks = Tasks()
        summaries = [tasks.add("summarise", summarise, chunk) for chunk in self.chunks]
        merged: Summary = self._merge(tasks, summaries)
        return merged

    def map_rows(self, function: Callable[[Chunk], Part]) -> list[Part]:
        tasks = Tasks()
        outputs = [tasks.add("map", function, chunk) for chunk in self.chunks]
        return self.runner.compute(tasks.graph, keys_of(outputs))

    def _exchange(
        self,
        split: Callable[[Chunk, int], Sequence[Part]],
        summarise: Callable[[list[Part]], Summary],
    ) -> Summary:
        n_chunks, tasks = len(self.chunks), Tasks()
        if n_chunks == 1:
            return self._reduce(partial(exchange_within, split, summarise))
        least = min(self.runner.workers, _ENOUGH_PARTS)
        n_parts = min(n_chunks, max(least, _MOST_EXCHANGE_TASKS // n_chunks, 2))
        splits = [tasks.add("split", split, chunk, n_parts) for chunk in self.chunks]
        summaries = []
        for number in range(n_parts):
            parts = List(*(tasks.add("part", getitem, whole, number) for whole in splits))
            summaries.append(tasks.add("regroup", summarise, parts))
        merged: Summary = self._merge(tasks, summaries)
        return merged

    def transform(self, function: Callable[[Chunk], Chunk], n_items: int) -> "DaskMatrix":
        tasks = Tasks()
        changed = [tasks.add("transform", function, chunk) for chunk in self.chunks]
        chunks = self.runner.persist(tasks.graph, keys_of(changed), lambda: None)
        return replace(self, chunks=chunks, n_items=n_items, lineage=(*self.lineage, function))

    def beside(self, chunk: Chunk) -> "DaskMatrix":
        # Not by the number of threads, so that a resumed run rounds as it did before.
        size = max(len(chunk.patterns) // _FAN_IN + 1, _LEAST_PATTERNS)
        starts = range(0, max(1, len(chunk.patterns)), size)
        parts = [chunk.slice_of_patterns(start, start + size) for start in starts]
        home = replace(self.runner.at_home(), replay=None)
        return DaskMatrix(home, parts, chunk.n_items, Progress())

    def _merge(self, tasks: Tasks, level: list[TaskRef]) -> Any:
        """Add up in a fixed tree, whose root is this process."""
        while len(level) > _FAN_IN:
            starts = range(0, len(level), _FAN_IN)
            level = [tasks.add("merge", _add, *level[at : at + _FAN_IN]) for at in starts]
        return _add(*self.runner.compute(tasks.graph, keys_of(level)))


def _add(first: Any, *rest: Any) -> Any:
    return sum(rest, start=first)
