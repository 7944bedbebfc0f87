"""A free-form ability distribution: weights on equally spaced nodes.

When it is estimated, its log weights are a cubic spline with a light penalty on third
differences. The penalty leaves any normal distribution alone, and makes the maximum unique where
the data say nothing, as in the tails.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from lci_dask.responses.arrays import Floats

_KNOT_INTERVALS = 30


@lru_cache(maxsize=16)
def _splines(n_nodes: int) -> Floats:
    """(nodes, splines), without the middle one, since a constant does not change the weights."""
    from scipy.interpolate import BSpline

    places, knots = np.linspace(0, _KNOT_INTERVALS, n_nodes), np.arange(-3.0, _KNOT_INTERVALS + 4)
    splines = BSpline.design_matrix(places, knots, 3).toarray()
    return np.asarray(np.delete(splines, splines.shape[1] // 2, axis=1))


@dataclass(frozen=True)
class Histogram:
    nodes: Floats  # (nodes,)
    log_masses: Floats  # (nodes,) whose exponentials sum to 1

    @classmethod
    def of(cls, nodes: Floats, log_density: Floats) -> "Histogram":
        """From a log density at the nodes, up to a constant."""
        return cls(nodes, log_density - logsumexp(log_density))

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_masses)

    @property
    def mean(self) -> Floats:
        return np.array([self.weights @ self.nodes])

    @property
    def covariance(self) -> Floats:
        return np.array([[self.weights @ (self.nodes - self.mean) ** 2]])

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        return np.asarray(generator.choice(self.nodes, (size, 1), p=self.weights))

    def parameters(self) -> Floats:
        design = np.column_stack([_splines(len(self.nodes)), np.ones(len(self.nodes))])
        return np.asarray(np.linalg.lstsq(design, self.log_masses)[0][:-1])

    def with_parameters(self, parameters: Floats) -> "Histogram":
        return self.of(self.nodes, _splines(len(self.nodes)) @ parameters)

    def log_weights(self, nodes: Floats) -> Floats:
        assert np.array_equal(nodes, self.nodes)
        return self.log_masses

    def statistics(self, nodes: Floats) -> Floats:
        return _splines(len(nodes))

    def score_map(self) -> tuple[Floats, Floats]:
        splines = _splines(len(self.nodes))
        return np.eye(splines.shape[1]), self.weights @ splines

    def information(self) -> Floats:
        centred = _splines(len(self.nodes)) - self.score_map()[1]
        return centred.T * self.weights @ centred
