"""How much weights and sampling units inflate the variance of each pair's statistic.

A pair's statistic is taken as the weighted sum, over those who answered both items, of the
contrast (x_j - a) (v_k - b) - c, where x is the score and v is any value of the later item.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import erfc, stdtr

from lci_dask.jit import kernel
from lci_dask.responses.arrays import Bytes, Floats, Integers, unpack
from lci_dask.responses.census import ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.units import Design, Units, reduce_units

# The values v of a chunk's patterns, (patterns, items).
Values = Callable[[Chunk], Floats]


@dataclass(frozen=True)
class UnitSums(Sums):
    """(items, items), above the diagonal."""

    squares: Floats  # of each unit's weighted total
    plain_squares: Floats  # the weighted sum of squared contrasts
    n_units: Floats
    squared_weights: Floats
    expected: Floats  # (2, items, items) of the expected squares, with squared and plain weights

    def effects(self) -> Floats:
        """The variance over what it would be if weights were counts; NaN with one unit.

        When heavy examinees happen to miss a rare cell, the statistic rises just as its observed
        variance falls. The effect that the weights are expected to have is a floor against that.
        """
        observed = ratio(self.squares * self.n_units, self.plain_squares * (self.n_units - 1))
        return np.maximum(observed, np.nan_to_num(ratio(*self.expected)))


def unit_sums(
    matrix: ResponseMatrix, design: Design, centres: Floats, values: Values | None = None
) -> UnitSums:
    """`centres` is (3, items, items): a, b and c. v is the score, or the residuals `values`."""
    return reduce_units(matrix, design, partial(_summarise, np.nan_to_num(centres), values))


def upper_tail(statistic: Floats, n_units: Floats | None = None) -> Floats:
    """Of chi-square on one degree of freedom; of F if its variance came from `n_units` units."""
    root = np.sqrt(np.maximum(statistic, 0))
    if n_units is None:
        return np.asarray(erfc(root / np.sqrt(2)))
    return np.asarray(2 * stdtr(np.where(n_units > 1, n_units - 1, np.nan), -root))


def _summarise(centres: Floats, values: Values | None, units: Units) -> UnitSums:
    patterns, n_items = units.chunk.patterns, units.chunk.n_items
    answered, correct = (
        np.ascontiguousarray(unpack(words, np.arange(n_items)))
        for words in (patterns.answered, patterns.correct)
    )
    later = correct.astype(np.float64) if values is None else values(units.chunk)
    # A pattern's weight is shared out among the members that have it.
    shares = (
        units.multipliers
        / np.bincount(units.patterns, units.multipliers).clip(1e-300)[units.patterns]
    )
    sums = np.zeros((5, n_items, n_items))
    _sum_units(
        answered,
        correct,
        later,
        units.starts,
        units.patterns,
        units.multipliers,
        shares * patterns.weight[units.patterns],
        units.copies,
        centres,
        np.zeros(n_items, np.bool_),
        sums,
    )
    expected = np.zeros((2, n_items, n_items))
    if values is not None:
        # A residual of size r comes from an answer whose variance is r (1 - r).
        spread = np.abs(later) * (1 - np.abs(later))
        expected[:] = [spread.T * weight @ spread for weight in (units.squares, patterns.weight)]
    return UnitSums(sums[0], sums[1], sums[2], answered.T * units.squares @ answered, expected)


@kernel
def _sum_units(
    answered: Bytes,
    correct: Bytes,
    later: Floats,
    starts: Integers,
    patterns: Integers,
    multipliers: Floats,
    weights: Floats,
    copies: Floats,
    centres: Floats,
    touched: np.ndarray,
    sums: Floats,
) -> None:
    """`sums` has UnitSums' first three fields, then the present unit's total and its weight."""
    n_items = np.uint64(answered.shape[1])
    for unit in range(len(copies)):
        for member in range(starts[unit], starts[unit + 1]):
            row, multiplier, weight = patterns[member], multipliers[member], weights[member]
            for j in range(answered.shape[1]):
                if answered[row, j]:
                    touched[j], score = True, float(correct[row, j])
                    for k in range(np.uint64(j + 1), n_items):
                        contrast = (score - centres[0, j, k]) * (later[row, k] - centres[1, j, k])
                        contrast = (contrast - centres[2, j, k]) * answered[row, k]
                        sums[1, j, k] += weight * contrast * contrast
                        sums[3, j, k] += multiplier * contrast
                        sums[4, j, k] += multiplier * answered[row, k]
        for j in range(answered.shape[1]):
            if touched[j]:
                touched[j] = False
                for k in range(np.uint64(j + 1), n_items):
                    sums[0, j, k] += sums[3, j, k] ** 2
                    sums[2, j, k] += copies[unit] if sums[4, j, k] > 0 else 0.0
                    sums[3, j, k] = sums[4, j, k] = 0.0
