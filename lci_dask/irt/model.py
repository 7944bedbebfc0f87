"""The Bayesian network IRT model, which the generator and the estimator share.

P(right) = guessing + (1 - guessing) * logistic(slopes . theta + intercept + parent shift).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from lci_dask.irt.distributions import Distribution, Normal
from lci_dask.responses.arrays import Floats, Integers

# The paper's a is slope / 1.7.
PAPER_SCALING = 1.7


@dataclass(frozen=True)
class ParentTerm:
    """How the answers to its parents shift one item's logit (eq. 7)."""

    child: int
    parents: tuple[int, ...]
    # Additive: (parents,), each added after a right answer. Else (2 ** parents,), one for each
    # pattern, whose bit k is the answer to parent k.
    shifts: Floats
    additive: bool = True
    # Additive only: (parents,), what a parent that was not presented adds. None is half its shift.
    if_missing: Floats | None = None


@dataclass(frozen=True)
class Model:
    slopes: Floats  # (items, dimensions)
    intercepts: Floats  # (items,)
    guessing: Floats  # (items,)
    abilities: tuple[Distribution, ...]  # one a group
    parent_terms: tuple[ParentTerm, ...] = ()  # at most one an item

    @classmethod
    def two_parameter(cls, slopes: Floats, intercepts: Floats) -> Self:
        """One standard normal ability, and no guessing."""
        return cls(slopes[:, None], intercepts, np.zeros(len(slopes)), (Normal.standard(),))

    @property
    def n_items(self) -> int:
        return len(self.intercepts)

    @property
    def n_dimensions(self) -> int:
        return int(self.slopes.shape[1])

    def select(self, items: Integers) -> Self:
        """These items of a model without parent terms."""
        return replace(
            self,
            slopes=self.slopes[items],
            intercepts=self.intercepts[items],
            guessing=self.guessing[items],
        )

    def logits(self, theta: Floats) -> Floats:
        """(items, points) at abilities `theta`, (points, dimensions), before any parent shift."""
        return self.slopes @ theta.T + self.intercepts[:, None]

    def probabilities(self, theta: Floats) -> Floats:
        """(items, points) chances of a right answer."""
        floor = self.guessing[:, None]
        chances: Floats = floor + (1 - floor) * expit(self.logits(theta))
        return chances
