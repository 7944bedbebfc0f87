"""A one-dimensional model evaluated at the nodes of an integration grid.

An answer x adds x * log_odds + log_wrong to the log-likelihood. An item's terms are its slope,
its intercept and, where it is estimated, the logit of its guessing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.irt.families import NO_FAMILIES, Families
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats

# Keeps a right answer's chance, and its products with small numbers, clear of underflow.
_LEAST_LOGIT = -600.0


@dataclass(frozen=True)
class Curves:
    model: Model  # without parents: the items, then the families' variants
    families: Families
    nodes: Floats  # (nodes,) equally spaced
    log_prior: Floats  # (groups, nodes)
    statistics: Floats  # (nodes, statistics) of the ability distributions
    log_odds: Floats  # (items, nodes)
    log_wrong: Floats  # (items, nodes)
    right: Floats  # (items, nodes) probabilities
    odds_slope: Floats  # (items, terms, nodes) derivatives of log_odds

    @classmethod
    def of(
        cls, model: Model, nodes: Floats, n_terms: int = 0, families: Families | None = None
    ) -> Self:
        """`n_terms` is 0 when no derivatives are wanted, else 2 or 3."""
        families = families or NO_FAMILIES
        model = families.with_variants(model)
        log_odds = np.maximum(model.logits(nodes[:, None]), _LEAST_LOGIT)
        right = 1 / (1 + np.exp(-log_odds))
        log_wrong = np.log(right) - log_odds
        odds_slope = np.ones((model.n_items, max(n_terms, 2), len(nodes)))
        if model.guessing.any():
            floor, logistic = model.guessing[:, None], right
            right = floor + (1 - floor) * logistic
            log_wrong += np.log1p(-floor)
            log_odds = np.log(right) - log_wrong
            odds_slope[:, :2] = (logistic / right)[:, None]
            odds_slope[:, 2:] = (floor / right)[:, None]
        odds_slope[:, 0] *= nodes
        log_prior = np.array([ability.log_weights(nodes) for ability in model.abilities])
        statistics = model.abilities[0].statistics(nodes)
        return cls(
            model,
            families,
            nodes,
            log_prior,
            statistics,
            log_odds,
            log_wrong,
            right,
            odds_slope[:, :n_terms],
        )

    @property
    def n_items(self) -> int:
        return self.model.n_items - len(self.families.keys)

    @property
    def n_terms(self) -> int:
        return int(self.odds_slope.shape[1])

    @property
    def logistic(self) -> bool:
        """Whether the slope-weighted score is sufficient for ability."""
        return not (self.families or self.model.guessing.any())

    def information(self, answered: Floats) -> Floats:
        """(items, terms, terms) expected complete-data information, given answers at each node."""
        spread = answered * self.right * (1 - self.right)
        return (self.odds_slope * spread[:, None]) @ self.odds_slope.transpose(0, 2, 1)

    def bend(self, residuals: Floats) -> Floats:
        """(items, terms, terms) second derivatives of log_odds, summed with `residuals`.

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
