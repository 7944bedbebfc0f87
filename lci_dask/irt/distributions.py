"""Ability distributions, as exponential families.

The E-step sums each group's sufficient statistics (Hanson's eq. 5). A distribution turns those
sums into the gradient and the complete-data information of its parameters.
"""

from dataclasses import dataclass
from functools import cache
from typing import Protocol, Self

import numpy as np

from lci_dask.responses.arrays import Floats, Integers


class Distribution(Protocol):
    @property
    def mean(self) -> Floats: ...

    @property
    def covariance(self) -> Floats: ...

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        """(size, dimensions) abilities."""

    def parameters(self) -> Floats:
        """What the EM moves, (statistics,)."""

    def with_parameters(self, parameters: Floats) -> "Distribution | None":
        """None if they describe no distribution."""

    def log_weights(self, nodes: Floats) -> Floats:
        """The log probability of each of the equally spaced nodes of one dimension."""

    def statistics(self, nodes: Floats) -> Floats:
        """(nodes, statistics): Hanson's t(theta)."""

    def score_map(self) -> tuple[Floats, Floats]:
        """(M, m): one examinee's complete-data score is M (t(theta) - m)."""

    def information(self) -> Floats:
        """One examinee's complete-data information."""


@cache
def triangle(n_dimensions: int) -> tuple[Integers, Integers]:
    """The order in which a covariance matrix's distinct entries are listed."""
    rows, columns = np.triu_indices(n_dimensions)
    return rows, columns


@dataclass(frozen=True)
class Normal:
    """Its parameters are the means of theta and of its products.

    In those terms a scoring step is exactly Hanson's M-step.
    """

    mean: Floats  # (dimensions,)
    covariance: Floats  # (dimensions, dimensions)

    @classmethod
    def standard(cls, n_dimensions: int = 1) -> Self:
        return cls(np.zeros(n_dimensions), np.eye(n_dimensions))

    def draw(self, generator: np.random.Generator, size: int) -> Floats:
        return generator.multivariate_normal(self.mean, self.covariance, size, method="cholesky")

    def parameters(self) -> Floats:
        products = self.covariance + np.outer(self.mean, self.mean)
        return np.concatenate([self.mean, products[triangle(len(self.mean))]])

    def with_parameters(self, parameters: Floats) -> "Normal | None":
        size = len(self.mean)
        mean, products = parameters[:size], np.empty((size, size))
        products[triangle(size)] = products.T[triangle(size)] = parameters[size:]
        covariance = products - np.outer(mean, mean)
        return Normal(mean, covariance) if np.linalg.eigvalsh(covariance)[0] > 0 else None

    def log_weights(self, nodes: Floats) -> Floats:
        variance = self.covariance[0, 0]
        scale = np.log((nodes[1] - nodes[0]) / np.sqrt(2 * np.pi * variance))
        weights: Floats = scale - (nodes - self.mean[0]) ** 2 / (2 * variance)
        return weights

    def statistics(self, nodes: Floats) -> Floats:
        return np.array([nodes, nodes * nodes]).T

    def score_map(self) -> tuple[Floats, Floats]:
        return self.information(), self.parameters()

    def information(self) -> Floats:
        size = len(self.mean)
        if size == 1:
            mean, variance = self.mean[0], self.covariance[0, 0]
            return np.asarray(
                np.array([[variance + 2 * mean**2, -mean], [-mean, 0.5]]) / variance**2
            )
        rows, columns = triangle(size)
        precision = np.linalg.inv(self.covariance)
        products = (
            precision[np.ix_(rows, rows)] * precision[np.ix_(columns, columns)]
            + precision[np.ix_(rows, columns)] * precision[np.ix_(columns, rows)]
        )
        halves = np.where(rows == columns, 0.5, 1.0)
        central = np.zeros((size + len(rows), size + len(rows)))
        central[:size, :size], central[size:, size:] = (
            precision,
            products * np.outer(halves, halves),
        )
        jacobian = self.jacobian()
        return jacobian.T @ central @ jacobian

    def jacobian(self) -> Floats:
        """The derivative of (mean, covariance's triangle) by the parameters."""
        size = len(self.mean)
        rows, columns = triangle(size)
        jacobian, unit = np.eye(size + len(rows)), np.eye(size)
        jacobian[size:, :size] = -(
            unit[rows] * self.mean[columns, None] + unit[columns] * self.mean[rows, None]
        )
        return jacobian
