"""Hashimoto and Ueno's latent conditional independence statistic (their eq. 22), in bits.

A pair's strata are the patterns on all other items, with "missing" as a third value and the
group as one more item. Only examinees who answered both targets count. Sampling weights are
ignored.

All patterns of a stratum agree outside the pair. So the items are dealt into three blocks, and
patterns are exchanged three times, each time by their answers to one block: every pair lies
outside some block, and finds each of its strata whole in one partition.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lci_dask.dependence.strata import sum_strata
from lci_dask.responses.arrays import Flags, Floats, Integers, mask_of, unpack
from lci_dask.responses.census import answered_together, ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.patterns import Hash, Patterns

# Under these cuts the test misses over a tenth of very strong dependence (docs/methods.md).
LEAST_COVERAGE = 0.15
_COVERAGE_PER_ROOT_BIT = 1.6
EXCHANGES = 3


@dataclass(frozen=True)
class Lci:
    """Symmetric (items, items) matrices; NaN for a pair that nobody answered."""

    value: Floats
    coverage: Floats  # the share of examinees who are not alone in their stratum

    def blind(self, epsilon: float = 0.0) -> Flags:
        """Where the test says nothing: coverage is very low, or explains a miss of `epsilon`."""
        needed = min(_COVERAGE_PER_ROOT_BIT * epsilon**0.5, 0.95)
        return ~(
            self.coverage
            >= np.where(self.value >= epsilon, LEAST_COVERAGE, max(LEAST_COVERAGE, needed))
        )


@dataclass(frozen=True)
class _StratumSums(Sums):
    information: Floats  # (items, items) eq. 22 times N, each pair on one side of the diagonal
    covered: Floats  # (items, items) examinees, likewise


def lci(matrix: ResponseMatrix, n: Floats) -> Lci:
    """LCI for all pairs; `n` counts the examinees who answered each pair."""
    blocks = [np.arange(start, matrix.n_items, EXCHANGES) for start in range(EXCHANGES)]
    parts = (
        matrix.exchange(
            partial(_split, kept=blocks[turn]),
            partial(
                _summarise,
                n_items=matrix.n_items,
                own=blocks[turn - 1],
                other=blocks[turn - 2],
                with_repeats=turn == 0,
            ),
        )
        for turn in range(EXCHANGES)
    )
    sums = sum(parts, start=next(parts))
    information = np.maximum(sums.information + sums.information.T, 0.0)
    return Lci(ratio(information, n), ratio(sums.covered + sums.covered.T, n))


def lci_of_pair(chunk: Chunk, first: int, second: int) -> float:
    """One pair's LCI in one chunk, at a fraction of the cost of all pairs."""
    patterns, (information, covered) = chunk.patterns, np.zeros((2, chunk.n_items, chunk.n_items))
    sum_strata(patterns, np.array([first]), np.array([second]), information, covered)
    n = patterns.count @ unpack(patterns.answered, np.array([first, second])).all(axis=1)
    return max(float(information.sum() / n), 0.0)


def _split(chunk: Chunk, n_parts: int, kept: Integers) -> list[Patterns]:
    patterns = chunk.patterns.unweighted()
    if n_parts == 1:
        return [patterns]
    slots = patterns.slots(n_parts, Hash.PARTITION, mask_of(kept, patterns.answered.shape[1]))
    order = np.argsort(slots.astype(np.uint16), kind="stable")
    ends = np.cumsum(np.bincount(slots, minlength=n_parts))
    return [patterns[rows] for rows in np.split(order, ends[:-1])]


def _summarise(
    parts: list[Patterns], n_items: int, own: Integers, other: Integers, with_repeats: bool
) -> _StratumSums:
    """The sums for the pairs within `own`, and between `own` and `other`."""
    patterns = parts[0] if len(parts) == 1 else Patterns.join(parts).distinct()[0]
    information, covered = np.zeros((2, n_items, n_items))
    for second in (own, other):
        sum_strata(patterns, own, second, information, covered)
    if with_repeats:
        # Examinees who share a whole pattern cover each other in every pair.
        repeated = patterns[np.flatnonzero(patterns.count > 1)]
        covered += np.triu(answered_together(repeated, n_items), 1)
    return _StratumSums(information, covered)
