"""Marginal maximum likelihood: the EM loop on a grid that is refined as the model asks."""

from dataclasses import dataclass

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.irt.em import MAX_PASSES, Ascent, maximise
from lci_dask.irt.likelihood import SLOPE_BOUND, Layout, Likelihood
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure, grid_for, suffices
from lci_dask.responses.arrays import Flags
from lci_dask.responses.matrix import ResponseMatrix


@dataclass(frozen=True)
class Fit:
    model: Model
    likelihood: Likelihood
    ascent: Ascent  # on the last grid
    passes: int  # on all grids

    @property
    def converged(self) -> bool:
        return self.ascent.converged

    @property
    def log_likelihood(self) -> float:
        return self.ascent.point.objective

    @property
    def bounded(self) -> Flags:
        """(items,) whose slope ran off and was held."""
        return np.abs(self.model.slopes[:, 0]) >= SLOPE_BOUND * (1 - 1e-12)

    def curves(self) -> Curves:
        return Curves.of(self.model, self.likelihood.nodes)


def two_parameter_layout(start: Model) -> Layout:
    return Layout(start, 2, np.arange(2 * start.n_items + 2) < 2 * start.n_items)


def calibrate(
    matrix: ResponseMatrix, layout: Layout, exposure: Exposure, max_passes: int = MAX_PASSES
) -> Fit:
    """Fit the layout's free parameters, starting from its template."""
    model, passes, missing = layout.template, 0, None
    while True:
        likelihood = Likelihood(matrix, layout, grid_for(model, exposure), exposure)
        ascent = maximise(
            likelihood, layout.vector(model)[layout.free], max_passes - passes, missing
        )
        fitted = likelihood.model(ascent.point.parameters)
        assert fitted is not None
        model, passes, missing = fitted, passes + ascent.passes, ascent.missing
        if passes >= max_passes or suffices(likelihood.nodes, model, exposure):
            return Fit(model, likelihood, ascent, passes)
