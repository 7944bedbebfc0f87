"""Which items no longer follow their known parameters."""

from dataclasses import dataclass, replace

import numpy as np

from lci_dask.irt.calibration import Fit
from lci_dask.irt.grid import GridIntegrand
from lci_dask.irt.sandwich import gradient_spread
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census
from lci_dask.responses.units import Design

# In the chance of a right answer. At nationwide n, less than this is significant too.
LEAST_DRIFT = 0.03


@dataclass(frozen=True)
class Drift:
    size: Floats  # (items,) the root mean square gap between the known curve and the data's
    p_value: Floats  # (items,) of a score test of slope and intercept

    def flagged(self, alpha: float) -> Flags:
        """Significant by Bonferroni's rule, and large enough to matter."""
        return (self.p_value * len(self.size) < alpha) & (self.size >= LEAST_DRIFT)


def drift(fit: Fit, census: Census, design: Design) -> Drift:
    """One EM step for each item alone. It uses the complete-data information, which errs on the
    side of finding nothing."""
    model, matrix = fit.model, fit.likelihood.matrix
    curves = fit.curves(n_terms=2)
    integrand = GridIntegrand(curves, 0)
    sums = matrix.reduce(integrand.expect)
    inverses = np.linalg.pinv(sums.item_information)
    steps = np.vecdot(inverses, sums.item_scores[:, None])
    statistic = np.vecdot(steps, sums.item_scores)
    if not design.simple:
        terms = np.arange(2 * model.n_items).reshape(-1, 2)
        n_places = terms.size + fit.layout.groups.size
        products = gradient_spread(matrix, design, model, integrand, n_places).products
        design_effects = (inverses * products[terms[:, :, None], terms[:, None]]).sum(
            axis=(1, 2)
        ) / 2
        statistic /= np.maximum(design_effects, 1)
    moved = replace(
        model, slopes=model.slopes + steps[:, :1], intercepts=model.intercepts + steps[:, 1]
    )
    density = sums.group_weights @ np.exp(curves.log_prior) / sums.group_weights.sum()
    size = np.sqrt((moved.probabilities(curves.nodes[:, None]) - curves.right) ** 2 @ density)
    answered = np.where(census.together.diagonal() > 0, 1, np.nan)
    # The upper tail of chi-square on two degrees of freedom.
    return Drift(size * answered, np.exp(-statistic / 2) * answered)
