"""Marginal maximum likelihood: the EM loop on a rule that is refined as the model asks."""

from dataclasses import dataclass, replace

import numpy as np

from lci_dask.irt.contract import Rule
from lci_dask.irt.curves import Curves
from lci_dask.irt.em import MAX_PASSES, Ascent, maximise
from lci_dask.irt.grid import Grid
from lci_dask.irt.layout import SLOPE_BOUND, Layout
from lci_dask.irt.likelihood import Likelihood
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census
from lci_dask.responses.matrix import ResponseMatrix

LEAST_GROUP_PER_DIMENSION = 10


@dataclass(frozen=True)
class Fit:
    model: Model
    likelihood: Likelihood
    ascent: Ascent  # on the last rule
    passes: int  # on all rules

    @property
    def layout(self) -> Layout:
        return self.likelihood.layout

    @property
    def converged(self) -> bool:
        return self.ascent.converged

    @property
    def log_likelihood(self) -> float:
        return self.ascent.point.log_likelihood

    @property
    def on_bound(self) -> Flags:
        """Over the layout's whole vector: the parameters that ran off and were held."""
        parameters, (least, most) = self.ascent.point.parameters, self.likelihood.bounds
        held = np.zeros(len(self.layout.free), np.bool_)
        held[self.layout.free] = np.minimum(parameters - least, most - parameters) < 1e-9
        return held

    @property
    def bounded(self) -> Flags:
        """(items,) whose slope ran off and was held."""
        steep = np.abs(self.model.slopes[:, 0]) >= SLOPE_BOUND - 1e-9
        return steep & bool(self.layout.n_terms)

    def curves(self, n_terms: int = 0) -> Curves:
        assert isinstance(self.likelihood.rule, Grid)
        return Curves.of(self.model, self.likelihood.rule.nodes, n_terms, self.layout.families)


def estimable_groups(census: Census, n_dimensions: int = 1) -> Flags:
    """The groups that are large enough to get a distribution of their own."""
    return (census.group_n >= LEAST_GROUP_PER_DIMENSION * n_dimensions) & (census.group_weight > 0)


def reference_group(census: Census) -> int:
    """The first group that is not small beside the largest; a small one would blur the scale."""
    sizes = census.group_n * estimable_groups(census)
    return int((10 * sizes >= sizes.max()).argmax())


def calibrate(
    matrix: ResponseMatrix,
    layout: Layout,
    rule: Rule,
    max_passes: int = MAX_PASSES,
    stretch: Floats | None = None,
    *,
    exact_at: int | None = None,
    sample: ResponseMatrix | None = None,
) -> Fit:
    """Fit the free parameters from the layout's template; the EM's `stretch` may be guessed."""
    parameters, passes = layout.vector(layout.template)[layout.free], 0
    while True:
        likelihood = Likelihood(matrix, layout, rule, sample)
        start = np.clip(parameters, *likelihood.bounds)
        allowed = min(max_passes - passes, rule.patience or max_passes)
        ascent = maximise(
            likelihood, start, allowed, stretch, rule.tolerance, exact_at, likelihood.outgrown
        )
        parameters, passes, stretch = (
            ascent.point.parameters,
            passes + ascent.passes,
            ascent.stretch,
        )
        model = likelihood.model(parameters)
        finer = rule.refined(model)
        if finer is None:
            return Fit(model, likelihood, ascent, passes)
        if passes >= max_passes:
            return Fit(model, likelihood, replace(ascent, converged=False), passes)
        rule = finer
