"""The size of each arc that the model has, and the evidence for it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from lci_dask.dependence.network.absent_arcs import ScoreTests
from lci_dask.dependence.network.base import Base
from lci_dask.irt.calibration import Fit
from lci_dask.irt.families import ABSENT, Arc
from lci_dask.irt.general_kernel import Counts
from lci_dask.irt.uncertainty import inverse_information
from lci_dask.responses.arrays import Floats

# With a standard error below this many logits, Wald's test is as good as the likelihood ratio's.
_AMPLE = 0.15
# So many times the critical value leaves no doubt.
_DECISIVE = 3.0
# Beyond this the variance reflects the size of the shift, not the lack of examinees.
_MOST_CORRECTED = 2.0
# Gives the shifts' standard errors to about 1%.
_SLACK = 0.3
# Their usual magnification, and what a mean guessing of 1 would add. These only save a pass.
_USUAL_MAGNIFICATION, _BY_GUESSING = 10.0, 150.0


@dataclass(frozen=True)
class ArcTest:
    shift: float
    variance: float  # with the design effect
    cmi: float
    statistic: float  # chi-square, over the design effect


def arc_information(fit: Fit, counts: Counts) -> dict[Arc, float]:
    """Eq. 10 given the child's other parents, in bits, among those who answered both."""
    curves, families, found = fit.curves(), fit.layout.families, {}
    for family in families:
        answered = counts.answered[curves.n_items :][family.variants]
        right = curves.right[curves.n_items :][family.variants]
        within = (answered * _entropy(right)).sum(axis=1)
        powers = 3 ** np.arange(family.states.shape[1])
        for at, arc in enumerate(families.arcs[family.arcs]):
            seen = family.states[:, at] != ABSENT
            others = (family.states @ powers - family.states[:, at] * powers[at])[seen]
            order = np.argsort(others, kind="stable")
            starts = np.unique(others[order], return_index=True)[1]
            pooled, pooled_right = (
                np.add.reduceat(n[seen][order], starts) for n in (answered, answered * right)
            )
            between = (pooled * _entropy(pooled_right / np.maximum(pooled, 1e-300))).sum()
            found[arc] = max(float((between - within[seen].sum()) / pooled.sum()), 0.0)
    return found


def _entropy(chance: Floats) -> Floats:
    return np.asarray((entr(chance) + entr((1 - chance).clip(0))) / np.log(2))


def arc_tests(base: Base, fit: Fit, scores: ScoreTests, critical: float) -> dict[Arc, ArcTest]:
    """Wald's test where it can be trusted, and otherwise a likelihood ratio from a refit."""
    layout, point = fit.layout, fit.ascent.point
    if not layout.families:
        return {}
    variances = np.full(len(layout.free), np.nan)
    shifts = np.isin(np.arange(len(variances)), layout.shifts[:, 0])
    usual = _USUAL_MAGNIFICATION + _BY_GUESSING * fit.model.guessing.mean()
    inverse, known = inverse_information(fit, _SLACK, usual, shifts)
    variances[layout.free & ~fit.on_bound] = np.where(known, inverse.diagonal(), np.nan)
    vector, sizes, tests = layout.vector(fit.model), arc_information(fit, scores.counts), {}
    for arc, (place, _) in zip(layout.families.arcs, layout.shifts, strict=True):
        shift, variance, effect = vector[place], variances[place], scores.design_effect[arc]
        statistic = shift**2 / variance
        if not (variance < _AMPLE**2 or statistic > _DECISIVE * critical * effect):
            refit = base.without_effect(fit, arc)
            statistic = max(2 * (point.objective - refit.ascent.point.objective), 0.0)
            # Williams's correction: in sparse tables the ratio runs above its chi-square.
            statistic /= 1 + np.fmin(variance * effect, _MOST_CORRECTED) / 6
        tests[arc] = ArcTest(shift, variance * effect, sizes[arc], statistic / effect)
    return tests
