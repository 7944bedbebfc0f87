"""The covariance of a fit's estimates, from the observed information."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from lci_dask.irt.calibration import Fit
from lci_dask.responses.arrays import Flags, Floats

# Gives standard errors to about three digits.
_EXPANSION_TOLERANCE = 1e-2
# A direction that keeps less of its complete-data information than this is not identified.
_LEAST_SHARE = 1e-5


def covariance(fit: Fit) -> Floats:
    """Over the layout's whole vector: 0 for what was fixed, NaN for what is not identified.

    A parameter on its bound is taken as known, and is NaN itself.
    """
    point, likelihood = fit.ascent.point, fit.likelihood
    inside = np.flatnonzero(np.abs(point.parameters) < likelihood.bounds[1] * (1 - 1e-12))
    missing = likelihood.missing_information(point.parameters, _EXPANSION_TOLERANCE)
    block = np.ix_(inside, inside)
    scales = np.sqrt(point.information.diagonal()[inside] + 1e-12)
    inverse, identified = _invert((point.information - missing)[block] / np.outer(scales, scales))
    inverse /= np.outer(scales, scales)

    free = np.flatnonzero(likelihood.layout.free)
    known = free[inside[identified]]
    whole = np.zeros((len(likelihood.layout.free),) * 2)
    whole[free], whole[:, free] = np.nan, np.nan
    whole[np.ix_(known, known)] = inverse[identified][:, identified]
    whole[~likelihood.layout.free], whole[:, ~likelihood.layout.free] = 0, 0
    return whole


def _invert(information: Floats) -> tuple[Floats, Flags]:
    """A generalised inverse, and the parameters that have no part in a flat direction."""
    factor, failed = dpotrf(information, lower=True)
    if not failed:
        lower = dpotri(factor, lower=True)[0]
        if lower.diagonal().max() < 1 / _LEAST_SHARE:
            return lower + np.tril(lower, -1).T, np.ones(len(lower), np.bool_)
    shares, directions = np.linalg.eigh(information)
    firm = shares > _LEAST_SHARE
    inverse = directions[:, firm] / shares[firm] @ directions[:, firm].T
    return inverse, (directions[:, ~firm] ** 2).sum(axis=1) < 1e-4
