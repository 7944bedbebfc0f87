"""A score test, and a one-step estimate, of every arc that the model lacks.

The arc j -> k would add shift * (x_j - centre) to k's logit among those who answered both, so its
score is that times k's intercept score. The centre keeps a booklet from passing for a parent.
The score's variance is cleared of what the two items' own parameters, and k's other arcs, explain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lci_dask.dependence.design_effects import unit_sums
from lci_dask.irt.calibration import Fit
from lci_dask.irt.curves import Curves
from lci_dask.irt.general_kernel import Counts, OutcomeTables
from lci_dask.irt.layout import SHIFT_PRIOR_SD
from lci_dask.irt.scores import tile_scores
from lci_dask.responses.arrays import Flags, Floats, Integers
from lci_dask.responses.blocks import add_block
from lci_dask.responses.census import Census, ratio
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import Sums
from lci_dask.responses.units import Design

_TERMS = 3
_LARGEST_STEP = 2.0
_BATCH_PAIRS = 4096


@dataclass(frozen=True)
class ScoreTests:
    """(items, items) matrices, [parent, child] above the diagonal and NaN elsewhere."""

    shift: Floats
    variance: Floats  # of the shift, as if weights were counts
    design_effect: Floats  # what the variance is to be multiplied by
    n_units: Floats | None  # behind that figure, if examinees are clustered
    worth: Floats  # the examinees of a simple random sample that would tell as much
    bits: Floats  # the conditional mutual information for each squared logit of shift
    counts: Counts

    @property
    def statistic(self) -> Floats:
        return ratio(self.shift**2, self.variance * self.design_effect)


@dataclass(frozen=True)
class _ScoreSums(Sums):
    """Weighted sums; r is an item's intercept score, and s a place's score."""

    plain: Floats  # (2, items, items): [j, k] of r_k, where j is right and where j is answered
    by_child: Floats  # (2, items, places): likewise of s times its own item's r
    by_parent: Floats  # (places, items): of s r_k, where the place's own item is right
    products: Floats  # (places, places): of s s
    counts: Counts


def score_tests(fit: Fit, census: Census, design: Design) -> ScoreTests:
    curves, matrix, layout = fit.curves(_TERMS), fit.likelihood.matrix, fit.layout
    children = np.array([child for _, child in layout.families.arcs], np.int64)
    owners = np.append(np.repeat(np.arange(curves.n_items), _TERMS), np.repeat(children, 2))
    sums = matrix.reduce(partial(_summarise, curves, owners))
    squares = sums.by_child[:, :, layout.terms[:, 1]]
    centres = np.nan_to_num(ratio(squares[0], squares[1]))
    score = sums.plain[0] - centres * sums.plain[1]
    cleared, without_arcs = _information(sums, centres, owners, fit)
    effects, n_units, worth = np.ones_like(score), None, census.together
    if not design.simple:
        contrast = np.array([centres, np.zeros_like(score), ratio(score, census.together)])
        units = unit_sums(matrix, design, contrast, partial(_intercept_scores, curves))
        effects, n_units = units.effects(), units.n_units if design.clustered else None
        worth = np.minimum(ratio(worth, effects), ratio(worth**2, units.squared_weights))
    # What k's other parents tell of j is not j's to add.
    bits = _bits_per_square(curves, sums.counts) * ratio(cleared, without_arcs)
    # Products of scores miss the information in a cell that is empty. With this floor the test
    # of such a table is its likelihood ratio, twice the count expected there.
    variance = 1 / (np.maximum(cleared, np.abs(score) / _LARGEST_STEP) + SHIFT_PRIOR_SD**-2)
    return ScoreTests(score * variance, variance, effects, n_units, worth, bits, sums.counts)


def _summarise(curves: Curves, owners: Integers, chunk: Chunk) -> _ScoreSums:
    n_items, n_places = curves.n_items, len(owners)
    plain, by_child = np.zeros((2, n_items, n_items)), np.zeros((2, n_items, n_places))
    by_parent, products = np.zeros((n_places, n_items)), np.zeros((n_places, n_places))
    for tile, scores in tile_scores(chunk, curves):
        items, places = tile.items, scores.places[scores.places < n_places]
        own, roots = np.searchsorted(items, owners[places]), np.sqrt(tile.patterns.weight)
        # Each side of a product carries the root of the weight.
        rooted = np.multiply(scores.values[:, : len(places)].T, roots, order="C")
        residuals, correct = rooted[1 : _TERMS * len(items) : _TERMS].copy(), tile.correct()
        child_side = np.concatenate([residuals * roots, residuals[own] * rooted])
        for at, sums in enumerate((correct @ child_side.T, tile.sum_over_answered(child_side).T)):
            add_block(plain[at], items, sums[:, : len(items)])
            add_block(by_child[at], items, sums[:, len(items) :], places)
        add_block(by_parent, places, (correct[own] * rooted) @ residuals.T, items)
        add_block(products, places, rooted @ rooted.T)
    counts = OutcomeTables.of(curves).expected_counts(chunk.parts())
    return _ScoreSums(plain, by_child, by_parent, products, counts)


def _information(sums: _ScoreSums, centres: Floats, owners: Integers, fit: Fit) -> Floats:
    """(2, items, items): each score's variance, cleared with and without the child's arcs."""
    terms, n_items = fit.layout.terms, len(centres)
    precisions = fit.layout.prior()[1][: len(owners)]
    products = sums.products + np.diag(precisions + 1e-9 * (1 + sums.products.diagonal()))
    squares = sums.by_child[:, :, terms[:, 1]]
    raw = squares[0] * (1 - centres)
    found = np.full((2, n_items, n_items), np.nan)
    for parents, children, own in _alike_pairs(np.triu(raw > 0, 1), owners):
        first, second = parents[:, None], children[:, None]
        centre = centres[first, second]
        of_parent = (
            sums.by_parent[terms[parents], second]
            - centre * products[terms[parents], terms[second, 1]]
        )
        of_child = sums.by_child[0][first, own] - centre * sums.by_child[1][first, own]
        overlaps, places = np.hstack([of_parent, of_child]), np.hstack([terms[parents], own])
        factors = np.linalg.cholesky(products[places[:, :, None], places[:, None]])
        explained = np.linalg.solve(factors, overlaps[:, :, None])[:, :, 0] ** 2
        whole = raw[parents, children]
        left = whole - [explained.sum(axis=1), explained[:, : 2 * _TERMS].sum(axis=1)]
        found[:, parents, children] = np.maximum(left, 1e-9 * whole)
    return found


def _alike_pairs(pairs: Flags, owners: Integers) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Batches of parents and children, with the children's places, which are equally many."""
    sizes, by_owner = np.bincount(owners), np.argsort(owners, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        parents, children = np.nonzero(pairs & (sizes == size))
        for at in range(0, len(parents), _BATCH_PAIRS):
            batch = slice(at, at + _BATCH_PAIRS)
            own = by_owner[starts[children[batch], None] + np.arange(size)]
            yield parents[batch], children[batch], own


def _intercept_scores(curves: Curves, chunk: Chunk) -> Floats:
    values, start = np.zeros((len(chunk.patterns), curves.n_items)), 0
    for tile, scores in tile_scores(chunk, curves):
        rows = slice(start, start + len(scores.values))
        values[rows, tile.items] = scores.values[:, 1 : _TERMS * len(tile.items) : _TERMS]
        start = rows.stop
    return values


def _bits_per_square(curves: Curves, counts: Counts) -> Floats:
    """For a small shift, eq. 10 is half its square times the mean over ability of the parent's
    variance times the child's information."""

    def by_item(values: Floats) -> Floats:
        return curves.families.fold(counts.answered * values, curves.n_items)

    answered = by_item(np.ones_like(curves.right))
    right = by_item(curves.right) / np.maximum(answered, 1e-300)
    information = by_item(curves.right * curves.wrong * curves.odds_slope[:, 1] ** 2)
    # Those who answered both, as if each item's examinees were chosen by ability alone.
    shares = answered / np.maximum(counts.by_group.sum(axis=0), 1e-300)
    return ratio(
        (shares * right * (1 - right)) @ information.T, 2 * np.log(2) * shares @ answered.T
    )
