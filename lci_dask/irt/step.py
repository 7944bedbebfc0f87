"""Newton's step within the bounds, in coordinates where the complete-data information is 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv

from lci_dask.irt.band import Root
from lci_dask.irt.problem import Point
from lci_dask.jit import kernel
from lci_dask.responses.arrays import Flags, Floats


@dataclass(frozen=True)
class Step:
    scaled: Floats
    pull: Floats  # the part of the scaled gradient that it answers
    move: Floats  # the same step in the parameters
    share: float  # of it that stays within reach
    gain: float  # the squared distance to the maximum, in standard errors


@dataclass(frozen=True)
class Footing:
    """A point, and the coordinates that its information sets."""

    point: Point
    root: Root
    gradient: Floats  # scaled
    bounds: tuple[Floats, Floats]

    @classmethod
    def of(cls, point: Point, bounds: tuple[Floats, Floats]) -> Self:
        root = point.information.root()
        return cls(point, root, root.solve(point.gradient), bounds)

    def step(self, stretch: Floats) -> Step:
        """Along the bounds that it would otherwise cross at once."""
        pull, held = self.gradient, np.zeros(len(stretch), np.bool_)
        while True:
            scaled = stretch @ pull
            move = self.root.solve(scaled, transposed=True)
            if share := _reach(self.point.parameters, *self.bounds, move, held):
                return Step(scaled, pull, move, share, float(scaled @ pull))
            normals = self.root.solve(1.0 * (np.arange(len(held))[:, None] == held.nonzero()[0]))
            stretched = normals.T @ stretch
            forces = dposv(stretched @ normals, stretched @ self.gradient)[1]
            pull = self.gradient - normals @ forces


@kernel
def _reach(parameters: Floats, least: Floats, most: Floats, move: Floats, held: Flags) -> float:
    """The share of the move that keeps each parameter within its bounds, and near where it is.

    It is 0 if more must be `held`, and those are marked.
    """
    excess, blocked = 1.0, False
    for at in range(len(move)):
        room = most[at] - parameters[at] if move[at] > 0 else parameters[at] - least[at]
        if held[at]:
            move[at] = 0.0
        elif room == 0:
            held[at] = blocked = True
        else:
            room = min(room * (1 + 1e-9), 1 + abs(parameters[at]) / 2)
            excess = max(excess, abs(move[at]) / room)
    return 0.0 if blocked else max(1 / excess, 1e-300)
