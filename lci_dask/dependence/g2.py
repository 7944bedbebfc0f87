"""Chen and Thissen's G² (eq. 4 and 5) and Pearson's X², on one degree of freedom.

A pair's table holds those who answered both items. Its weighted shares are scaled to their
number, so the size of the sampling weights does not matter. Empty cells add 0 to G².
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import rel_entr

from lci_dask.irt.curves import Curves
from lci_dask.responses.arrays import Floats
from lci_dask.responses.census import Census, answered_together, ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums


@dataclass(frozen=True)
class Discrepancy:
    """(items, items) matrices; NaN for a pair that nobody answered."""

    g2: Floats
    x2: Floats


@dataclass(frozen=True)
class _Expected(Sums):
    cells: Floats  # (4, items, items)


def g2(matrix: ResponseMatrix, curves: Curves, census: Census) -> Discrepancy:
    if len(curves.log_prior) == 1:
        expected = census.together * _cell_chances(curves, 0)
    else:
        expected = matrix.reduce(partial(_expect_by_group, curves=curves)).cells
    observed = ratio(census.cells(), census.together)
    expected = ratio(expected, expected.sum(axis=0))
    return Discrepancy(
        2 * census.n * np.maximum(rel_entr(observed, expected).sum(axis=0), 0),
        census.n * ((observed - expected) ** 2 / expected).sum(axis=0),
    )


def _cell_chances(curves: Curves, group: int) -> Floats:
    """Eq. 4's integrals for the answers 00, 01, 10 and 11."""
    prior, outcomes = np.exp(curves.log_prior[group]), (np.exp(curves.log_wrong), curves.right)
    chances = [first * prior @ second.T for first in outcomes for second in outcomes]
    return np.array(chances).clip(1e-300)


def _expect_by_group(chunk: Chunk, curves: Curves) -> _Expected:
    patterns = chunk.patterns[np.argsort(chunk.patterns.group, kind="stable")]
    cells = np.zeros((4, chunk.n_items, chunk.n_items))
    for members in patterns.by_group():
        cells += answered_together(members, chunk.n_items) * _cell_chances(curves, members.group[0])
    return _Expected(cells)
