"""A few thousand patterns that stand for a large exam, to steer its fit by.

With guessing or a free shape of ability, the likelihood has a long curved ridge. Fisher scoring
follows it in a few passes, and a sample gives the information well enough. The gradient always
comes from everyone, so the sample changes the path and not where it ends. On a model that fits
badly it steers less well, and the EM loop does not rely on it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lci_dask.irt.contract import Integrand, Square
from lci_dask.irt.curves import Curves
from lci_dask.irt.distributions import Derivatives
from lci_dask.irt.general_kernel import OutcomeTables
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure, grid_for
from lci_dask.responses.arrays import Floats, Integers, Words
from lci_dask.responses.blocks import add_block
from lci_dask.responses.census import Census
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import ResponseMatrix, Sums

# Examinees wanted on every item, for each item that one of them answers; and in every group.
_PER_ITEM, _LEAST, _PER_GROUP = 150, 4000, 400
# A larger share of the exam would cost more to score than it saves in passes.
_MOST_SHARE = 0.3


@dataclass(frozen=True)
class _Drawn(Sums):
    answered: Words
    correct: Words
    group: Integers
    weight: Floats  # over the chance of being drawn

    def __add__(self, other: Self) -> Self:
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))


def draw_sample(matrix: ResponseMatrix, census: Census, start: Model) -> ResponseMatrix | None:
    """The same patterns for any chunking or row order; None if the exam is too small to gain."""
    exposure, sizes = Exposure.of(census), census.group_n
    share = max(_PER_ITEM * exposure.longest, _LEAST) / census.n.diagonal().min()
    by_weight = share * sizes.sum() * census.group_weight / census.group_weight.sum()
    wanted = np.minimum(np.maximum(by_weight, _PER_GROUP), sizes)
    if wanted.sum() > _MOST_SHARE * min(sizes.sum(), len(sizes) * 2.0 ** min(exposure.longest, 60)):
        return None
    curves = Curves.of(start, grid_for(start, exposure))
    drawn = matrix.reduce(partial(_draw, curves, wanted, np.maximum(sizes, 1)))
    rows = Rows(drawn.answered, drawn.correct, drawn.group, weight=drawn.weight)
    return matrix.beside(Chunk.of(rows, matrix.n_items))


def _draw(curves: Curves, wanted: Floats, sizes: Floats, chunk: Chunk) -> _Drawn:
    patterns = chunk.patterns
    # A pattern that many share must be in the sample. The model says which those are, where
    # their counts would depend on the chunk.
    common = np.exp(OutcomeTables.of(curves).log_likelihoods(patterns.pooled()))
    chance = np.minimum(wanted[patterns.group] * np.maximum(1 / sizes[patterns.group], common), 1)
    lucky = np.flatnonzero(patterns.lots() < chance)
    kept = patterns[lucky]
    return _Drawn(kept.answered, kept.correct, kept.group, kept.weight / chance[lucky])


def score_products(model: Model, integrand: Integrand, n_places: int, sample: Chunk) -> Square:
    """An estimate of the information that is never indefinite."""
    centres = Derivatives.of(model.abilities).centre
    total, roots, start = np.zeros((n_places, n_places)), np.sqrt(sample.patterns.weight), 0
    for scores in integrand.scores(sample):
        values = scores.centred(centres[scores.group])
        values *= roots[start : start + len(values), None]
        add_block(total, scores.places, values.T @ values)
        start += len(values)
    return Square(total)
