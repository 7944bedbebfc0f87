"""Hanson's EM: each group's ability distribution, when the items are known."""

from dataclasses import replace
from typing import Literal

import numpy as np

from lci_dask.irt.calibration import Fit, calibrate, estimable_groups
from lci_dask.irt.contract import Rule
from lci_dask.irt.distributions import Normal
from lci_dask.irt.em import MAX_PASSES
from lci_dask.irt.grid import Grid
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.layout import Layout
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure
from lci_dask.responses.arrays import Flags
from lci_dask.responses.census import Census
from lci_dask.responses.matrix import ResponseMatrix

MAX_NODES = 200_000

Shape = Literal["normal", "histogram", "standard"]


def fit_distributions(
    matrix: ResponseMatrix,
    items: Model,
    census: Census,
    shape: Shape = "normal",
    points: int | None = None,
    max_passes: int = MAX_PASSES,
) -> Fit:
    """A group that is too small keeps the standard normal, as all do with `shape` "standard".

    `points` is the number of nodes along each of several dimensions.
    """
    estimable = estimable_groups(census, items.n_dimensions) & (shape != "standard")
    model = replace(items, abilities=(Normal.standard(items.n_dimensions),) * len(estimable))
    rule: Rule
    if items.n_dimensions == 1:
        rule = Grid.of(model, Exposure.of(census))
    else:
        # Its kernels are compiled only for those who need them.
        from lci_dask.irt.adaptive import AdaptiveRule

        rule = AdaptiveRule.rough(items.n_dimensions, points, census.group_weight.sum())
    model = hanson_step(matrix, model, rule, estimable)
    # With known items an exact start is cheap, and each group would take passes to learn.
    fit = calibrate(matrix, Layout.of_known_items(model, estimable), rule, max_passes, exact_at=1)
    if shape != "histogram":
        return fit
    curves = fit.curves()
    histograms = tuple(Histogram.of(curves.nodes, normal) for normal in curves.log_prior)
    layout = Layout.of_known_items(replace(model, abilities=histograms), estimable)
    free_form = calibrate(matrix, layout, fit.likelihood.rule, max_passes, exact_at=1)
    return replace(free_form, passes=fit.passes + free_form.passes)


def hanson_step(matrix: ResponseMatrix, model: Model, rule: Rule, estimable: Flags) -> Model:
    """One plain E-step and M-step."""
    sums = matrix.reduce(rule.integrand(model, 0).expect)
    abilities = list(model.abilities)
    for group in np.flatnonzero(estimable):
        means = sums.group_statistics[group] / sums.group_weights[group]
        abilities[group] = Normal.from_statistics(means, model.n_dimensions)
    return replace(model, abilities=tuple(abilities))
