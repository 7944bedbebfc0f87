"""Calibrating items on the scale that a reference group sets."""

from dataclasses import replace

import numpy as np

from lci_dask.irt.calibration import Fit, calibrate, estimable_groups, reference_group
from lci_dask.irt.distributions import Distribution, Normal
from lci_dask.irt.grid import Grid
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.layout import ItemModel, Layout
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure
from lci_dask.irt.sample import draw_sample
from lci_dask.irt.start import starting_model
from lci_dask.responses.arrays import Integers
from lci_dask.responses.census import Census
from lci_dask.responses.matrix import ResponseMatrix

# A reference group with less of the weight than this holds the scale too loosely for the EM.
_FIRM_SHARE = 0.1
# For each examinee. Any closer, and a floating scale would follow the error of integration.
_AFLOAT_TOLERANCE = 1e-12


def fit_items(
    matrix: ResponseMatrix,
    census: Census,
    linked_sets: Integers,
    item_model: ItemModel,
    max_passes: int,
) -> Fit:
    start, exposure = starting_model(census, linked_sets), Exposure.of(census)
    estimable, reference = estimable_groups(census), reference_group(census)
    layout = Layout.of_calibration(start, item_model, estimable, reference)
    # Without guessing a fit takes few passes as it is.
    sample = draw_sample(matrix, census, start) if item_model == "3pl" else None
    spent = 0
    if census.group_weight[reference] < _FIRM_SHARE * census.group_weight.sum():
        # Every item and every other group would have to creep to it. So the scale floats, and is
        # set afterwards (parameter expansion).
        free = layout.free.copy()
        free[layout.groups[reference]] = True
        grid = Grid.of(layout.template, replace(exposure, in_booklets=False))
        grid = replace(grid, tolerance=_AFLOAT_TOLERANCE * census.group_weight.sum())
        afloat = calibrate(matrix, replace(layout, free=free), grid, max_passes // 2, sample=sample)
        moved = standardised(afloat.model, census, keep_spread=item_model == "rasch")
        vector = np.where(layout.free, layout.vector(moved), layout.vector(layout.template))
        layout, spent = replace(layout, template=layout.model(vector)), afloat.passes
    grid = Grid.of(layout.template, exposure)
    fit = calibrate(matrix, layout, grid, max_passes - spent, sample=sample)
    return replace(fit, passes=fit.passes + spent)


def standardised(model: Model, census: Census, *, keep_spread: bool = False) -> Model:
    """The same model, on the scale where the reference group has mean 0 and variance 1."""
    reference = model.abilities[reference_group(census)]
    mean, deviation = reference.mean[0], 1.0 if keep_spread else np.sqrt(reference.covariance[0, 0])

    def moved(ability: Distribution) -> Distribution:
        if isinstance(ability, Histogram):
            return replace(ability, nodes=(ability.nodes - mean) / deviation)
        return Normal((ability.mean - mean) / deviation, ability.covariance / deviation**2)

    return replace(
        model,
        slopes=model.slopes * deviation,
        intercepts=model.intercepts + model.slopes[:, 0] * mean,
        abilities=tuple(map(moved, model.abilities)),
    )
