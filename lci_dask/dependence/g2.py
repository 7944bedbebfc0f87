"""Chen and Thissen's G² (eq. 4 and 5) and Pearson's X², on one degree of freedom.

A pair's table holds those who answered both items. Its weighted shares are scaled to their
number, so the size of the sampling weights does not matter. Empty cells add 0 to G².
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import rel_entr

from lci_dask.dependence.design_effects import unit_sums, upper_tail
from lci_dask.irt.curves import Curves
from lci_dask.responses.arrays import Floats, Integers, totals_by
from lci_dask.responses.blocks import add_block
from lci_dask.responses.census import Census, answered_together, ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import ResponseMatrix, Sums
from lci_dask.responses.units import Design


@dataclass(frozen=True)
class Discrepancy:
    """(items, items) matrices; NaN for a pair that nobody answered."""

    g2: Floats
    x2: Floats
    p_value: Floats  # of G², with Rao and Scott's correction under weights or sampling units


@dataclass(frozen=True)
class _Expected(Sums):
    cells: Floats  # (4, items, items)


def g2(matrix: ResponseMatrix, curves: Curves, census: Census, design: Design) -> Discrepancy:
    if len(curves.log_prior) == 1:
        expected = census.together * _cell_chances(curves, np.exp(curves.log_prior[0]))
    else:
        expected = matrix.reduce(partial(_expect_by_group, curves=curves)).cells
    observed = ratio(census.cells, census.together)
    expected = ratio(expected, expected.sum(axis=0))
    value = 2 * census.n * np.maximum(rel_entr(observed, expected).sum(axis=0), 0)
    pearson = census.n * ((observed - expected) ** 2 / expected).sum(axis=0)
    if design.simple:
        return Discrepancy(value, pearson, upper_tail(value))
    sums = unit_sums(matrix, design, _log_odds_contrast(observed, expected))
    effects = sums.effects() * ratio(census.n, census.together)
    p_value = np.triu(
        upper_tail(ratio(value, effects), sums.n_units if design.clustered else None), 1
    )
    return Discrepancy(value, pearson, p_value + p_value.T)


def _log_odds_contrast(observed: Floats, expected: Floats) -> Floats:
    """With the margins fitted, G²'s one degree of freedom is the log odds ratio. Its influence
    is proportional to (x_j - a) (x_k - b) - c."""
    shares = expected.min(axis=0) / expected
    shares /= shares.sum(axis=0)
    a, b = shares[0] + shares[1], shares[0] + shares[2]
    products = np.array([(first - a) * (second - b) for first in (0, 1) for second in (0, 1)])
    return np.array([a, b, (observed * products).sum(axis=0)])


def _cell_chances(curves: Curves, prior: Floats, items: Integers | slice = slice(None)) -> Floats:
    """Eq. 4's integrals for the answers 00, 01, 10 and 11."""
    outcomes = curves.wrong[items], curves.right[items]
    chances = [first * prior @ second.T for first in outcomes for second in outcomes]
    return np.array(chances).clip(1e-300)


def _expect_by_group(chunk: Chunk, curves: Curves) -> _Expected:
    cells, priors = np.zeros((4, chunk.n_items, chunk.n_items)), np.exp(curves.log_prior)
    for part in chunk.parts():
        # Groups that answered the same items need only the mixture of their distributions.
        for members in [part] if part.one_booklet() else part.by_group():
            weights = totals_by(members.group, members.weight, len(priors))
            items = members.seen_items()
            together = answered_together(members, chunk.n_items)[np.ix_(items, items)]
            chances = _cell_chances(curves, weights @ priors / max(weights.sum(), 1e-300), items)
            for cell, chance in zip(cells, chances, strict=True):
                add_block(cell, items, together * chance)
    return _Expected(cells)
