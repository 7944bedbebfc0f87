"""The "stretch" matrix, which turns a plain EM step into Newton's.

It undoes the share of information that is missing, and is learnt from the steps taken. It is
computed afresh when a fit is slow; near the top, where that is cheap; and on the way there from a
sample, if there is one.
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
from scipy.linalg.blas import dger

from lci_dask.irt.band import Root
from lci_dask.irt.dense import cholesky, inverse_from
from lci_dask.irt.problem import Point, Problem
from lci_dask.irt.step import Footing, Step
from lci_dask.responses.arrays import Floats

_SAFE_OVERLAP = 0.02
_MOST_STRETCH = 1e12
_PASSES_BETWEEN_REFRESHES = 120
# A guessed stretch waits this many passes at most, while the gain is large.
_PLAIN_STEPS, _LARGE_GAIN = 3, 30.0
# A sample steers until the later of these passes; after a guessed stretch, from the earlier.
_PATIENCE, _MOST_SAMPLED_STEPS = 12, 30
_LEAST_SAMPLED_SHARE = 0.5
# A direction is never taken to be flatter than this share of what was thought.
_LEAST_CURVATURE = 0.03


class _Last(Enum):
    """What steered the last step."""

    LEARNT = auto()
    SAMPLED = auto()
    PLAIN = auto()


class Steering:
    """Starts from a `guess`, or else plain. The stretch is computed exactly at pass `exact_at`."""

    def __init__(self, problem: Problem, guess: Floats | None, exact_at: int | None) -> None:
        self.stretch = np.eye(len(problem.bounds[0])) if guess is None else guess.copy()
        self._problem, self._exact_passes, self._last = problem, {exact_at}, _Last.LEARNT
        self._plain_passes = 0 if guess is None else _PLAIN_STEPS
        # A sample gives the curvature of a model that fits, so a guess is tried first.
        self._sampled_passes = range(1 + _PATIENCE * (guess is not None), _MOST_SAMPLED_STEPS)

    def step(self, footing: Footing, passes: int, tolerance: float, *, moved: bool) -> Step:
        """`moved` is False if the last step was not taken, so that the footing is the same."""
        if moved and passes in self._sampled_passes:
            self._sample(footing)
        if passes in self._exact_passes or passes % _PASSES_BETWEEN_REFRESHES == 0:
            missing = self._problem.missing_information(footing.point.parameters)
            self._restart(next(_stretches(footing.root, missing), None))
        # A guess would magnify a large gradient into a long way along the wrong ridge.
        if passes <= self._plain_passes and footing.gradient @ footing.gradient > _LARGE_GAIN:
            self._last = _Last.PLAIN
            return footing.step(np.eye(len(self.stretch)))
        step = footing.step(self.stretch)
        if step.gain > -tolerance and self.stretch.trace() < _MOST_STRETCH:
            return step
        # Along a flat direction it has grown until rounding spoils it.
        self._restart(None)
        return footing.step(self.stretch)

    def near_top(self, passes: int) -> None:
        self._sampled_passes = range(0)
        if self._problem.cheap_information:
            self._exact_passes.add(passes + 1)

    def learn(
        self, footing: Footing, step: Step, share: float, trial: Point, *, moved: bool
    ) -> None:
        """From the `trial` point, a `share` of the step from the footing."""
        # A sampled step that overshot is only shortened: it would teach the ridge's bend.
        if self._last is _Last.SAMPLED and not moved:
            return
        if self._last is not _Last.PLAIN:
            change = footing.root.solve(footing.point.gradient - trial.gradient)
            self.stretch = _learn(self.stretch, share * step.scaled, change, share * step.pull)
        self._last = _Last.LEARNT

    def _restart(self, stretch: Floats | None) -> None:
        self.stretch = np.eye(len(self.stretch)) if stretch is None else stretch
        self._last = _Last.LEARNT

    def _sample(self, footing: Footing) -> None:
        """Only if its step keeps within reach: it may miss the few who tell of some parameter."""
        point = footing.point
        if (sampled := self._problem.sampled_information(point.parameters)) is None:
            return
        for stretch in _stretches(footing.root, point.information.dense() - sampled):
            if footing.step(stretch).share >= _LEAST_SAMPLED_SHARE:
                self.stretch, self._last = stretch, _Last.SAMPLED
                return


def _stretches(root: Root, missing: Floats) -> Iterator[Floats]:
    """Ever more damped. Far from the maximum the observed information may not be positive."""
    # In these coordinates the observed information is the identity plus this.
    loss = -root.solve(root.solve(missing).T)
    for damping in (1e-5, 1e-3, 1e-2, 1e-1, 1.0) if len(missing) else ():
        clearly_positive = cholesky(loss, 1 + damping / 2) is not None
        if clearly_positive and (factor := cholesky(loss, 1 + damping)) is not None:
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
