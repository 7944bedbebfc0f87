"""The E-step for a large booklet without guessing.

There the posterior depends on a pattern only through its slope-weighted score. Posteriors are
computed on a fine ladder of scores; a pattern finds its score in byte tables and is interpolated
between eight rungs, to about 1e-11.
"""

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


@dataclass(frozen=True)
class Ladder:
    booklet: Patterns
    items: Integers  # those of the booklet
    places: Floats  # (patterns,) where each stands on the ladder, in rungs
    posteriors: Floats  # (rungs, nodes)
    log_marginals: Floats  # (rungs,) without the intercepts of the right answers

    @classmethod
    def of(cls, booklet: Patterns, curves: Curves) -> Self:
        items, nodes = _items(booklet.answered[0].tobytes()), curves.nodes
        spacing = _RUNG / (nodes[-1] - nodes[0])
        steps, places = curves.model.slopes.take(items) / spacing, np.empty(len(booklet))
        bits = booklet.correct.view(np.uint8)
        origin, n_rungs = _place(bits, items, steps, np.empty(256), places)
        # The two rows after the posteriors are room to work in.
        rows, log_marginals = np.empty((n_rungs + 2, len(nodes))), np.empty(n_rungs)
        prior = curves.log_prior[booklet.group[0]]
        _tilt(prior, curves.log_wrong, items, nodes, spacing, origin, rows, log_marginals)
        return cls(booklet, items, places, rows[:n_rungs], log_marginals)

    def spread(self, on_rungs: Floats) -> tuple[Floats, Floats]:
        """The weight on each rung; and a function of the score, for each pattern."""
        weights, values = np.zeros(len(on_rungs)), np.empty(len(self.places))
        _spread(self.places, self.booklet.weight, on_rungs, weights, values)
        return weights, values

    def sum_over_right(self, values: Floats, totals: Floats) -> None:
        """Add to (all items, 2) the weighted sums of `values` and of 1, over right answers."""
        bits, weight = self.booklet.correct.view(np.uint8), self.booklet.weight
        _sum_over_right(bits, self.items, values, weight, np.empty((256, 2)), totals)

    def spread_by_item(self) -> Floats:
        """(items, rungs): the weight on each rung of those who had the item right."""
        weights = np.zeros((self.items[-1] + 1, len(self.posteriors)))
        _spread_by_item(self.booklet.correct, self.booklet.weight, self.places, weights)
        return weights[self.items]


@lru_cache(maxsize=1024)
def _items(mask: bytes) -> Integers:
    """Every pass asks for them again."""
    return items_of(np.frombuffer(mask, np.uint64))


@kernel
def _place(
    correct: Bytes, items: Integers, steps: Floats, by_code: Floats, places: Floats
) -> tuple[float, int]:
    """Returns the rung at which the score is 0, and the number of rungs."""
    falling = rising = 0.0
    for step in steps:
        falling, rising = falling + min(step, 0.0), rising + max(step, 0.0)
    # One spare rung at each end absorbs rounding.
    origin = 1 - np.floor(falling)
    for row in range(len(places)):
        places[row] = origin
    at = 0
    while at < len(items):
        byte, by_code[0] = items[at] >> 3, 0.0
        for bit in range(8):
            present = at < len(items) and items[at] == 8 * byte + bit
            step, at = steps[at] if present else 0.0, at + present
            for code in range(1 << bit):
                by_code[np.uint64(code + (1 << bit))] = by_code[code] + step
        for row in range(len(places)):
            places[row] += by_code[correct[row, np.uint64(byte)]]
    return origin + (_STENCIL // 2 - 1), int(rising + origin) + _STENCIL + 1


@kernel
def _tilt(
    log_prior: Floats,
    log_wrong: Floats,
    items: Integers,
    nodes: Floats,
    spacing: float,
    origin: float,
    rows: Floats,
    log_marginals: Floats,
) -> None:
    """Each rung's posterior is the last one's times a ratio, and now and then computed afresh."""
    base, ratios, level = len(rows) - 2, len(rows) - 1, 0.0
    for node in range(len(nodes)):
        rows[base, node], rows[ratios, node] = log_prior[node], np.exp(spacing * nodes[node])
    for item in items:
        for node in range(len(nodes)):
            rows[base, node] += log_wrong[item, node]
    for rung in range(len(log_marginals)):
        score, mass = spacing * (rung - origin), 0.0
        if rung % _RUNGS_BY_RATIO:
            for node in range(len(nodes)):
                term = rows[rung - 1, node] * rows[ratios, node]
                rows[rung, node] = term
                mass += term
        else:
            level = -np.inf
            for node in range(len(nodes)):
                level = max(level, rows[base, node] + score * nodes[node])
            for node in range(len(nodes)):
                term = exp(rows[base, node] + score * nodes[node] - level)
                rows[rung, node] = term
                mass += term
        scale = 1 / mass
        for node in range(len(nodes)):
            rows[rung, node] *= scale
        level += np.log(mass)
        log_marginals[rung] = level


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
def _sum_over_right(
    correct: Bytes, items: Integers, values: Floats, weight: Floats, by_code: Floats, totals: Floats
) -> None:
    """Patterns are summed by their code in one byte, and the codes are then halved bit by bit."""
    byte = -1
    for item in items:
        if item >> 3 == byte:
            continue
        byte = item >> 3
        for code in range(256):
            by_code[code, 0] = by_code[code, 1] = 0.0
        for row in range(len(weight)):
            code = correct[row, np.uint64(byte)]
            by_code[code, 0] += weight[row] * values[row]
            by_code[code, 1] += weight[row]
        for bit in range(7, -1, -1):
            for side in range(2):
                right = 0.0
                for code in range(1 << bit):
                    upper = by_code[np.uint64(code + (1 << bit)), side]
                    by_code[code, side] += upper
                    right += upper
                if 8 * byte + bit < len(totals):
                    totals[8 * byte + bit, side] += right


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
