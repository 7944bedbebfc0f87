"""The integration rule of several dimensions: Gauss-Hermite nodes around each examinee's own mode.

A shared grid would need hundreds of nodes a side to resolve a long test's narrow posteriors.
While the EM converges, the nodes are placed under a fixed "anchor" distribution, so that the
likelihood being climbed stays one function.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from lci_dask.irt.adaptive_kernel import find_modes, integrate
from lci_dask.irt.contract import Expectation, Scores, Square
from lci_dask.irt.curves import Curves
from lci_dask.irt.distributions import Distribution, triangle
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats, Integers
from lci_dask.responses.blocks import add_block
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.patterns import Patterns, Tile

_POINTS = {2: 21, 3: 9, 4: 6, 5: 5}
_ROUGH_POINTS, _ROUGH_PASSES = 3, 10
_TAIL_STRETCH = 1.4
# In the distribution's own standard deviations: how far it may move from its anchor.
_MOST_DRIFT = 0.1
_TABLE_MARGIN = 7.0


@dataclass(frozen=True)
class AdaptiveRule:
    n_dimensions: int
    points: int  # along each dimension
    tolerance: float
    final_points: int
    anchors: tuple[Distribution, ...] | None  # None: the nodes follow the model

    @classmethod
    def rough(cls, n_dimensions: int, points: int | None, n_examinees: float) -> Self:
        """A cheap rule that gets near the answer, and is then refined to `points`."""
        final = points or _POINTS.get(n_dimensions, 4)
        return cls(n_dimensions, min(_ROUGH_POINTS, final), 1e-4 * n_examinees, final, None)

    @property
    def n_nodes(self) -> int:
        return int(self.points**self.n_dimensions)

    @property
    def patience(self) -> int | None:
        # Nodes that follow the model make a likelihood that may not have a clean maximum.
        return _ROUGH_PASSES if self.anchors is None else None

    def integrand(
        self, model: Model, n_terms: int, accuracy: float | None = None
    ) -> "AdaptiveIntegrand":
        return AdaptiveIntegrand.of(model, self.anchors or model.abilities, self.points)

    def refined(self, model: Model) -> Self | None:
        if self.anchors and max(map(_distance, self.anchors, model.abilities)) < _MOST_DRIFT:
            return None
        return replace(self, points=self.final_points, tolerance=1e-6, anchors=model.abilities)


def _distance(anchor: Distribution, moved: Distribution) -> float:
    whiten = np.linalg.inv(np.linalg.cholesky(anchor.covariance))
    stretch = np.log(np.linalg.eigvalsh(whiten @ moved.covariance @ whiten.T)) / 2
    return float(max(np.abs(stretch).max(), np.abs(whiten @ (moved.mean - anchor.mean)).max()))


@cache
def _standard_nodes(n_dimensions: int, points: int) -> tuple[Floats, Floats]:
    """(dimensions, nodes), the first dimension changing fastest; and the log of each node's weight
    over the standard normal density."""
    line, weights = np.polynomial.hermite_e.hermegauss(points)
    index = np.indices((points,) * n_dimensions).reshape(n_dimensions, -1)[::-1]
    log_weights = np.log(weights / np.sqrt(2 * np.pi)) + line**2 / 2
    return np.ascontiguousarray(line[index]), log_weights[index].sum(axis=0)


@dataclass(frozen=True)
class AdaptiveIntegrand:
    """Items on one dimension are summed into a table along it; others are evaluated by node."""

    model: Model
    anchors: tuple[Distribution, ...]
    points: int
    sole_dimension: Integers  # (items,) -1 for an item that loads on several
    nodes: Floats  # of the tables below, which hold each item along its sole dimension
    log_odds: Floats  # (items, nodes)
    log_wrong: Floats
    orders: int = 0  # its missing information is not expanded

    @classmethod
    def of(cls, model: Model, anchors: tuple[Distribution, ...], points: int) -> Self:
        loads = model.slopes != 0
        sole = np.where(loads.sum(axis=1) <= 1, loads.argmax(axis=1), -1)
        means = np.array([anchor.mean for anchor in anchors])
        reach = _TABLE_MARGIN * np.sqrt([anchor.covariance.diagonal() for anchor in anchors])
        low, high = (means - reach).min(), (means + reach).max()
        spacing = np.clip(0.35 / np.abs(model.slopes).max(), 0.04, 0.15)
        nodes = spacing * np.arange(np.floor(low / spacing) - 2, high / spacing + 3)
        along = Model.two_parameter(model.slopes.sum(axis=1) * (sole >= 0), model.intercepts)
        curves = Curves.of(replace(along, guessing=model.guessing), nodes)
        odds, wrong = (
            _unbiased(np.log(curves.right) - curves.log_wrong),
            _unbiased(curves.log_wrong),
        )
        return cls(model, anchors, points, sole, nodes, odds, wrong)

    def expect(self, chunk: Chunk) -> Expectation:
        model, log_likelihood = self.model, 0.0
        weights, statistics = (
            np.zeros(len(self.anchors)),
            np.zeros((len(self.anchors), self._n_statistics)),
        )
        for patterns, log_marginals, means, _ in self._sweep(chunk):
            log_likelihood += float(patterns.weight @ log_marginals)
            weights[patterns.group[0]] += patterns.weight.sum()
            statistics[patterns.group[0]] += patterns.weight @ means
        no_terms = np.zeros((model.n_items, 0)), np.zeros((model.n_items, 0, 0))
        return Expectation(log_likelihood, *no_terms, weights, statistics)

    def missing_information(self, chunk: Chunk) -> Square:
        total = np.zeros((len(self.anchors) * self._n_statistics,) * 2)
        for patterns, _, means, products in self._sweep(chunk, with_products=True):
            spread = products + np.tril(products, -1).T - means.T * patterns.weight @ means
            add_block(total, self._places(patterns.group[0]), spread)
        return Square(total)

    def scores(self, chunk: Chunk) -> Iterator[Scores]:
        for patterns, _, means, _ in self._sweep(chunk):
            yield Scores(patterns.group[0], self._places(patterns.group[0]), means)

    def abilities(self, chunk: Chunk) -> tuple[Floats, Floats]:
        size = self.model.n_dimensions
        parts = [
            np.empty((0, self._n_statistics)),
            *(scores.values for scores in self.scores(chunk)),
        ]
        moments, (rows, columns) = np.concatenate(parts).T, triangle(size)
        return moments[:size], moments[size:][rows == columns] - moments[:size] ** 2

    @property
    def _n_statistics(self) -> int:
        return self.model.n_dimensions * (self.model.n_dimensions + 3) // 2

    def _places(self, group: int) -> Integers:
        return group * self._n_statistics + np.arange(self._n_statistics)

    def _sweep(
        self, chunk: Chunk, *, with_products: bool = False
    ) -> Iterator[tuple[Patterns, Floats, Floats, Floats]]:
        """For each tile: its log marginal likelihoods, its posterior means of the statistics, and
        the lower triangle of the weighted sum of their posterior mean products."""
        size = self.model.n_dimensions
        for tile in chunk.group_tiles():
            group, items = tile.patterns.group[0], tile.items
            answered, correct = tile.answered(), tile.correct()
            model, crossed = self.model.select(items), self.sole_dimension[items] < 0
            terms = np.array([*model.slopes.T, model.intercepts, model.guessing])
            evidence = _Evidence(
                self._tables(tile, answered, correct),
                self.nodes,
                answered[crossed],
                correct[crossed],
                terms[:, crossed].T.copy(),
                tile.patterns.weight,
                self.points,
            )
            centres, factors = _modes(answered, correct, terms, self.anchors[group])
            if self.model.guessing.any() and self.points > _ROUGH_POINTS:
                # Guessing gives posteriors a heavy lower tail that their modes know nothing of.
                means = evidence.integrate(centres, _TAIL_STRETCH * factors, self.anchors[group])[1]
                centres, (rows, columns) = means[:, :size].copy(), triangle(size)
                spread = factors @ factors.transpose(0, 2, 1) / 100
                spread[:, columns, rows] += means[:, size:] - centres[:, rows] * centres[:, columns]
                factors = np.linalg.cholesky(spread).astype(np.float64)
            yield (
                tile.patterns,
                *evidence.integrate(centres, factors, model.abilities[group], with_products),
            )

    def _tables(self, tile: Tile, answered: Floats, correct: Floats) -> Floats:
        """(dimensions, patterns, table nodes) log-likelihoods."""
        tables = np.empty((self.model.n_dimensions, len(tile.patterns), len(self.nodes)))
        for dimension, table in enumerate(tables):
            own = self.sole_dimension[tile.items] == dimension
            np.matmul(correct[own].T, self.log_odds[tile.items[own]], table)
            seen = answered[own, :1] if tile.complete else answered[own]
            table += seen.T @ self.log_wrong[tile.items[own]]
        return tables


def _unbiased(table: Floats) -> Floats:
    """Values whose cubic interpolation errs by 0 on average between two nodes."""
    return table + 11 / 720 * np.pad(np.diff(table, 4), ((0, 0), (2, 2)))


@dataclass(frozen=True)
class _Evidence:
    """A tile's likelihoods, in the kernel's terms."""

    tables: Floats
    table_nodes: Floats
    answered: Floats
    correct: Floats
    terms: Floats
    weight: Floats
    points: int

    def integrate(
        self, centres: Floats, factors: Floats, prior: Distribution, with_products: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        n_patterns, size = centres.shape
        n_statistics = size * (size + 3) // 2
        standard, log_weights = _standard_nodes(size, self.points)
        whiten = np.linalg.inv(np.linalg.cholesky(prior.covariance))
        log_marginals, means = np.empty(n_patterns), np.empty((n_patterns, n_statistics))
        products = np.zeros((n_statistics * with_products,) * 2)
        integrate(
            centres,
            factors,
            standard,
            log_weights + np.log(whiten.diagonal()).sum(),
            self.points,
            whiten,
            np.ascontiguousarray(prior.mean),
            self.tables,
            self.table_nodes,
            self.answered,
            self.correct,
            self.terms,
            self.weight,
            np.empty((n_statistics + 3, len(log_weights))),
            log_marginals,
            means,
            products,
        )
        return log_marginals, means, products


def _modes(
    answered: Floats, correct: Floats, terms: Floats, anchor: Distribution
) -> tuple[Floats, Floats]:
    """Each posterior's mode, and the lower Cholesky factor of its approximate covariance."""
    size, (n_items, n_patterns) = len(anchor.mean), answered.shape
    modes, factors = np.empty((n_patterns, size)), np.zeros((n_patterns, size, size))
    find_modes(
        answered.T.copy(),
        correct.T.copy(),
        terms,
        np.ascontiguousarray(anchor.mean),
        np.linalg.inv(anchor.covariance).astype(np.float64),
        np.empty((3, n_items)),
        np.empty((size + 2, size)),
        modes,
        factors,
    )
    return modes, factors
