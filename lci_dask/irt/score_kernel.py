"""The E-step for a large booklet without guessing.

There the posterior depends on a pattern only through its slope-weighted score. Posteriors are
computed on a fine ladder of scores; a pattern finds its score in byte tables and is interpolated
between eight rungs, to about 1e-11.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.jit import exp, inline, kernel, lowest_one
from lci_dask.lanes import LANES, load, splat, store, total
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words, items_of
from lci_dask.responses.patterns import Patterns

_STENCIL = LANES
# Row k holds the coefficients of t ** k in the Lagrange weights of the rungs at -3 to 4.
_LAGRANGE = np.linalg.inv(np.vander(np.arange(-3.0, 5.0), increasing=True))
# The rungs' spacing times the grid's width: posteriors change with score times ability.
_RUNG = 1.5
# Over more, the tails that `exp` clips could grow until they count.
_RUNGS_BY_RATIO = 16
_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float64)


@dataclass(frozen=True)
class Ladder:
    booklet: Patterns
    items: Integers  # those of the booklet
    used: Integers  # the bytes of a pattern that hold them
    bits: Integers  # (items,) their places within those bytes
    places: Floats  # (patterns,) where each stands on the ladder, in rungs
    posteriors: Floats  # (rungs, nodes)
    log_marginals: Floats  # (rungs,) without the intercepts of the right answers

    @classmethod
    def of(cls, booklet: Patterns, curves: Curves) -> Self:
        items, used, bits = _contents(booklet.answered[0].tobytes())
        spacing = _RUNG / (curves.nodes[-1] - curves.nodes[0])
        steps = np.zeros(8 * len(used))
        steps[bits] = curves.model.slopes.take(items) / spacing
        # One spare rung at each end absorbs rounding.
        falling, whole = np.minimum(steps, 0).sum(), steps.sum()
        lowest = math.floor(falling) - 1.0
        n_rungs = int(whole - falling - lowest) + _STENCIL + 1
        places = np.empty(len(booklet))
        by_byte = steps.reshape(-1, 8) @ _BYTE_BITS.T
        _place(booklet.correct.view(np.uint8), used, by_byte, -lowest, places)
        scores = spacing * (np.arange(n_rungs) + (lowest - (_STENCIL // 2 - 1)))
        base = curves.log_prior[booklet.group[0]] + curves.log_wrong.take(items, axis=0).sum(axis=0)
        posteriors, log_marginals = np.empty((n_rungs, len(base))), np.empty(n_rungs)
        _tilt(base, curves.nodes, scores, np.exp(spacing * curves.nodes), posteriors, log_marginals)
        return cls(booklet, items, used, bits, places, posteriors, log_marginals)

    def spread(self, on_rungs: Floats) -> tuple[Floats, Floats]:
        """The weight on each rung; and for each item, over its right answers, the weighted sums
        of the function `on_rungs` and of 1, (items, 2)."""
        booklet = self.booklet
        weights, values = np.zeros(len(on_rungs)), np.empty(len(booklet))
        _spread(self.places, booklet.weight, on_rungs, weights, values)
        by_byte = np.zeros((len(self.used), 256, 2))
        _sum_by_byte(booklet.correct.view(np.uint8), self.used, values, booklet.weight, by_byte)
        return weights, (_BYTE_BITS.T @ by_byte).reshape(-1, 2)[self.bits]

    def spread_by_item(self) -> Floats:
        """(items, rungs): the weight on each rung of those who had the item right."""
        weights = np.zeros((self.items[-1] + 1, len(self.posteriors)))
        _spread_by_item(self.booklet.correct, self.booklet.weight, self.places, weights)
        return weights[self.items]

    def interpolate(self, on_rungs: Floats) -> Floats:
        """A function of the score, for each pattern."""
        values = np.empty(len(self.booklet))
        _spread(self.places, self.booklet.weight, on_rungs, np.zeros(len(on_rungs)), values)
        return values


@lru_cache(maxsize=1024)
def _contents(mask: bytes) -> tuple[Integers, Integers, Integers]:
    """A ladder's `items`, `used` and `bits`, which every pass asks for again."""
    items, used = (
        items_of(np.frombuffer(mask, np.uint64)),
        np.frombuffer(mask, np.uint8).nonzero()[0],
    )
    return items, used, 8 * np.searchsorted(used, items >> 3) + (items & 7)


@kernel
def _tilt(
    base: Floats,
    nodes: Floats,
    scores: Floats,
    ratios: Floats,
    posteriors: Floats,
    log_marginals: Floats,
) -> None:
    """Each rung's posterior is the last one's times `ratios`, and now and then computed afresh."""
    level = 0.0
    for rung in range(len(scores)):
        score, mass = scores[rung], 0.0
        if rung % _RUNGS_BY_RATIO:
            for node in range(len(nodes)):
                term = posteriors[rung - 1, node] * ratios[node]
                posteriors[rung, node] = term
                mass += term
        else:
            level = -np.inf
            for node in range(len(nodes)):
                level = max(level, base[node] + score * nodes[node])
            for node in range(len(nodes)):
                term = exp(base[node] + score * nodes[node] - level)
                posteriors[rung, node] = term
                mass += term
        scale = 1 / mass
        for node in range(len(nodes)):
            posteriors[rung, node] *= scale
        level += np.log(mass)
        log_marginals[rung] = level


@kernel
def _place(correct: Bytes, used: Integers, by_byte: Floats, origin: float, places: Floats) -> None:
    for row in range(len(places)):
        places[row] = origin
    for at in range(len(used)):
        byte = np.uint64(used[at])
        for row in range(len(places)):
            places[row] += by_byte[at, correct[row, byte]]


@inline
def _stencil(place: float) -> tuple[int, Any]:
    """A pattern's first rung, and the weights of eight rungs from there."""
    rung = int(place)
    t = splat(place - rung)
    square = t * t
    low = _pair(0, t) + square * _pair(2, t)
    return rung, low + square * square * (_pair(4, t) + square * _pair(6, t))


@inline
def _pair(power: int, t: Any) -> Any:
    return load(_LAGRANGE, power * _STENCIL) + t * load(_LAGRANGE, (power + 1) * _STENCIL)


@kernel
def _spread(
    places: Floats, weight: Floats, on_rungs: Floats, weights: Floats, values: Floats
) -> None:
    for row in range(len(places)):
        rung, shares = _stencil(places[row])
        values[row] = total(shares * load(on_rungs, rung))
        store(weights, rung, load(weights, rung) + shares * splat(weight[row]))


@kernel
def _sum_by_byte(
    correct: Bytes, used: Integers, values: Floats, weight: Floats, by_byte: Floats
) -> None:
    for row in range(len(weight)):
        own, value = weight[row], weight[row] * values[row]
        for at in range(len(used)):
            code = correct[row, np.uint64(used[at])]
            by_byte[at, code, 0] += value
            by_byte[at, code, 1] += own


@kernel
def _spread_by_item(words: Words, weight: Floats, places: Floats, weights: Floats) -> None:
    for row in range(len(weight)):
        rung, shares = _stencil(places[row])
        shares = shares * splat(weight[row])
        for word in range(words.shape[1]):
            left = words[row, word]
            while left:
                place = (64 * word + lowest_one(left)) * weights.shape[1] + rung
                store(weights, place, load(weights, place) + shares)
                left &= left - np.uint64(1)
