"""A model as a vector of parameters, and which of them each kind of fit sets free."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import expit, logit

from lci_dask.irt.distributions import Normal
from lci_dask.irt.families import NO_FAMILIES, Families
from lci_dask.irt.model import PAPER_SCALING, Model
from lci_dask.responses.arrays import Flags, Floats, Integers

ItemModel = Literal["rasch", "2pl", "3pl"]

# The paper's a = 10: an item this steep is a step function for any practical purpose.
SLOPE_BOUND = 10 * PAPER_SCALING
_TERM_BOUNDS = np.array([SLOPE_BOUND, 8 * SLOPE_BOUND, 12.0])
# The normal prior on the logit of guessing: its median is 0.18.
GUESSING_PRIOR_MEAN, GUESSING_PRIOR_SD = -1.5, 1.0
# Wide enough to say nothing, but it keeps a shift finite when a cell of its table is empty.
SHIFT_PRIOR_SD = 10.0


@dataclass(frozen=True)
class Layout:
    """Each item's terms (slope, intercept, logit of guessing), the arcs' shifts, the groups."""

    template: Model  # the start, and the values of whatever is not free
    n_terms: int  # 0 when the items are known, else 2, or 3 with guessing
    free: Flags
    families: Families = NO_FAMILIES
    slope_prior_sd: float = np.inf
    # How far the exam as a whole may move the mean of the prior on guessing.
    guessing_level_sd: float = 0.0

    @classmethod
    def of_known_items(cls, model: Model, estimable: Flags) -> Self:
        """The distributions of the `estimable` groups are free."""
        return cls(model, 0, np.repeat(estimable, len(model.abilities[0].penalties())))

    @classmethod
    def of_calibration(
        cls, start: Model, item_model: ItemModel, estimable: Flags, reference: int
    ) -> Self:
        """From a 2PL `start`. The `reference` group sets the scale: its mean is 0, and its
        variance is 1 unless the slopes are."""
        groups = np.repeat(estimable[:, None], 2, axis=1)
        groups[reference] = False, item_model == "rasch"
        terms = np.ones((start.n_items, 3 if item_model == "3pl" else 2), np.bool_)
        if item_model == "rasch":
            spread = Normal(np.zeros(1), np.full((1, 1), max(start.slopes.mean(), 0.3) ** 2))
            start = replace(start, slopes=np.ones_like(start.slopes), abilities=(spread,))
            terms[:, 0] = False
        elif item_model == "3pl":
            start = with_guessing(start)
        start = replace(start, abilities=start.abilities * len(estimable))
        return cls(start, terms.shape[1], np.append(terms, groups))

    @cached_property
    def terms(self) -> Integers:
        """(items, terms) places in the vector."""
        n_items = self.template.n_items
        return np.arange(n_items * self.n_terms).reshape(n_items, self.n_terms)

    @cached_property
    def shifts(self) -> Integers:
        """(arcs, 2) places in the vector."""
        return self.terms.size + np.arange(2 * len(self.families.arcs)).reshape(-1, 2)

    @cached_property
    def groups(self) -> Integers:
        """(groups, parameters) places in the vector."""
        return np.arange(self.terms.size + self.shifts.size, len(self.free)).reshape(
            len(self.template.abilities), -1
        )

    @cached_property
    def moving_groups(self) -> list[int]:
        return np.flatnonzero(self.free[self.groups].any(axis=1)).tolist()

    def vector(self, model: Model) -> Floats:
        terms = np.array([model.slopes[:, 0], model.intercepts, logit(model.guessing)])
        groups = model.abilities[0].parameters(model.abilities)
        return np.concatenate(
            [terms[: self.n_terms].T.ravel(), self.families.shifts(model).ravel(), groups.ravel()]
        )

    def model(self, vector: Floats) -> Model:
        model, abilities = self.template, list(self.template.abilities)
        if moving := self.moving_groups:
            moved = abilities[0].with_parameters(vector[self.groups[moving]])
            for group, ability in zip(moving, moved, strict=True):
                abilities[group] = ability
        if not self.n_terms:
            return replace(model, abilities=tuple(abilities))
        terms = vector[self.terms]
        guessing = expit(terms[:, 2]) if self.n_terms == 3 else model.guessing
        return Model(
            terms[:, :1],
            terms[:, 1],
            guessing,
            tuple(abilities),
            self.families.parent_terms(vector[self.shifts]) if self.families else (),
        )

    def bounds(self) -> tuple[Floats, Floats]:
        least, most = np.empty((2, len(self.free)))
        least[self.terms], most[self.terms] = (
            -_TERM_BOUNDS[: self.n_terms],
            _TERM_BOUNDS[: self.n_terms],
        )
        least[self.shifts], most[self.shifts] = -_TERM_BOUNDS[1], _TERM_BOUNDS[1]
        least[self.groups], most[self.groups] = self.template.abilities[0].bounds()
        return least, most

    def guessing_level(self) -> Floats:
        """u, such that a free level takes u u' from the prior's precision matrix."""
        level, precision = np.zeros(len(self.free)), GUESSING_PRIOR_SD**-2
        share = self.guessing_level_sd**2 * precision
        level[self.terms[:, 2:]] = np.sqrt(precision * share / (1 + len(self.terms) * share))
        return level

    def prior(self) -> tuple[Floats, Floats]:
        """The mean and the precision of each parameter's normal prior; 0 where there is none."""
        means, precisions = np.zeros((2, len(self.free)))
        means[self.terms[:, 2:]] = GUESSING_PRIOR_MEAN
        precisions[self.terms[:, 2:]] = GUESSING_PRIOR_SD**-2
        precisions[self.terms[:, :1]] = self.slope_prior_sd**-2
        precisions[self.shifts] = SHIFT_PRIOR_SD**-2
        precisions[self.groups] = self.template.abilities[0].penalties()
        return means, precisions


def with_guessing(model: Model) -> Model:
    """A 3PL whose curves resemble this 2PL's near the middle of the scale."""
    middle = expit(model.intercepts).clip(1e-6, 1 - 1e-6)
    guessing = np.minimum(expit(GUESSING_PRIOR_MEAN), middle / 2).clip(1e-5)
    above = ((middle - guessing) / (1 - guessing)).clip(1e-6)
    slopes = model.slopes * np.minimum(middle / above, 1.5)[:, None]
    return replace(model, slopes=slopes, intercepts=logit(above), guessing=guessing)
