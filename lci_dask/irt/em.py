"""The one EM loop: Lange's (1995) quasi-Newton acceleration of the EM gradient algorithm.

A plain EM step divides the gradient by the complete-data information. Subtracting the missing
information makes it a Newton step. That part is learnt from the steps taken, and computed afresh
when a fit is slow. Damping leads back to ever shorter EM steps, so the objective cannot fall.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from lci_dask.responses.arrays import Floats

MAX_PASSES = 500
# The squared distance to the maximum, in standard errors, at which a fit has converged.
TOLERANCE = 1e-14
_ROUNDING = 1e-12
_PASSES_BETWEEN_REFRESHES = 16
_LEAST_DAMPING = 1e-3


@dataclass(frozen=True)
class Point:
    """An E-step's view of the objective."""

    parameters: Floats
    log_likelihood: float
    objective: float  # that, plus any log prior
    gradient: Floats
    information: Floats  # (parameters, parameters) of the complete data


class Problem(Protocol):
    @property
    def bounds(self) -> tuple[Floats, Floats]: ...

    def evaluate(self, parameters: Floats) -> Point:
        """One pass over the responses."""

    def missing_information(self, parameters: Floats) -> Floats: ...


@dataclass(frozen=True)
class Ascent:
    point: Point
    trace: list[float]  # the objective at the start and after each accepted step
    passes: int
    converged: bool
    missing: Floats  # the missing information as learnt


def maximise(
    problem: Problem,
    start: Floats,
    max_passes: int = MAX_PASSES,
    missing: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> Ascent:
    """Climb from `start`, with a first guess at the `missing` information if there is one."""
    point = problem.evaluate(start)
    missing = np.zeros_like(point.information) if missing is None else missing
    trace, damping, passes = [point.objective], 0.0, 1
    while True:
        step, damping = _step(point, missing, damping, problem.bounds)
        converged = bool(step @ point.gradient * (1 + damping) < tolerance)
        if converged or passes >= max_passes:
            return Ascent(point, trace, passes, converged, missing)
        trial = problem.evaluate(np.clip(point.parameters + step, *problem.bounds))
        passes += 1
        missing = _learn(missing, point, trial)
        if trial.objective >= point.objective - _ROUNDING * abs(point.objective):
            point, damping = trial, damping / 4 if damping > _LEAST_DAMPING / 1000 else 0.0
            trace.append(point.objective)
        else:
            damping = max(4 * damping, 30 * _LEAST_DAMPING)
        if passes % _PASSES_BETWEEN_REFRESHES == 0:
            missing = problem.missing_information(point.parameters)


def _learn(missing: Floats, before: Point, after: Point) -> Floats:
    """The symmetric rank-one update that explains the change in the gradient."""
    step = after.parameters - before.parameters
    complete = (before.information @ step + after.information @ step) / 2
    surprise = complete + after.gradient - before.gradient - missing @ step
    overlap = surprise @ step
    if overlap**2 <= 1e-6 * (surprise @ surprise) * (step @ step):
        return missing
    return missing + np.outer(surprise, surprise / overlap)


def _step(
    point: Point, missing: Floats, damping: float, bounds: tuple[Floats, Floats]
) -> tuple[Floats, float]:
    """An ascent step within the bounds, and the damping that it took."""
    reach = 1 + np.abs(point.parameters) / 2
    least = np.maximum(bounds[0] - point.parameters, -reach)
    most = np.minimum(bounds[1] - point.parameters, reach)
    while damping < 1e12:
        curvature = (1 + damping) * point.information - missing
        # The ridge stands in for information that an item without a say has lost entirely.
        curvature.flat[:: len(curvature) + 1] += 1e-9 * (1 + damping)
        step = _boxed_newton(curvature, point.gradient, least, most)
        if step is not None:
            return step, damping
        damping = max(4 * damping, _LEAST_DAMPING)
    raise FloatingPointError("the likelihood's derivatives are not finite")


def _boxed_newton(
    curvature: Floats, gradient: Floats, least: Floats, most: Floats
) -> Floats | None:
    """Newton's step, with parameters that would leave the box held on its faces."""
    step = np.zeros(len(gradient))
    free = ~(((least == 0) & (gradient <= 0)) | ((most == 0) & (gradient >= 0)))
    while free.any():
        inner = curvature if free.all() else curvature[free][:, free]
        _, solved, failed = dposv(inner, (gradient - curvature @ np.where(free, 0, step))[free])
        if failed:
            return None
        step[free] = solved
        excess = np.maximum(step - most, least - step)
        if excess.max() <= 0:
            break
        # Holding the worst offenders often brings the others back inside.
        overshoot = np.where(excess > 0, excess / np.maximum(np.abs(step), 1e-300), 0)
        held = overshoot >= 0.9 * overshoot.max()
        step[held] = np.clip(step, least, most)[held]
        free &= ~held
    gain = step @ gradient - step @ curvature @ step / 2
    return step if gain > 0 or not step.any() else None
