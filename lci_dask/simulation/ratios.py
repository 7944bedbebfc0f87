"""Section 6.1's ratios, from tallies that merge exactly.

Every sum is a whole number, so no batching and no order of arrival changes a digit. A ratio is
the correct decisions over the tested pairs. Replicates are the independent units of its standard
error. With equally many tested pairs in each, these are the mean of the replicates' own ratios
and their standard deviation over the root of their number.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lci_dask.responses.arrays import Flags, Floats, Integers
from lci_dask.responses.matrix import Sums
from lci_dask.simulation.detectors import DETECTORS, Detector

# Python integers, which cannot overflow.
Wholes = NDArray[np.object_]
_COVERAGE_UNIT = 2**32


@dataclass(frozen=True)
class RatioSums(Sums):
    """Sums over replicates of h, the correct decisions, and n, the tested pairs."""

    replicates: int  # those with n > 0
    n: int
    nn: int
    h: Wholes  # (thresholds,), like the rest
    hh: Wholes
    hn: Wholes
    with_error: Wholes  # replicates with h < n

    @classmethod
    def of(cls, correct: Integers, tested: Integers) -> "RatioSums":
        """From (replicates, thresholds) and (replicates,) counts."""
        h, n = correct, tested[:, None]
        wholes = (part.sum(axis=0).astype(object) for part in (h, h * h, h * n, h < n))
        return cls(int((tested > 0).sum()), int(tested.sum()), int(tested @ tested), *wholes)

    def ratio(self, at: int) -> float:
        return self.h[at] / self.n if self.n else math.nan

    def standard_error(self, at: int) -> float:
        if self.replicates < 2:
            return math.nan
        n, h = self.n, self.h[at]
        spread = n * n * self.hh[at] - 2 * n * h * self.hn[at] + h * h * self.nn
        return math.sqrt(spread * self.replicates / ((self.replicates - 1) * n**4))

    def share_with_error(self, at: int) -> float:
        return self.with_error[at] / self.replicates if self.replicates else math.nan


@dataclass(frozen=True)
class DetectorTally(Sums):
    dependency: RatioSums
    independency: RatioSums
    untested: int  # pairs without a score
    first_pair: Integers  # (bins,) the first two items' statistic, where they are independent


@dataclass(frozen=True)
class Tally:
    replicates: int  # those that gave a result
    bounded: int  # of them, with a slope at its bound
    unconverged: int
    coverage: int  # LCI's, summed over the pairs that have one
    covered_pairs: int
    tests: Mapping[str, DetectorTally]

    def __add__(self, other: "Tally") -> "Tally":
        counts = {k: v + getattr(other, k) for k, v in vars(self).items() if k != "tests"}
        return Tally(**counts, tests={k: v + other.tests[k] for k, v in self.tests.items()})

    def mean_coverage(self) -> float:
        pairs = self.covered_pairs
        return self.coverage / (_COVERAGE_UNIT * pairs) if pairs else math.nan


def tally(columns: Mapping[str, NDArray[Any]], thresholds: Mapping[str, Sequence[float]]) -> Tally:
    """From (replicates, pairs) columns. Each test's `thresholds` rise."""
    coverage = columns.get("lci_coverage", np.empty(0))
    coverage = coverage[~np.isnan(coverage)]
    return Tally(
        replicates=len(columns["dependent"]),
        bounded=int(columns["slope_at_bound"].any(axis=1).sum()),
        unconverged=int((~columns["converged"][:, 0]).sum()),
        coverage=int(np.rint(coverage * _COVERAGE_UNIT).astype(np.int64).sum()),
        covered_pairs=len(coverage),
        tests={test: _tally(DETECTORS[test], columns, thresholds[test]) for test in thresholds},
    )


def _tally(
    detector: Detector, columns: Mapping[str, NDArray[Any]], thresholds: Sequence[float]
) -> DetectorTally:
    score, dependent = detector.score(columns), columns["dependent"]
    tested = ~np.isnan(score)
    passed, n_dependent = _below(score, tested & dependent, thresholds)
    first = columns[detector.statistic][:, 0]
    first = first[~dependent[:, 0] & ~np.isnan(first)]
    # Values beyond the edges count in the end bins.
    bins = np.searchsorted(detector.bins[1:-1], first, side="right")
    return DetectorTally(
        RatioSums.of(n_dependent[:, None] - passed, n_dependent),
        RatioSums.of(*_below(score, tested & ~dependent, thresholds)),
        int((~tested).sum()),
        np.bincount(bins, minlength=max(len(detector.bins) - 1, 1)),
    )


def _below(score: Floats, chosen: Flags, thresholds: Sequence[float]) -> tuple[Integers, Integers]:
    """For each replicate, how many chosen pairs lie below each threshold, and how many in all."""
    width = len(thresholds) + 1
    cells = chosen.nonzero()[0] * width + np.searchsorted(thresholds, score[chosen], side="right")
    counts = np.bincount(cells, minlength=len(score) * width).reshape(-1, width).cumsum(axis=1)
    return counts[:, :-1], counts[:, -1]
