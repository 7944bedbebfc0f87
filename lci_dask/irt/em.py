"""The one EM loop, with quasi-Newton acceleration.

A plain EM step divides the gradient by the complete-data information. In coordinates where that
information is the identity, Newton's step is the EM's times a "stretch" matrix, which undoes the
share of information that is missing. The stretch is learnt from the steps taken. It is computed
afresh when a fit is slow; near the top, where that is cheap; and on the way there from a sample,
if there is one. A step that would lower the objective is not taken.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dposv

from lci_dask.irt.band import Information, Root
from lci_dask.irt.dense import cholesky, inverse_from
from lci_dask.responses.arrays import Floats

MAX_PASSES = 500
# The squared distance to the maximum, in standard errors, at which a fit has converged.
TOLERANCE = 1e-10
_SAFE_OVERLAP = 0.02
_MOST_STRETCH = 1e12
_NEAR = 1.0
_ROUNDING = 1e-12
_PASSES_BETWEEN_REFRESHES = 120
# A guessed stretch waits this many passes at most, while the gain is large.
_PLAIN_STEPS, _LARGE_GAIN = 3, 30.0
# A sample steers until the later of these passes; after a guessed stretch, from the earlier.
_PATIENCE, _MOST_SAMPLED_STEPS = 12, 30
_LEAST_SAMPLED_SHARE = 0.5
# A direction is never taken to be flatter than this share of what was thought.
_LEAST_CURVATURE = 0.03


@dataclass(frozen=True)
class Point:
    """An E-step's view of the objective."""

    parameters: Floats
    log_likelihood: float
    objective: float  # that, plus any log prior
    gradient: Floats
    information: Information  # of the complete data


class Problem(Protocol):
    @property
    def bounds(self) -> tuple[Floats, Floats]: ...

    @property
    def cheap_information(self) -> bool:
        """Whether the missing information costs only a few passes."""

    def evaluate(self, parameters: Floats) -> Point:
        """One pass over the responses."""

    def missing_information(self, parameters: Floats) -> Floats: ...

    def sampled_information(self, parameters: Floats) -> Floats | None:
        """A rough and cheap figure for the observed information, if there is one."""


@dataclass(frozen=True)
class Ascent:
    point: Point
    trace: list[float]  # the objective at the start and after each accepted step
    passes: int
    converged: bool
    stretch: Floats  # as learnt: a good start for a similar fit


def maximise(
    problem: Problem,
    start: Floats,
    max_passes: int = MAX_PASSES,
    stretch: Floats | None = None,
    tolerance: float = TOLERANCE,
    exact_at: int | None = None,
    outgrown: Callable[[Floats], bool] = lambda _: False,
) -> Ascent:
    """Climb from `start`, with a `stretch` that is guessed or plain until pass `exact_at`.

    Once near the top, stop early if the parameters have `outgrown` the problem's accuracy.
    """
    point = problem.evaluate(start)
    root, trace, passes, radius = point.information.root(), [point.objective], 1, np.inf
    guessed, near, moved, exact = stretch is not None, False, True, False
    stretch = np.eye(len(start)) if stretch is None else stretch.copy()
    # A sample gives the curvature of a model that fits, so a learnt stretch is tried first.
    sampled_steps = range(_PATIENCE * guessed + 1, _MOST_SAMPLED_STEPS)
    offered = None
    while True:
        gradient = root.solve(point.gradient)
        if passes in sampled_steps and moved and not near:
            offered = next(_sampled_stretches(problem, point, root, gradient), None)
            stretch = stretch if offered is None else offered
        if exact or passes == exact_at or passes % _PASSES_BETWEEN_REFRESHES == 0:
            missing = problem.missing_information(point.parameters)
            stretch = next(_stretches(root, missing), np.eye(len(start)))
        # A guess would magnify a large gradient into a long way along the wrong ridge.
        plain = guessed and passes <= _PLAIN_STEPS and gradient @ gradient > _LARGE_GAIN
        used = np.eye(len(start)) if plain else stretch
        step, pull, move, share = _step(point, root, used, gradient, problem.bounds)
        gain = float(step @ pull)
        if not (gain > -tolerance and stretch.trace() < _MOST_STRETCH):
            # Along a flat direction it has grown until rounding spoils it.
            stretch = np.eye(len(start))
            step, pull, move, share = _step(point, root, stretch, gradient, problem.bounds)
            gain = float(step @ pull)
        converged, arriving = gain < tolerance, gain < _NEAR and not near
        near, exact = near or arriving, arriving and problem.cheap_information
        if converged or passes >= max_passes or (arriving and outgrown(point.parameters)):
            return Ascent(point, trace, passes, converged, stretch)
        length = float(np.sqrt(step @ step))
        share = min(share, radius / length)
        trial = problem.evaluate(np.clip(point.parameters + share * move, *problem.bounds))
        passes += 1
        change = root.solve(point.gradient - trial.gradient)
        moved = trial.objective >= point.objective - _ROUNDING * abs(point.objective)
        if moved:
            point, root, radius = trial, trial.information.root(), max(radius, 3 * share * length)
            trace.append(point.objective)
            offered = None
        else:
            radius = share * length / 3
        # A sampled step that overshot is only shortened: it would teach the ridge's bend.
        if not plain and (moved or stretch is not offered):
            stretch = _learn(stretch, share * step, change, share * pull)


def _sampled_stretches(
    problem: Problem, point: Point, root: Root, gradient: Floats
) -> Iterator[Floats]:
    """Those that keep within reach. A sample may miss the few who tell of some parameter."""
    if (sampled := problem.sampled_information(point.parameters)) is not None:
        for stretch in _stretches(root, point.information.dense() - sampled):
            if _step(point, root, stretch, gradient, problem.bounds)[3] >= _LEAST_SAMPLED_SHARE:
                yield stretch


def _stretches(root: Root, missing: Floats) -> Iterator[Floats]:
    """Ever more damped. Far from the maximum the observed information may not be positive."""
    observed = -root.solve(root.solve(missing).T)
    for damping in (1e-5, 1e-3, 1e-2, 1e-1, 1.0) if len(missing) else ():
        clearly_positive = cholesky(observed, 1 + damping / 2) is not None
        if clearly_positive and (factor := cholesky(observed, 1 + damping)) is not None:
            yield inverse_from(factor)


def _learn(stretch: Floats, step: Floats, change: Floats, expected: Floats) -> Floats:
    """Make the stretch explain the gradient's `change` along a step, and keep it positive.

    It is overwritten.
    """
    least, curvature = _LEAST_CURVATURE * (step @ expected), step @ change
    if not least > 0:
        return stretch
    if curvature < least:
        change = change + (least - curvature) / (step @ expected) * expected
        curvature = least
    foreseen = stretch @ change
    surprise = step - foreseen
    overlap = surprise @ change
    # The symmetric rank-one update learns fastest, but is safe only when it lengthens steps.
    if overlap > _SAFE_OVERLAP * curvature:
        return _add_outer(stretch, surprise, surprise / overlap)
    other = (surprise - overlap / (2 * curvature) * step) / curvature
    return _add_outer(_add_outer(stretch, other, step), step, other)


def _add_outer(square: Floats, left: Floats, right: Floats) -> Floats:
    return np.asarray(dger(1.0, right, left, a=square.T, overwrite_a=True).T)


def _step(
    point: Point, root: Root, stretch: Floats, gradient: Floats, bounds: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Floats, float]:
    """Newton's step along the bounds that hold; the part of the gradient that it answers; the
    same step in the parameters; and the share of it that stays within reach."""
    least, most = bounds[0] - point.parameters, bounds[1] - point.parameters
    pull, step = gradient, stretch @ gradient
    move, held = root.solve(step, transposed=True), np.zeros(len(step), np.bool_)
    room = np.where(move > 0, most, -least)
    while not room.all() and (blocked := (room == 0) & ~held).any():
        held |= blocked
        normals = root.solve(np.eye(len(held))[:, held])
        stretched = normals.T @ stretch
        pull = gradient - normals @ dposv(stretched @ normals, stretched @ gradient)[1]
        step = stretch @ pull
        move = np.where(held, 0.0, root.solve(step, transposed=True))
        room = np.where(move > 0, most, -least)
    room = np.minimum(room * (1 + 1e-9), 1 + np.abs(point.parameters) / 2)
    share = 1 / max(1.0, (np.abs(move) / (room + 1e-300)).max(initial=0))
    return step, pull, move, share
