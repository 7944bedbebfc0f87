"""Sums over the few items of a tile, added into a matrix over all items."""

import numpy as np

from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats, Integers


def add_block(
    total: Floats, rows: Integers, block: Floats, columns: Integers | None = None
) -> None:
    """Add to these rows and columns (by default the same) of a contiguous matrix.

    A `block` with one row or one column is broadcast.
    """
    block = np.ascontiguousarray(block)
    _add_block(total, rows, rows if columns is None else columns, block)


@kernel
def _add_block(total: Floats, rows: Integers, columns: Integers, block: Floats) -> None:
    down, across = np.uint64(block.shape[0] > 1), np.uint64(block.shape[1] > 1)
    for row in range(np.uint64(len(rows))):
        place = np.uint64(rows[row])
        for column in range(np.uint64(len(columns))):
            total[place, np.uint64(columns[column])] += block[row * down, column * across]
