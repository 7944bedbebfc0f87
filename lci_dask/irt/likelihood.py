"""The marginal likelihood of a model's free parameters, in the form that the EM loop climbs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from lci_dask.irt.curves import Curves
from lci_dask.irt.em import Point
from lci_dask.irt.estep import expect
from lci_dask.irt.information import missing_information
from lci_dask.irt.model import PAPER_SCALING, Model
from lci_dask.irt.quadrature import Exposure, orders_for
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.matrix import ResponseMatrix

# The paper's a = 10: an item this steep is a step function for any practical purpose.
SLOPE_BOUND = 10 * PAPER_SCALING
_INTERCEPT_BOUND = 8 * SLOPE_BOUND
# The normal prior on the logit of guessing: its median is 0.18.
GUESSING_PRIOR_MEAN, GUESSING_PRIOR_SD = -1.5, 1.0
_TERM_BOUNDS = np.array([SLOPE_BOUND, _INTERCEPT_BOUND, 12.0])
_STEP_TOLERANCE = 1e-1


@dataclass(frozen=True)
class Layout:
    """A model as a vector: each item's terms, then each group's parameters."""

    template: Model  # holds the values of whatever is not free
    n_terms: int  # 0 when the items are known, else 2, or 3 with guessing
    free: Flags

    @property
    def n_item_terms(self) -> int:
        return self.template.n_items * self.n_terms

    def vector(self, model: Model) -> Floats:
        terms = np.array([model.slopes[:, 0], model.intercepts, logit(model.guessing)])
        groups = (ability.parameters() for ability in model.abilities)
        return np.concatenate([terms[: self.n_terms].T.ravel(), *groups])


class Likelihood:
    """The (penalised) log-likelihood on a fixed grid."""

    def __init__(
        self, matrix: ResponseMatrix, layout: Layout, nodes: Floats, exposure: Exposure
    ) -> None:
        self.matrix, self.layout, self.nodes, self.exposure = matrix, layout, nodes, exposure
        self._template = layout.vector(layout.template)
        self._free = np.flatnonzero(layout.free)
        self._terms = np.arange(layout.n_item_terms).reshape(layout.template.n_items, -1)
        self._groups = np.arange(layout.n_item_terms, len(layout.free)).reshape(
            len(layout.template.abilities), -1
        )
        self._moves = np.asarray(layout.free[self._groups].any(axis=1))
        limit = np.full(len(layout.free), np.inf)
        limit[self._terms] = _TERM_BOUNDS[: layout.n_terms]
        self.bounds = -limit[self._free], limit[self._free]

    def model(self, parameters: Floats) -> Model | None:
        vector, model = self._template.copy(), self.layout.template
        vector[self._free] = parameters
        if self.layout.n_terms:
            terms = vector[self._terms]
            guessing = expit(terms[:, 2]) if self.layout.n_terms == 3 else model.guessing
            model = Model(terms[:, :1], terms[:, 1], guessing, model.abilities)
        if not self._moves.any():
            return model
        moved = [
            ability.with_parameters(vector[places]) if moves else ability
            for ability, places, moves in zip(
                model.abilities, self._groups, self._moves, strict=True
            )
        ]
        abilities = tuple(ability for ability in moved if ability is not None)
        return replace(model, abilities=abilities) if len(abilities) == len(moved) else None

    def evaluate(self, parameters: Floats) -> Point | None:
        model = self.model(parameters)
        if model is None:
            return None
        curves = Curves.of(model, self.nodes, self.layout.n_terms)
        sums = self.matrix.reduce(partial(expect, curves=curves))
        objective, size = sums.log_likelihood, len(self._template)
        gradient, information = np.zeros(size), np.zeros((size, size))
        gradient[self._terms] = sums.item_scores
        information[self._terms[:, :, None], self._terms[:, None]] = curves.information(
            sums.answered
        )
        if self.layout.n_terms == 3:
            floors = self._terms[:, 2]
            distance = (logit(model.guessing) - GUESSING_PRIOR_MEAN) / GUESSING_PRIOR_SD
            objective -= distance @ distance / 2
            gradient[floors] -= distance / GUESSING_PRIOR_SD
            information[floors, floors] += GUESSING_PRIOR_SD**-2
        for group in np.flatnonzero(self._moves):
            ability, places = model.abilities[group], self._groups[group]
            mapping, centre = ability.score_map()
            weight = sums.group_weights[group]
            gradient[places] = mapping @ (sums.group_statistics[group] - weight * centre)
            information[places[:, None], places] = weight * ability.information()
        return Point(parameters, objective, gradient[self._free], self._of_free(information))

    def missing_information(self, parameters: Floats, tolerance: float = _STEP_TOLERANCE) -> Floats:
        model = self.model(parameters)
        assert model is not None
        curves = Curves.of(model, self.nodes, self.layout.n_terms)
        orders = orders_for(model, self.exposure, tolerance)
        total = self.matrix.reduce(
            partial(missing_information, curves=curves, orders=orders)
        ).matrix
        for ability, places in zip(model.abilities, self._groups, strict=True):
            mapping = ability.score_map()[0]
            total[places] = mapping @ total[places]
            total[:, places] = total[:, places] @ mapping.T
        return self._of_free(total)

    def _of_free(self, square: Floats) -> Floats:
        return square.take(self._free, axis=0).take(self._free, axis=1)
