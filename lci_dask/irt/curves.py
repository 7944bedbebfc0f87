"""A one-dimensional model evaluated at the nodes of an integration grid.

An item's terms are its slope, its intercept and, where it is estimated, the logit of its guessing.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from lci_dask.irt.families import NO_FAMILIES, Families
from lci_dask.irt.model import Model
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats

# Keeps a right answer's chance, and its products with small numbers, clear of underflow.
_LEAST_LOGIT = -600.0


@dataclass(frozen=True)
class Curves:
    """The tables are made where they are first used: only the parameters travel to a worker."""

    model: Model  # without parents or groups: the items, then the families' variants
    families: Families
    nodes: Floats  # (nodes,) equally spaced
    log_prior: Floats  # (groups, nodes)
    statistics: Floats  # (nodes, statistics) of the ability distributions
    n_terms: int  # 0 when no derivatives are wanted, else 2 or 3

    @classmethod
    def of(
        cls, model: Model, nodes: Floats, n_terms: int = 0, families: Families = NO_FAMILIES
    ) -> Self:
        groups, model = model.abilities, families.with_variants(model)
        items = Model(model.slopes, model.intercepts, model.guessing, abilities=())
        log_prior, statistics = groups[0].log_weights(groups, nodes), groups[0].statistics(nodes)
        return cls(items, families, nodes, log_prior, statistics, n_terms)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _tables(self) -> tuple[Floats, ...]:
        model, nodes = self.model, self.nodes
        items = np.array([model.slopes[:, 0], model.intercepts, model.guessing])
        chances = np.empty((3, model.n_items, len(nodes)))
        odds_slope = np.empty((model.n_items, self.n_terms, len(nodes)))
        _evaluate(items, nodes, chances, odds_slope)
        return chances[0], chances[1], chances[2], odds_slope

    @property
    def right(self) -> Floats:
        """(items, nodes) probabilities, as are the next two."""
        return self._tables[0]

    @property
    def wrong(self) -> Floats:
        return self._tables[1]

    @property
    def log_wrong(self) -> Floats:
        return self._tables[2]

    @property
    def odds_slope(self) -> Floats:
        """(items, terms, nodes) derivatives of the log odds."""
        return self._tables[3]

    @property
    def n_items(self) -> int:
        return self.model.n_items - len(self.families.keys)

    @property
    def logistic(self) -> bool:
        """Whether the slope-weighted score is sufficient for ability."""
        return not (self.families or np.count_nonzero(self.model.guessing))

    def derivatives(self, answered: Floats, right: Floats) -> tuple[Floats, Floats]:
        """The (items, terms) gradient and the (items, terms, terms) expected complete-data
        information, given the answers and the right ones at each node."""
        shape = self.odds_slope.shape[:2]
        gradient, information = np.empty(shape), np.empty((*shape, shape[1]))
        _derive(self.odds_slope, self.right, self.wrong, answered, right, gradient, information)
        return gradient, information

    def bend(self, residuals: Floats) -> Floats:
        """(items, terms, terms) second derivatives of the log odds, summed with `residuals`.

        They are 0 without guessing.
        """
        by_logit, by_floor = self.odds_slope[:, 1], self.model.guessing[:, None] / self.right
        design = np.array([self.nodes, np.ones_like(self.nodes)])
        total = np.empty((self.model.n_items, 3, 3))
        total[:, :2, :2] = (residuals * by_logit * (1 - by_logit))[:, None] * design @ design.T
        mixed = -residuals * (1 - by_logit) * (1 - by_floor)
        total[:, :2, 2] = total[:, 2, :2] = mixed @ design.T
        total[:, 2, 2] = (residuals * by_floor * (1 - by_floor)).sum(axis=1)
        return total[:, : self.n_terms, : self.n_terms]


@kernel
def _evaluate(items: Floats, nodes: Floats, chances: Floats, odds_slope: Floats) -> None:
    for item in range(items.shape[1]):
        slope, intercept, floor = items[0, item], items[1, item], items[2, item]
        log_rest = np.log1p(-floor)
        for node in range(len(nodes)):
            logit = max(slope * nodes[node] + intercept, _LEAST_LOGIT)
            odds = np.exp(-abs(logit))
            likelier = 1 / (1 + odds)
            logistic = likelier if logit > 0 else odds * likelier
            right = chances[0, item, node] = floor + (1 - floor) * logistic
            chances[1, item, node] = (1 - floor) * (odds * likelier if logit > 0 else likelier)
            chances[2, item, node] = log_rest + np.log(likelier) - max(logit, 0.0)
            if odds_slope.shape[1]:
                odds_slope[item, 1, node] = logistic / right
                odds_slope[item, 0, node] = logistic / right * nodes[node]
            if odds_slope.shape[1] == 3:
                odds_slope[item, 2, node] = floor / right


@kernel
def _derive(
    odds_slope: Floats,
    right: Floats,
    wrong: Floats,
    n_answered: Floats,
    n_right: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    for item in range(len(odds_slope)):
        for term in range(odds_slope.shape[1]):
            score = 0.0
            for node in range(right.shape[1]):
                residual = n_right[item, node] - n_answered[item, node] * right[item, node]
                score += odds_slope[item, term, node] * residual
            gradient[item, term] = score
            for other in range(term + 1):
                total = 0.0
                for node in range(right.shape[1]):
                    spread = n_answered[item, node] * right[item, node] * wrong[item, node]
                    total += odds_slope[item, term, node] * spread * odds_slope[item, other, node]
                information[item, term, other] = information[item, other, term] = total
