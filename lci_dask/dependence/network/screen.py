"""The arcs to start from, found without a model.

A first fit without them would take a strongly dependent pair for ability itself.
"""

import numpy as np

from lci_dask.irt.families import MAX_PARENTS, Arc
from lci_dask.responses.arrays import Flags
from lci_dask.responses.census import Census, ratio

_STRONG = 0.3
_STANDARD_ERRORS = 5.0
# Correlations from different examinees need not form a valid matrix.
_LEAST_EIGENVALUE = 0.05


def strong_arcs(census: Census, testable: Flags) -> dict[Arc, float]:
    """Pairs with a large partial correlation given all other items, and a rough shift for each."""
    cells = ratio(census.cells(), census.together)
    first, second = cells[2] + cells[3], cells[1] + cells[3]
    spread = np.sqrt(np.maximum(first * (1 - first) * second * (1 - second), 0))
    seen = ratio(cells[3] - first * second, np.where(testable, spread, 0))
    known = ~np.isnan(seen)
    if not known.any():
        return {}
    # Pairs seen by few, or by nobody, lean on the typical correlation.
    trust = np.where(known, census.n / (census.n + 100), 0)
    correlations = trust * np.nan_to_num(seen) + (1 - trust) * np.median(seen[known])
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    precision = vectors / np.maximum(values, _LEAST_EIGENVALUE) @ vectors.T
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    size = np.where(partial * np.nan_to_num(seen) > 0, np.abs(np.triu(partial, 1)), 0)
    strong = (size > _STRONG) & (size * np.sqrt(census.n) > _STANDARD_ERRORS)
    strong &= np.cumsum(strong, axis=0) <= MAX_PARENTS // 2
    return {(int(j), int(k)): float(5 * partial[j, k]) for j, k in np.argwhere(strong)}
