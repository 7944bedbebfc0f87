"""The one EM loop, with quasi-Newton acceleration.

A plain EM step divides the gradient by the complete-data information. The steering stretches it
towards Newton's step. A step that would lower the objective is not taken.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lci_dask.irt.problem import Point, Problem
from lci_dask.irt.steering import Steering
from lci_dask.irt.step import Footing
from lci_dask.responses.arrays import Floats

MAX_PASSES = 500
# The squared distance to the maximum, in standard errors, at which a fit has converged.
TOLERANCE = 1e-10
_NEAR = 1.0
_ROUNDING = 1e-12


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
    steering, (least, most) = Steering(problem, stretch, exact_at), problem.bounds
    footing = Footing.of(problem.evaluate(start), problem.bounds)
    trace, passes, radius = [footing.point.objective], 1, np.inf
    near, moved = False, True
    while True:
        point, step = footing.point, steering.step(footing, passes, tolerance, moved=moved)
        converged, arriving = step.gain < tolerance, step.gain < _NEAR and not near
        if converged or passes >= max_passes or (arriving and outgrown(point.parameters)):
            return Ascent(point, trace, passes, converged, steering.stretch)
        if arriving:
            near = True
            steering.near_top(passes)
        length = float(step.scaled @ step.scaled) ** 0.5
        share = min(step.share, radius / length)
        trial = problem.evaluate((point.parameters + share * step.move).clip(least, most))
        passes += 1
        moved = trial.objective >= point.objective - _ROUNDING * abs(point.objective)
        steering.learn(footing, step, share, trial, moved=moved)
        if moved:
            footing, radius = Footing.of(trial, problem.bounds), max(radius, 3 * share * length)
            trace.append(trial.objective)
        else:
            radius = share * length / 3
