"""Which items no longer follow their known parameters."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from lci_dask.irt.calibration import Fit, calibrate
from lci_dask.irt.grid import GridIntegrand
from lci_dask.irt.layout import Layout
from lci_dask.irt.model import Model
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


def drift(fit: Fit, census: Census, design: Design, alpha: float) -> Drift:
    """A drifted item distorts the posteriors, and so the other items' tests. The worst are
    therefore refitted, and the rest tested again, until none stands out."""
    known, n_items = fit.model, fit.model.n_items
    freed, statistic = np.zeros(n_items, np.bool_), np.zeros(n_items)
    groups = fit.layout.free[fit.layout.groups].ravel()
    while True:
        latest, size = _one_step(fit, known, design)
        statistic = np.where(freed, statistic, latest)
        # The upper tail of chi-square on two degrees of freedom.
        found = Drift(size, np.exp(-statistic / 2))
        suspects = found.flagged(alpha) & ~freed
        worst = suspects & (statistic >= (statistic * suspects).max() / 2)
        # The scale must go on resting on most of the items.
        if not worst.any() or 2 * (freed | worst).sum() > n_items:
            break
        freed |= worst
        right = census.smoothed_proportion()
        start = replace(
            fit.model,
            slopes=np.where(worst[:, None], 1.0, fit.model.slopes),
            intercepts=np.where(worst, logit(right), fit.model.intercepts),
        )
        layout = Layout(start, 2, np.append(np.repeat(freed, 2), groups))
        fit = calibrate(fit.likelihood.matrix, layout, fit.likelihood.rule)
    answered = np.where(census.together.diagonal() > 0, 1, np.nan)
    return Drift(found.size * answered, found.p_value * answered)


def _one_step(fit: Fit, known: Model, design: Design) -> tuple[Floats, Floats]:
    """Each item's score statistic, and its gap from the known curve after an EM step of its own.

    The complete-data information errs on the side of finding nothing.
    """
    model, matrix, curves = fit.model, fit.likelihood.matrix, fit.curves(n_terms=2)
    integrand = GridIntegrand(curves, 0)
    sums = matrix.reduce(integrand.expect)
    # The ridge lets a curve that is flat at 0 or 1 be found out.
    inverses = np.linalg.inv(sums.item_information + 1e-6 * np.eye(2))
    steps = np.vecdot(inverses, sums.item_scores[:, None])
    statistic = np.vecdot(steps, sums.item_scores)
    if not design.simple:
        terms = np.arange(2 * model.n_items).reshape(-1, 2)
        n_places = terms.size + fit.layout.groups.size
        products = gradient_spread(matrix, design, model, integrand, n_places).products
        effects = (inverses * products[terms[:, :, None], terms[:, None]]).sum(axis=(1, 2)) / 2
        statistic /= np.maximum(effects, 1)
    moved = replace(
        model, slopes=model.slopes + steps[:, :1], intercepts=model.intercepts + steps[:, 1]
    )
    gaps = moved.probabilities(curves.nodes[:, None]) - known.probabilities(curves.nodes[:, None])
    density = sums.group_weights @ np.exp(curves.log_prior) / sums.group_weights.sum()
    return statistic, np.sqrt(gaps**2 @ density)
