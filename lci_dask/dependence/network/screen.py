"""The arcs to start from, found without a model.

A first fit without them would take a strongly dependent pair for ability itself.
"""

from dataclasses import replace

import numpy as np

from lci_dask.irt.families import MAX_PARENTS, Arc
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census, ratio

_STRONG, _NOTABLE = 0.3, 0.15
_SHIFT_PER_PARTIAL = 5.0
# A slope is outlying at this many times the median, if it is steep in itself.
_STEEP, _LEAST_STEEP = 2.5, 4.0
_STANDARD_ERRORS = 5.0
# Correlations from different examinees need not form a valid matrix.
_LEAST_EIGENVALUE = 0.05


def strong_arcs(partials: Floats) -> dict[Arc, float]:
    """The pairs to start from, each with a rough shift."""
    strong = np.abs(partials) > _STRONG
    strong &= np.cumsum(strong, axis=0) <= MAX_PARENTS // 2
    return {(j, k): _SHIFT_PER_PARTIAL * partials[j, k] for j, k in np.argwhere(strong).tolist()}


def masked_arcs(partials: Floats, model: Model, untried: Flags) -> tuple[dict[Arc, float], Model]:
    """Arcs that an outlying slope may be hiding, and the model with such slopes brought back.

    Once ability has locked onto an item, that item's score tests have nothing left to find.
    """
    sizes = np.abs(model.slopes[:, 0])
    steep, arcs = sizes > max(_STEEP * np.median(sizes), _LEAST_STEEP), {}
    candidates = np.where(untried & (np.abs(partials) > _NOTABLE), np.abs(partials), 0)
    for item in np.flatnonzero(steep).tolist():
        partner = int((candidates[item] + candidates[:, item]).argmax())
        arc = min(item, partner), max(item, partner)
        if candidates[arc]:
            arcs[arc] = _SHIFT_PER_PARTIAL * partials[arc]
    involved = steep & np.isin(np.arange(len(sizes)), list(arcs))
    scale = np.where(involved, np.median(sizes) / np.maximum(sizes, 1e-9), 1)
    return arcs, replace(
        model, slopes=model.slopes * scale[:, None], intercepts=model.intercepts * scale
    )


def partial_correlations(census: Census, testable: Flags) -> Floats:
    """Given all other items; above the diagonal, and 0 where they are not clear of noise."""
    cells = ratio(census.cells, census.together)
    first, second = cells[2] + cells[3], cells[1] + cells[3]
    spread = np.sqrt(np.maximum(first * (1 - first) * second * (1 - second), 0))
    seen = ratio(cells[3] - first * second, np.where(testable, spread, 0))
    known = ~np.isnan(seen)
    if not known.any():
        return np.zeros_like(seen)
    # Pairs seen by few, or by nobody, lean on the typical correlation.
    trust = np.where(known, census.n / (census.n + 100), 0)
    correlations = trust * np.nan_to_num(seen) + (1 - trust) * np.median(seen[known])
    np.fill_diagonal(correlations, 1)
    values, vectors = np.linalg.eigh(correlations)
    precision = vectors / np.maximum(values, _LEAST_EIGENVALUE) @ vectors.T
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    clear = (partial * np.nan_to_num(seen) > 0) & (partial**2 * census.n > _STANDARD_ERRORS**2)
    return np.triu(np.where(clear, partial, 0), 1)
