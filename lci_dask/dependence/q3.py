"""Yen's Q3 (eq. 3): the correlation of raw residuals at the EAP ability.

Each pair uses the examinees who answered both items, with their sampling weights.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.irt.estep import posterior_means
from lci_dask.jit import exp, kernel
from lci_dask.responses.arrays import Floats
from lci_dask.responses.blocks import add_block
from lci_dask.responses.census import ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums


@dataclass(frozen=True)
class _ResidualSums(Sums):
    moments: Floats  # (3, items, items): over those who answered both, r_j, r_j^2 and r_j r_k


def q3(matrix: ResponseMatrix, curves: Curves, together: Floats) -> Floats:
    """(items, items); `together` is the weight of those who answered each pair."""
    sums, squares, products = matrix.reduce(partial(_summarise, curves=curves)).moments
    means = ratio(sums, together)
    spread = squares - sums * means
    # Residuals that differ only by rounding have no correlation.
    spread = np.sqrt(np.where(spread > 1e-9 * squares, spread, np.nan))
    return np.asarray(np.clip((products - sums * means.T) / (spread * spread.T), -1, 1))


def adjusted(values: Floats) -> Floats:
    """Q3 less its mean over the pairs that have one."""
    pairs = values[np.triu_indices(len(values), 1)]
    pairs = pairs[~np.isnan(pairs)]
    return values - pairs.mean() if len(pairs) else values


def _summarise(chunk: Chunk, curves: Curves) -> _ResidualSums:
    model = curves.model
    abilities = posterior_means(chunk, curves, curves.nodes[None])[0]
    total = np.zeros((3, chunk.n_items, chunk.n_items))
    start = 0
    for tile in chunk.tiles():
        items, stop = tile.items, start + len(tile.patterns)
        roots, residuals, sums = (
            np.sqrt(tile.patterns.weight),
            tile.correct(),
            np.empty((2, len(items))),
        )
        _subtract_expected(
            abilities[start:stop],
            roots,
            model.slopes[items, 0],
            model.intercepts[items],
            model.guessing[items],
            residuals,
            sums,
        )
        if tile.complete:
            add_block(total[0], items, sums[0, :, None])
            add_block(total[1], items, sums[1, :, None])
        else:
            answered = tile.answered()
            residuals *= answered
            add_block(total[0], items, (residuals * roots) @ answered.T)
            add_block(total[1], items, (residuals * residuals) @ answered.T)
        add_block(total[2], items, residuals @ residuals.T)
        start = stop
    return _ResidualSums(total)


@kernel
def _subtract_expected(
    abilities: Floats,
    roots: Floats,
    slopes: Floats,
    intercepts: Floats,
    guessing: Floats,
    scores: Floats,
    sums: Floats,
) -> None:
    """Turn (items, patterns) scores into residuals times the root of the weight; sum each item's
    weighted residuals and their squares."""
    for item in range(len(slopes)):
        slope, intercept, floor = slopes[item], intercepts[item], guessing[item]
        total = squares = 0.0
        for row in range(len(abilities)):
            expected = floor + (1 - floor) / (1 + exp(-slope * abilities[row] - intercept))
            residual = roots[row] * (scores[item, row] - expected)
            scores[item, row] = residual
            total += roots[row] * residual
            squares += residual * residual
        sums[0, item], sums[1, item] = total, squares
