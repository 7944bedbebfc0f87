"""Symmetric matrices over all parameters, which in a long test are large enough to be slow."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from lci_dask.responses.arrays import Floats, Integers


def submatrix(square: Floats, places: Integers) -> Floats:
    if len(places) and places[0] >= 0 and (np.diff(places) == 1).all():
        return square[places[0] : places[-1] + 1, places[0] : places[-1] + 1].copy()
    return square.take(places, axis=0).take(places, axis=1)


def cholesky(square: Floats, added: float = 0.0) -> Floats | None:
    """The lower factor, with so much `added` to the diagonal; None if that is not positive."""
    square = square.copy()
    square.flat[:: len(square) + 1] += added
    factor, failed = dpotrf(square.T, lower=True, overwrite_a=True)
    return None if failed else factor


def inverse_from(factor: Floats) -> Floats:
    """The `cholesky` factor is overwritten."""
    lower = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse: Floats = np.add(lower, lower.T, order="C")
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse
