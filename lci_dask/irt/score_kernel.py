"""The E-step for a large booklet without guessing.

There the posterior depends on a pattern only through its slope-weighted score. Posteriors are
computed on a fine ladder of scores; a pattern finds its score in byte tables and is interpolated
between eight rungs, to about 1e-11.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lci_dask.irt.curves import Curves
from lci_dask.jit import exp, inline, kernel, lowest_one
from lci_dask.responses.arrays import Bytes, Floats, Integers, Words, items_of
from lci_dask.responses.patterns import Patterns

_STENCIL = 8
# The rungs' spacing times the grid's width: posteriors change with score times ability.
_RUNG = 1.5
_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float64)


@dataclass(frozen=True)
class Ladder:
    booklet: Patterns
    items: Integers  # those of the booklet
    places: Floats  # (bytes, 256) what each byte of a pattern adds to its place on the ladder
    posteriors: Floats  # (rungs, nodes)
    log_marginals: Floats  # (rungs,) without the intercepts of the right answers

    @classmethod
    def of(cls, booklet: Patterns, curves: Curves) -> Self:
        items = items_of(booklet.answered[0])
        spacing = _RUNG / (curves.nodes[-1] - curves.nodes[0])
        steps = np.zeros(8 * (items[-1] // 8 + 1))
        steps[items] = curves.model.slopes[items, 0] / spacing
        # One spare rung at each end absorbs rounding.
        lowest = np.floor(steps[steps < 0].sum()) - 1
        n_rungs = int(steps[steps > 0].sum() - lowest) + _STENCIL + 1
        places = steps.reshape(-1, 8) @ _BYTE_BITS.T
        places[0] -= lowest
        scores = spacing * (np.arange(n_rungs) + lowest - (_STENCIL // 2 - 1))
        base = curves.log_prior[booklet.group[0]] + curves.log_wrong[items].sum(axis=0)
        posteriors, log_marginals = np.empty((n_rungs, len(base))), np.empty(n_rungs)
        _tilt(base, curves.nodes, scores, posteriors, log_marginals)
        return cls(booklet, items, places, posteriors, log_marginals)

    def spread(self, on_rungs: Floats) -> tuple[Floats, Floats]:
        """The weight on each rung; and for each item, over its right answers, the weighted sums
        of the function `on_rungs` and of 1, (items, 2)."""
        weights, by_byte = np.zeros(len(on_rungs)), np.zeros((len(self.places), 256, 2))
        _spread(self._bytes(), self.booklet.weight, self.places, on_rungs, weights, by_byte)
        return weights, (_BYTE_BITS.T @ by_byte).reshape(-1, 2)[self.items]

    def spread_by_item(self) -> Floats:
        """(items, rungs): the weight on each rung of those who had the item right."""
        weights = np.zeros((self.items[-1] + 1, len(self.posteriors)))
        booklet = self.booklet
        _spread_by_item(self._bytes(), booklet.correct, booklet.weight, self.places, weights)
        return weights[self.items]

    def interpolate(self, on_rungs: Floats) -> Floats:
        """A function of the score, for each pattern."""
        values = np.empty(len(self.booklet))
        _interpolate(self._bytes(), self.places, on_rungs, values)
        return values

    def _bytes(self) -> Bytes:
        return self.booklet.correct.view(np.uint8)


@kernel
def _tilt(
    base: Floats, nodes: Floats, scores: Floats, posteriors: Floats, log_marginals: Floats
) -> None:
    for rung in range(len(scores)):
        score, top, total = scores[rung], -np.inf, 0.0
        # Any value near the top serves to scale the terms.
        for node in range(0, len(nodes), 2):
            top = max(top, base[node] + score * nodes[node])
        for node in range(len(nodes)):
            term = exp(base[node] + score * nodes[node] - top)
            posteriors[rung, node] = term
            total += term
        scale = 1 / total
        for node in range(len(nodes)):
            posteriors[rung, node] *= scale
        log_marginals[rung] = top + np.log(total)


@inline
def _stencil(correct: Bytes, row: int, places: Floats) -> tuple[np.uint64, tuple[float, ...]]:
    """A pattern's first rung, and the Lagrange weights of eight rungs from there."""
    place = 0.0
    for byte in range(len(places)):
        place += places[byte, correct[row, byte]]
    rung = int(place)
    t = place - rung
    # Rungs at equal distances from the middle pair up in products.
    inner = t * (t - 1)
    near, far, outer = inner - 2, inner - 6, inner - 12
    centre, edge = inner * near, far * outer
    a, b = centre * far * (1 / 5040), centre * outer * (1 / 720)
    c, d = inner * edge * (1 / 240), near * edge * (1 / 144)
    return np.uint64(rung), (
        a * (4 - t),
        b * (t - 3),
        c * (2 - t),
        d * (t - 1),
        -d * t,
        c * (t + 1),
        -b * (t + 2),
        a * (t + 3),
    )


@kernel
def _spread(
    correct: Bytes,
    weight: Floats,
    places: Floats,
    on_rungs: Floats,
    weights: Floats,
    by_byte: Floats,
) -> None:
    for row in range(len(weight)):
        rung, shares = _stencil(correct, row, places)
        value, own = 0.0, weight[row]
        for step in range(_STENCIL):
            value += shares[step] * on_rungs[rung + np.uint64(step)]
            weights[rung + np.uint64(step)] += own * shares[step]
        for byte in range(len(places)):
            by_byte[byte, correct[row, byte], 0] += own * value
            by_byte[byte, correct[row, byte], 1] += own


@kernel
def _spread_by_item(
    correct: Bytes, words: Words, weight: Floats, places: Floats, weights: Floats
) -> None:
    for row in range(len(weight)):
        rung, shares = _stencil(correct, row, places)
        own = weight[row]
        for word in range(words.shape[1]):
            left = words[row, word]
            while left:
                item = np.uint64(64 * word + lowest_one(left))
                left &= left - np.uint64(1)
                for step in range(_STENCIL):
                    weights[item, rung + np.uint64(step)] += own * shares[step]


@kernel
def _interpolate(correct: Bytes, places: Floats, on_rungs: Floats, values: Floats) -> None:
    for row in range(len(values)):
        rung, shares = _stencil(correct, row, places)
        value = 0.0
        for step in range(_STENCIL):
            value += shares[step] * on_rungs[rung + np.uint64(step)]
        values[row] = value
