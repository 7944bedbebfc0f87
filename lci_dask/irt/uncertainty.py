"""The covariance of a fit's estimates, from the observed information."""

from dataclasses import dataclass

import numpy as np

from lci_dask.irt.calibration import Fit
from lci_dask.irt.dense import cholesky, inverse_from, submatrix
from lci_dask.irt.sandwich import gradient_spread
from lci_dask.responses.arrays import Flags, Floats, Integers
from lci_dask.responses.units import Design

# A standard error is off by about a thirtieth of the share of missing information that is left
# out, times its magnification. So this bound on their product gives about 0.3%.
_SLACK = 0.1
# The usual magnification for each group, and what guessing multiplies it by. They only save a pass.
_USUAL_MAGNIFICATION, _WITH_GUESSING = 10.0, 20.0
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
    free, places = fit.layout.free, np.flatnonzero(fit.layout.free & ~fit.on_bound)
    whole, unidentified = np.where(free & free[:, None], np.nan, 0.0), np.zeros_like(free)
    if not (fit.converged and len(places)):
        return Uncertainty(whole, unidentified)
    usual = _USUAL_MAGNIFICATION * len(fit.model.abilities)
    usual *= _WITH_GUESSING if fit.model.guessing.any() else 1
    inverse, known = inverse_information(fit, _SLACK, usual, free)
    unidentified[places] = ~known
    if not design.simple:
        (meat, n_units), inside = _meat(fit, design), _inside(fit)
        inverse = inverse @ submatrix(meat, inside) @ inverse
        known &= n_units[inside] > 1
    inverse[~known] = inverse[:, ~known] = np.nan
    whole[np.ix_(places, places)] = inverse
    return Uncertainty(whole, unidentified)


def _inside(fit: Fit) -> Integers:
    """Among the free parameters, those that are not on a bound."""
    return np.flatnonzero(~fit.on_bound[fit.layout.free])


def _meat(fit: Fit, design: Design) -> tuple[Floats, Floats]:
    """The gradient's variance over the free parameters, and the units behind each."""
    likelihood, free = fit.likelihood, fit.layout.free
    integrand = likelihood.integrand(fit.model)
    spread = gradient_spread(likelihood.matrix, design, fit.model, integrand, len(free))
    n_units = spread.n_units[free]
    inflation = np.sqrt(n_units / np.maximum(n_units - 1, 1))
    meat = likelihood.of_parameters(spread.products, fit.model) * np.outer(inflation, inflation)
    return meat + np.diag(likelihood.prior_precisions), n_units


def inverse_information(
    fit: Fit, slack: float, magnification: float, wanted: Flags
) -> tuple[Floats, Flags]:
    """A generalised inverse of the observed information, over the free parameters that are not on
    a bound; and those of them that have no part in a flat direction.

    Where nearly all information is missing, as for guessing or a scale that one small group holds,
    the inverse magnifies the expansion's error. So the expansion is lengthened until it suits the
    `wanted` parameters, from a first guess at their `magnification`.
    """
    point, likelihood, inside = fit.ascent.point, fit.likelihood, _inside(fit)
    wanted, accuracy = wanted[fit.layout.free][inside], slack / magnification
    while True:
        observed = point.information.dense()
        scales = 1 / np.sqrt(observed.diagonal()[inside] + 1e-12)
        observed -= likelihood.missing_information(point.parameters, accuracy)
        inverse, known = _invert(_scaled(submatrix(observed, inside), scales))
        spreads, variances = np.vecdot(inverse, inverse), inverse.diagonal()
        needed = slack / (spreads[wanted & known] / variances[wanted & known]).max(initial=1)
        used, enough = (likelihood.integrand(fit.model, each).orders for each in (accuracy, needed))
        if used >= enough:
            return _scaled(inverse, scales), known
        # A short expansion also understates the magnification.
        accuracy = needed / 2


def _scaled(square: Floats, scales: Floats) -> Floats:
    square *= scales
    square *= scales[:, None]
    return square


def _invert(information: Floats) -> tuple[Floats, Flags]:
    if (factor := cholesky(information)) is not None:
        inverse = inverse_from(factor)
        if inverse.diagonal().max() < 1 / _LEAST_SHARE:
            return inverse, np.ones(len(inverse), np.bool_)
    shares, directions = np.linalg.eigh(information)
    firm = shares > _LEAST_SHARE
    inverse = directions[:, firm] / shares[firm] @ directions[:, firm].T
    return inverse, (directions[:, ~firm] ** 2).sum(axis=1) < 1e-4
