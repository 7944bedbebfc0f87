"""A free-form ability distribution: weights on equally spaced nodes.

When it is estimated, its log weights are a cubic spline with a light penalty on third
differences. The penalty leaves any normal distribution alone, and makes the maximum unique where
the data say nothing, as in the tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lci_dask.irt.distributions import Derivatives
from lci_dask.responses.arrays import Floats

N_INTERVALS = 30
_PENALTY = 4.0


@lru_cache(maxsize=16)
def _basis(n_nodes: int, n_intervals: int) -> Floats:
    """(nodes, functions): a line, a parabola, and one curve for each third difference.

    The curves are uncorrelated with the first two near the grid's middle, so holding those two
    fixes the location and the scale.
    """
    # Cubic B-splines on even knots, written out: SciPy's take longer to import than a small fit.
    gaps = np.abs(np.linspace(0, n_intervals, n_nodes)[:, None] - np.arange(-1, n_intervals + 2))
    splines = (np.maximum(2 - gaps, 0) ** 3 - 4 * np.maximum(1 - gaps, 0) ** 3) / 6
    curves = splines @ np.linalg.pinv(np.diff(np.eye(splines.shape[1]), 3, axis=0))
    standard = np.linspace(-6, 6, n_nodes)
    powers, roots = np.vander(standard, 3, increasing=True), np.exp(-(standard[:, None] ** 2) / 4)
    curves -= powers @ np.linalg.lstsq(roots * powers, roots * curves)[0]
    return np.column_stack([powers[:, 1:], curves])


@dataclass(frozen=True)
class Histogram:
    nodes: Floats  # (nodes,)
    log_masses: Floats  # (nodes,) whose exponentials sum to 1
    n_intervals: int = N_INTERVALS  # between the spline's knots
    penalty: float = _PENALTY

    @classmethod
    def of(
        cls,
        nodes: Floats,
        log_density: Floats,
        n_intervals: int = N_INTERVALS,
        penalty: float = _PENALTY,
    ) -> "Histogram":
        """From a log density at the nodes, up to a constant."""
        # The floor keeps the far tails of any trial step from underflowing.
        shifted = np.maximum(log_density - log_density.max(), -500)
        return cls(nodes, shifted - np.log(np.exp(shifted).sum()), n_intervals, penalty)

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

    @staticmethod
    def parameters(groups: Sequence["Histogram"]) -> Floats:
        return np.array([group._coefficients() for group in groups])

    def _coefficients(self) -> Floats:
        design = np.column_stack([self.statistics(self.nodes), np.ones(len(self.nodes))])
        above_floor = self.log_masses > -499
        return np.asarray(
            np.linalg.lstsq(design[above_floor], self.log_masses[above_floor])[0][:-1]
        )

    def with_parameters(self, parameters: Floats) -> list["Histogram"]:
        densities = parameters @ self.statistics(self.nodes).T
        return [self.of(self.nodes, each, self.n_intervals, self.penalty) for each in densities]

    def bounds(self) -> tuple[Floats, Floats]:
        most = np.full(self.n_intervals + 2, 1000.0)
        return -most, most

    def penalties(self) -> Floats:
        return np.append([0.0, 0.0], np.full(self.n_intervals, self.penalty))

    @staticmethod
    def log_weights(groups: Sequence["Histogram"], nodes: Floats) -> Floats:
        assert np.array_equal(nodes, groups[0].nodes)
        return np.array([group.log_masses for group in groups])

    def statistics(self, nodes: Floats) -> Floats:
        return _basis(len(nodes), self.n_intervals)

    @staticmethod
    def derivatives(groups: Sequence["Histogram"]) -> Derivatives:
        nodes, weights = groups[0].nodes, np.array([group.weights for group in groups])
        statistics = groups[0].statistics(nodes)
        centres, departures = weights @ statistics, nodes - (weights @ nodes)[:, None]
        centred = statistics - centres[:, None]
        weighted = centred * weights[:, :, None]
        return Derivatives(
            np.tile(np.eye(centres.shape[1]), (len(groups), 1, 1)),
            centres,
            centred.mT @ weighted,
            np.stack([departures, departures**2], axis=1) @ weighted,
        )
