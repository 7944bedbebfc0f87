"""Abilities that are not normal, as histograms on fine nodes with an exact mean and spread."""

import numpy as np

from lci_dask.irt.histogram import Histogram
from lci_dask.responses.arrays import Floats

_NODES = 800


def skewed(skewness: float, mean: float = 0.0, sd: float = 1.0) -> Histogram:
    """A gamma distribution, mirrored for a negative `skewness`; 0 < |skewness| <= 2."""
    shape, spread = 4 / skewness**2, 2 / abs(skewness)
    edges = np.linspace(max(0, shape - 8 * spread), shape + 14 * spread, _NODES + 1)
    nodes = (edges[1:] + edges[:-1]) / 2
    log_density = (shape - 1) * np.log(nodes) - nodes
    if skewness < 0:
        nodes, log_density = -nodes[::-1], log_density[::-1]
    return _scaled(nodes, log_density, mean, sd)


def two_peaked(
    distance: float, upper_share: float = 0.5, mean: float = 0.0, sd: float = 1.0
) -> Histogram:
    """Two normals of equal spread, whose means lie `distance` times that spread apart."""
    nodes = np.linspace(-6, distance + 6, _NODES)
    lower = np.log1p(-upper_share) - nodes**2 / 2
    upper = np.log(upper_share) - (nodes - distance) ** 2 / 2
    return _scaled(nodes, np.logaddexp(lower, upper), mean, sd)


def _scaled(nodes: Floats, log_density: Floats, mean: float, sd: float) -> Histogram:
    raw = Histogram.of(nodes, log_density)
    return Histogram(mean + sd * (nodes - raw.mean) / np.sqrt(raw.covariance[0]), raw.log_masses)
