"""Ability distributions, as exponential families.

The E-step sums each group's sufficient statistics (Hanson's eq. 5). A distribution turns those
sums into the gradient and the complete-data information of its parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol, Self

import numpy as np

from lci_dask.jit import kernel
from lci_dask.responses.arrays import Floats, Integers

# On the scale of the items. A group that reaches one of these cannot be estimated.
_MOST_MEAN, _LEAST_DEVIATION, _MOST_DEVIATION = 10.0, 0.05, 8.0


@dataclass(frozen=True)
class Derivatives:
    """Of several groups at once. An examinee's complete-data score is mapping (t - centre)."""

    mapping: Floats  # (groups, parameters, statistics)
    centre: Floats  # (groups, statistics)
    information: Floats  # (groups, parameters, parameters) of one examinee's complete data
    moment_slopes: Floats  # (groups, moments, parameters): the mean, the covariance's triangle

    @staticmethod
    def of(groups: Sequence["Distribution"]) -> "Derivatives":
        """They are all of one kind."""
        return groups[0].derivatives(groups)


class Distribution(Protocol):
    @property
    def mean(self) -> Floats: ...

    @property
    def covariance(self) -> Floats: ...

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        """(size, dimensions) abilities."""

    @staticmethod
    def parameters(groups: Sequence[Any]) -> Floats:
        """What the EM moves, (groups, statistics). The groups are all of this kind."""

    def with_parameters(self, parameters: Floats) -> Sequence["Distribution"]:
        """One of this kind for each row."""

    def bounds(self) -> tuple[Floats, Floats]: ...

    def penalties(self) -> Floats:
        """The precision of a normal prior about 0 on each parameter."""

    @staticmethod
    def log_weights(groups: Sequence[Any], nodes: Floats) -> Floats:
        """(groups, nodes): the log probability of the equally spaced nodes of one dimension."""

    def statistics(self, nodes: Floats) -> Floats:
        """(nodes, statistics): Hanson's t(theta)."""

    @staticmethod
    def derivatives(groups: Sequence[Any]) -> Derivatives: ...


def moments(groups: Sequence[Distribution]) -> tuple[Floats, Floats]:
    """(groups, dimensions) means and (groups, dimensions, dimensions) covariances."""
    return np.array([each.mean for each in groups]), np.array([each.covariance for each in groups])


@cache
def triangle(n_dimensions: int) -> tuple[Integers, Integers]:
    """The order in which a covariance matrix's distinct entries are listed."""
    rows, columns = np.triu_indices(n_dimensions)
    return rows, columns


@dataclass(frozen=True)
class Normal:
    """Its parameters are the mean and the covariance's Cholesky factor, so every value within
    the bounds is a distribution. The gradient vanishes where Hanson's M-step stands still."""

    mean: Floats  # (dimensions,)
    covariance: Floats  # (dimensions, dimensions)

    @classmethod
    def standard(cls, n_dimensions: int = 1) -> Self:
        return cls(np.zeros(n_dimensions), np.eye(n_dimensions))

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        standard = generator.standard_normal((size, len(self.mean)))
        return np.asarray(self.mean + np.dot(standard, self.factor.T))

    @classmethod
    def from_statistics(cls, means: Floats, n_dimensions: int) -> Self:
        """Hanson's M-step: the distribution whose sufficient statistics have these means."""
        mean, products = means[:n_dimensions], np.empty((n_dimensions, n_dimensions))
        products[triangle(n_dimensions)] = products.T[triangle(n_dimensions)] = means[n_dimensions:]
        return cls(mean, products - np.outer(mean, mean))

    @cached_property
    def factor(self) -> Floats:
        """The lower Cholesky factor."""
        return np.linalg.cholesky(self.covariance).astype(np.float64)

    @staticmethod
    def parameters(groups: Sequence["Normal"]) -> Floats:
        means, covariances = moments(groups)
        rows, columns = triangle(means.shape[1])
        return np.hstack([means, np.linalg.cholesky(covariances)[:, columns, rows]])

    def with_parameters(self, parameters: Floats) -> list["Normal"]:
        size = len(self.mean)
        upper = np.zeros((len(parameters), size, size))
        upper[:, *triangle(size)] = parameters[:, size:]
        return list(map(Normal, parameters[:, :size], upper.mT @ upper))

    def bounds(self) -> tuple[Floats, Floats]:
        rows, columns = triangle(len(self.mean))
        means = np.full(len(self.mean), _MOST_MEAN)
        least = np.where(rows == columns, _LEAST_DEVIATION, -_MOST_DEVIATION)
        return np.append(-means, least), np.append(means, np.full(len(rows), _MOST_DEVIATION))

    def penalties(self) -> Floats:
        return np.zeros(len(self.mean) + len(triangle(len(self.mean))[0]))

    @staticmethod
    def log_weights(groups: Sequence["Normal"], nodes: Floats) -> Floats:
        weights = np.empty((len(groups), len(nodes)))
        _normal_weights(*moments(groups), nodes, weights)
        return weights

    def statistics(self, nodes: Floats) -> Floats:
        return np.array([nodes, nodes * nodes]).T

    @staticmethod
    def derivatives(groups: Sequence["Normal"]) -> Derivatives:
        means, covariances = moments(groups)
        size = means.shape[1]
        rows, columns = triangle(size)
        factors, precisions = np.linalg.cholesky(covariances), np.linalg.inv(covariances)
        slopes, central, centring = np.tile(np.eye(size + len(rows)), (3, len(groups), 1, 1))

        one_side = (rows[:, None] == columns) * factors[:, columns[:, None], rows]
        other_side = (columns[:, None] == columns) * factors[:, rows[:, None], rows]
        slopes[:, size:, size:] = one_side + other_side

        # The information of the mean and the covariance themselves.
        products = precisions[:, rows[:, None], rows] * precisions[:, columns[:, None], columns]
        products += precisions[:, rows[:, None], columns] * precisions[:, columns[:, None], rows]
        halves = np.where(rows == columns, 0.5, 1.0)
        central[:, :size, :size] = precisions
        central[:, size:, size:] = products * halves * halves[:, None]

        # From departures of the statistics to departures of the mean and the covariance.
        centring[:, size:, :size] -= np.eye(size)[rows] * means[:, columns, None]
        centring[:, size:, :size] -= np.eye(size)[columns] * means[:, rows, None]
        squares = covariances[:, rows, columns] + means[:, rows] * means[:, columns]
        pulled = slopes.mT @ central
        return Derivatives(pulled @ centring, np.hstack([means, squares]), pulled @ slopes, slopes)


@kernel
def _normal_weights(means: Floats, covariances: Floats, nodes: Floats, weights: Floats) -> None:
    for group in range(len(means)):
        variance = covariances[group, 0, 0]
        scale = np.log((nodes[1] - nodes[0]) / np.sqrt(2 * np.pi * variance))
        for node in range(len(nodes)):
            weights[group, node] = scale - (nodes[node] - means[group, 0]) ** 2 / (2 * variance)
