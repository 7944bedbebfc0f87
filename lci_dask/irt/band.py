"""The complete-data information, which links only the parameters of one item or one group.

With each one's parameters side by side it is a band matrix, so a long test costs no more than
its items do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpbtrf

from lci_dask.jit import kernel
from lci_dask.responses.arrays import Flags, Floats, Integers


def block_places(rows: Integers, columns: Integers) -> Integers:
    """(2, entries) of the blocks that these cross in, row by row; leading axes count blocks."""
    return np.array(np.broadcast_arrays(rows[..., None], columns[..., None, :])).reshape(2, -1)


@dataclass(frozen=True)
class Band:
    """Where the entries of a symmetric matrix go in LAPACK's storage of its free part."""

    order: Integers  # (free,) the parameters in the band's order
    kept: Integers  # the entries that are stored
    rows: Integers  # (kept,) among the free parameters
    columns: Integers
    slots: Integers  # (kept,) in the flat (free, width) storage
    width: int

    @classmethod
    def of(cls, rows: Integers, columns: Integers, free: Flags) -> Self:
        """The entries fill whole blocks, and each is listed once."""
        blocks = np.arange(len(free))
        np.minimum.at(blocks, rows, columns)
        order = np.argsort(blocks[free], kind="stable")
        ranks, places = np.argsort(order), np.cumsum(free) - 1
        kept = np.flatnonzero(free[rows] & free[columns] & (rows >= columns))
        rows, columns = places[rows[kept]], places[columns[kept]]
        below = ranks[rows] - ranks[columns]
        width = int(below.max(initial=0)) + 1
        return cls(order, kept, rows, columns, ranks[columns] * width + below, width)


@dataclass(frozen=True)
class Information:
    band: Band
    entries: Floats  # all that the band was made for
    diagonal: Floats  # (free,) added to them

    def dense(self) -> Floats:
        band, square = self.band, np.zeros((len(self.diagonal), len(self.diagonal)))
        square[band.rows, band.columns] = square[band.columns, band.rows] = self.entries[band.kept]
        square.flat[:: len(square) + 1] += self.diagonal
        return square

    def root(self) -> "Root":
        band, stored = self.band, np.zeros((len(self.diagonal), self.band.width))
        stored.ravel()[band.slots] = self.entries[band.kept]
        # The ridge stands in for information that a parameter without a say has lost entirely.
        stored[:, 0] = (stored[:, 0] + self.diagonal[band.order]) * (1 + 1e-12) + 1e-9
        lower, failed = dpbtrf(stored.T, lower=True, overwrite_ab=True)
        if failed or not np.isfinite(lower[0]).all():
            raise FloatingPointError("the likelihood's derivatives are not finite")
        return Root(band.order, lower.T)


@dataclass(frozen=True)
class Root:
    """The lower Cholesky factor."""

    order: Integers
    lower: Floats  # (free, width): each column of the factor from its diagonal down

    def solve(self, values: Floats, *, transposed: bool = False) -> Floats:
        """For a vector, or for the columns of a matrix."""
        solved = values.copy()
        if solved.size:
            _substitute(self.lower, self.order, transposed, solved.reshape(len(solved), -1))
        return solved


@kernel
def _substitute(lower: Floats, order: Integers, transposed: bool, values: Floats) -> None:
    """By whole rows. LAPACK's band solver goes a column at a time, ten times as slowly."""
    size, width = lower.shape
    for turn in range(size):
        rank = size - 1 - turn if transposed else turn
        row = np.uint64(order[rank])
        for gap in range(1, min(width, turn + 1)):
            link = lower[rank if transposed else rank - gap, gap]
            if link != 0:
                solved = np.uint64(order[rank + gap if transposed else rank - gap])
                for column in range(values.shape[1]):
                    values[row, column] -= link * values[solved, column]
        scale = 1 / lower[rank, 0]
        for column in range(values.shape[1]):
            values[row, column] *= scale
