"""How finely a one-dimensional model must be integrated.

Nodes are equally spaced. For a posterior of standard deviation s and a spacing h the relative
error is about 2 exp(-2 (pi s / h)^2), so long tests and steep items get more nodes.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from lci_dask.irt.distributions import moments
from lci_dask.irt.model import Model
from lci_dask.irt.products import SLAB
from lci_dask.responses.arrays import Floats
from lci_dask.responses.census import Census
from lci_dask.responses.patterns import LARGE_BOOKLET

_HALF_WIDTH = 6.0
_LEAST_NODES, _MOST_NODES = 64, 1024
_MOST_SPACING = 1.2  # in standard deviations of the narrowest posterior
_SHORT_TEST = 12


@dataclass(frozen=True)
class Exposure:
    """How much of the test an examinee sees."""

    shares: Floats  # (items,) the share of examinees who answered each
    longest: int  # the most items that anyone answered
    complete: bool  # everyone answers every item
    in_booklets: bool  # many examinees of a group tend to answer the same items

    @classmethod
    def of(cls, census: Census) -> Self:
        answers, n_groups = census.n.diagonal(), len(census.group_n)
        everyone, longest = census.group_n.sum(), int(census.lengths.nonzero()[0][-1])
        complete = bool(answers.min() == everyone)
        # The items of a block have the same number of answers; scattered gaps make them differ.
        blocks = len(np.unique(answers))
        large = 3 * blocks <= len(answers) and everyone >= LARGE_BOOKLET * blocks * n_groups
        return cls(
            answers / everyone, longest, complete, (complete and n_groups == 1) or bool(large)
        )


def _item_information(model: Model, theta: Floats) -> Floats:
    """(items, points)."""
    logistic = expit(model.logits(theta[:, None]))
    information: Floats = model.slopes**2 * logistic * (1 - logistic)
    if not model.guessing.any():
        return information
    floor = model.guessing[:, None]
    pull = (1 - floor) * logistic / np.maximum(floor + (1 - floor) * logistic, 1e-300)
    # Among right answers the curvature can exceed the expected information, hence the root.
    return np.asarray(information * np.sqrt(pull))


def _moments(model: Model) -> tuple[Floats, Floats]:
    means, covariances = moments(model.abilities)
    return means[:, 0], np.sqrt(covariances[:, 0, 0])


def _needs(model: Model, exposure: Exposure, width: float) -> tuple[float, float, float]:
    """The lowest node, the highest, and the widest spacing that will do."""
    means, deviations = _moments(model)
    low, high = float((means - width * deviations).min()), float((means + width * deviations).max())
    information = _item_information(model, np.arange(math.floor(low), high, 0.125))
    if exposure.longest < model.n_items:
        information = np.sort(information, axis=0)[-exposure.longest :]
    precision = information.sum(axis=0).max() + deviations.min() ** -2
    # A steep item's curve has poles near the real line, which also limit the spacing.
    return (
        low,
        high,
        min(_MOST_SPACING / math.sqrt(precision), 2 / (np.abs(model.slopes).max() + 1e-9)),
    )


def grid_for(model: Model, exposure: Exposure, margin: float = 1.1) -> Floats:
    """Nodes that suffice for the model, and still will if it changes a little."""
    low, high, spacing = _needs(model, exposure, _HALF_WIDTH)
    low, high = math.floor(4 * low + 1e-6) / 4, math.ceil(4 * high - 1e-6) / 4
    return _spaced(low, high, spacing / margin)


def _spaced(low: float, high: float, spacing: float) -> Floats:
    n_nodes = SLAB * math.ceil(((high - low) / spacing + 1) / SLAB)
    return np.linspace(low, high, min(max(n_nodes, _LEAST_NODES), _MOST_NODES))


def finer_grid(nodes: Floats, model: Model, exposure: Exposure) -> Floats | None:
    """More nodes over the same range, if the model needs them."""
    finer = _spaced(nodes[0], nodes[-1], _needs(model, exposure, _HALF_WIDTH)[2])
    return finer if len(finer) > len(nodes) else None


def suffices(nodes: Floats, model: Model, exposure: Exposure) -> bool:
    low, high, spacing = _needs(model, exposure, _HALF_WIDTH - 0.5)
    fine = nodes[1] - nodes[0] <= spacing or len(nodes) == _MOST_NODES
    return bool(fine and nodes[0] <= low and high <= nodes[-1])


def orders_for(model: Model, exposure: Exposure, tolerance: float) -> int:
    """How many polynomials leave about `tolerance` of the missing information out."""
    means, deviations = _moments(model)
    typical = means.mean() + deviations.max() * np.linspace(-1.5, 1.5, 7)
    precision = exposure.shares @ _item_information(model, typical) + deviations.max() ** -2
    decay = float(np.mean(1 / precision) * (model.slopes**2).max()) / math.pi**2
    # Steep items on a short test need many, but a short test has few patterns.
    most = 6 if tolerance >= 0.1 else 48 if exposure.longest <= _SHORT_TEST else 16
    left = 6 * decay**2
    for orders in range(2, most):
        if left < tolerance:
            return orders
        shrinks = (orders + 2) * decay
        # That series is asymptotic. The curves' poles make later terms fall as exp(-root(order)).
        left *= shrinks if orders < 4 else min(shrinks, math.exp(-0.5 / math.sqrt(orders * decay)))
    return most
