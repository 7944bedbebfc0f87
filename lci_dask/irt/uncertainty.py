"""The covariance of a fit's estimates, from the observed information."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from lci_dask.irt.calibration import Fit
from lci_dask.irt.sandwich import gradient_spread
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.units import Design

# Gives standard errors to about three digits.
_ACCURACY = 1e-2
# A direction that keeps less of its complete-data information than this is not identified.
_LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class Uncertainty:
    """Over the layout's whole vector."""

    covariance: Floats  # 0 for what was fixed, NaN where there is no estimate of it
    unidentified: Flags  # the likelihood is flat along these


def uncertainty(fit: Fit, design: Design) -> Uncertainty:
    """Under weights or sampling units this is the sandwich estimator.

    A parameter on its bound is taken as known, and has no variance of its own. Nor has anything
    in a fit that did not converge.
    """
    layout, point = fit.layout, fit.ascent.point
    whole = np.where(layout.free & layout.free[:, None], np.nan, 0.0)
    unidentified = np.zeros(len(whole), np.bool_)
    inside = np.flatnonzero(~fit.on_bound[layout.free])
    if not (fit.converged and len(inside)):
        return Uncertainty(whole, unidentified)
    block, places = np.ix_(inside, inside), np.flatnonzero(layout.free)[inside]
    missing = fit.likelihood.missing_information(point.parameters, _ACCURACY)
    inverse, known = invert(point.information.dense()[block], missing[block])
    unidentified[places] = ~known
    if not design.simple:
        meat, n_units = _meat(fit, design)
        inverse = inverse @ meat[block] @ inverse
        known &= n_units[inside] > 1
    whole[np.ix_(places[known], places[known])] = inverse[known][:, known]
    return Uncertainty(whole, unidentified)


def _meat(fit: Fit, design: Design) -> tuple[Floats, Floats]:
    """The gradient's variance over the free parameters, and the units behind each."""
    likelihood, free = fit.likelihood, fit.layout.free
    integrand = likelihood.integrand(fit.model)
    spread = gradient_spread(likelihood.matrix, design, fit.model, integrand, len(free))
    n_units = spread.n_units[free]
    inflation = np.sqrt(n_units / np.maximum(n_units - 1, 1))
    meat = likelihood.of_parameters(spread.products, fit.model) * np.outer(inflation, inflation)
    return meat + np.diag(likelihood.prior_precisions), n_units


def invert(complete: Floats, missing: Floats) -> tuple[Floats, Flags]:
    """A generalised inverse of the observed information, and the parameters that have no part in
    a flat direction."""
    scales = np.outer(*[np.sqrt(complete.diagonal() + 1e-12)] * 2)
    inverse, known = _invert((complete - missing) / scales)
    return inverse / scales, known


def _invert(information: Floats) -> tuple[Floats, Flags]:
    factor, failed = dpotrf(information, lower=True)
    if not failed:
        lower = dpotri(factor, lower=True)[0]
        if lower.diagonal().max() < 1 / _LEAST_SHARE:
            return lower + np.tril(lower, -1).T, np.ones(len(lower), np.bool_)
    shares, directions = np.linalg.eigh(information)
    firm = shares > _LEAST_SHARE
    inverse = directions[:, firm] / shares[firm] @ directions[:, firm].T
    return inverse, (directions[:, ~firm] ** 2).sum(axis=1) < 1e-4
