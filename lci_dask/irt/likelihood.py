"""The marginal likelihood of a layout's free parameters, in the form that the EM loop climbs."""

from functools import partial

import numpy as np

from lci_dask.irt.band import Band, Information, block_places
from lci_dask.irt.contract import Integrand, Rule
from lci_dask.irt.dense import submatrix
from lci_dask.irt.distributions import Derivatives
from lci_dask.irt.grid import Grid
from lci_dask.irt.layout import Layout
from lci_dask.irt.model import Model
from lci_dask.irt.problem import Point
from lci_dask.irt.sample import score_products
from lci_dask.responses.arrays import Floats
from lci_dask.responses.matrix import ResponseMatrix

# A rough figure is enough to steer by.
_STEP_ACCURACY = 1e-1


class Likelihood:
    """With the layout's priors added, on one integration rule."""

    def __init__(
        self,
        matrix: ResponseMatrix,
        layout: Layout,
        rule: Rule,
        sample: ResponseMatrix | None = None,
    ) -> None:
        self.matrix, self.layout, self.rule, self._sample = matrix, layout, rule, sample
        self._template = layout.vector(layout.template)
        self._free = np.flatnonzero(layout.free)
        least, most = layout.bounds()
        self.bounds = least[self._free], most[self._free]
        self.prior_means, self.prior_precisions = (side[self._free] for side in layout.prior())
        self._level = layout.guessing_level()[self._free]
        places = [layout.families.curvature_places(*layout.terms.shape)]
        places += [block_places(layout.groups, layout.groups)] * bool(layout.moving_groups)
        rows, columns = np.hstack(places)
        self._band = Band.of(rows, columns, layout.free)

    @property
    def cheap_information(self) -> bool:
        logistic = self.layout.n_terms == 2
        return logistic and isinstance(self.rule, Grid) and self.rule.exposure.in_booklets

    def model(self, parameters: Floats) -> Model:
        vector = self._template.copy()
        vector[self._free] = parameters
        return self.layout.model(vector)

    def outgrown(self, parameters: Floats) -> bool:
        return self.rule.refined(self.model(parameters)) is not None

    def integrand(self, model: Model, accuracy: float | None = None) -> Integrand:
        return self.rule.integrand(model, self.layout.n_terms, accuracy)

    def evaluate(self, parameters: Floats) -> Point:
        layout, model = self.layout, self.model(parameters)
        sums = self.matrix.reduce(self.integrand(model).expect)
        gradient = np.zeros(len(self._template))
        gradient[: layout.groups[0, 0]] = layout.families.fold_gradient(
            sums.item_scores, model.n_items
        )
        entries = layout.families.fold_curvature(sums.item_information, model.n_items)
        if layout.moving_groups:
            own, places = Derivatives.of(model.abilities), layout.groups
            weights = sums.group_weights[:, None]
            departures = sums.group_statistics - weights * own.centre
            gradient[places] = np.vecdot(own.mapping, departures[:, None])
            entries = np.append(entries, weights[:, None] * own.information)
        information = Information(self._band, entries, self.prior_precisions)
        pull = self.prior_precisions * (self.prior_means - parameters)
        pull += self._level * (self._level @ (parameters - self.prior_means))
        objective = sums.log_likelihood + float(pull @ (parameters - self.prior_means)) / 2
        return Point(
            parameters, sums.log_likelihood, objective, gradient[self._free] + pull, information
        )

    def missing_information(self, parameters: Floats, accuracy: float = _STEP_ACCURACY) -> Floats:
        model = self.model(parameters)
        total = self.matrix.reduce(self.integrand(model, accuracy).missing_information)
        missing = self.of_parameters(total.matrix, model)
        return missing + np.outer(self._level, self._level) if self._level.any() else missing

    def sampled_information(self, parameters: Floats) -> Floats | None:
        if self._sample is None:
            return None
        model = self.model(parameters)
        products = partial(score_products, model, self.integrand(model), len(self._template))
        total = self._sample.reduce(products).matrix
        prior = np.diag(self.prior_precisions) - np.outer(self._level, self._level)
        return self.of_parameters(total, model) + prior

    def of_parameters(self, square: Floats, model: Model) -> Floats:
        """From a matrix over the E-step's places to one over the free parameters."""
        if self.layout.moving_groups:
            mappings, places = Derivatives.of(model.abilities).mapping, self.layout.groups
            for side in (square, square.T):
                side[places] = mappings @ side[places]
        return submatrix(square, self._free)
