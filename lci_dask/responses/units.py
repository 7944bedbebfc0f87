"""Sums over sampling units, for variances that allow for weights and clustering.

Without sampling units each examinee is one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from lci_dask.responses.arrays import Floats, Integers, totals_by
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import ResponseMatrix, Summary

_BATCH_ROWS = 8192


@dataclass(frozen=True)
class Design:
    weighted: bool = False
    clustered: bool = False

    @property
    def simple(self) -> bool:
        return not (self.weighted or self.clustered)


@dataclass(frozen=True)
class Units:
    """Some whole units. A unit's total is the sum over its members of multiplier times value."""

    chunk: Chunk
    starts: Integers  # (units + 1,) into the members
    patterns: Integers  # (members,) places among the chunk's patterns
    multipliers: Floats  # (members,)
    squares: Floats  # (patterns,) the sum of their examinees' squared weights
    copies: Floats  # (units,) how many real units each stands for


def reduce_units(
    matrix: ResponseMatrix, design: Design, summarise: Callable[[Units], Summary]
) -> Summary:
    if design.clustered:
        return matrix.exchange(_split, partial(_of_clusters, summarise, matrix.n_items))
    return matrix.reduce(partial(_of_individuals, summarise))


def _of_individuals(summarise: Callable[[Units], Summary], chunk: Chunk) -> Summary:
    """Examinees with one pattern are one unit, whose square has their squared weights."""
    squared = None if chunk.rows.weight is None else chunk.rows.weight**2
    patterns = Chunk.of(replace(chunk.rows, weight=squared), chunk.n_items).patterns

    def batches() -> Iterator[Units]:
        for start in range(0, max(1, len(patterns)), _BATCH_ROWS):
            stop = start + _BATCH_ROWS
            part, squares = chunk.slice_of_patterns(start, stop), patterns.weight[start:stop]
            places = np.arange(len(squares) + 1)
            yield Units(part, places, places[:-1], np.sqrt(squares), squares, part.patterns.count)

    return _total(map(summarise, batches()))


def _split(chunk: Chunk, n_parts: int) -> list[Rows]:
    rows = replace(chunk.rows, ids=None)
    assert rows.unit is not None
    slots = rows.unit % np.uint64(n_parts)
    return [rows[np.flatnonzero(slots == part)] for part in range(n_parts)]


def _of_clusters(summarise: Callable[[Units], Summary], n_items: int, parts: list[Rows]) -> Summary:
    rows = Rows.join(parts)
    rows = rows[np.flatnonzero(rows.answered.any(axis=1))]
    assert rows.unit is not None
    order = np.argsort(rows.unit, kind="stable")
    starts = np.append(np.unique(rows.unit[order], return_index=True)[1], len(order))
    firsts = np.unique(starts[:-1] // _BATCH_ROWS, return_index=True)[1]

    def batches() -> Iterator[Units]:
        for first, last in pairwise([0, *firsts[1:], len(starts) - 1]):
            members = rows[order[starts[first] : starts[last]]]
            chunk, places = Chunk.indexed(members, n_items)
            bounds = starts[first : last + 1] - starts[first]
            each = members.as_patterns()
            squares = totals_by(places, each.weight**2 / each.count, len(chunk.patterns))
            yield Units(chunk, bounds, places, each.weight, squares, np.ones(last - first))

    return _total(map(summarise, batches()))


def _total(summaries: Iterator[Summary]) -> Summary:
    return sum(summaries, start=next(summaries))
