"""The network's likelihood, derivatives and effect sizes against the equations."""

import numpy as np
import pytest
from oracles import in_memory, responses
from scipy.special import entr, expit

from lci_dask.dependence.core import Exam
from lci_dask.dependence.network.absent_arcs import score_tests
from lci_dask.dependence.network.base import Base
from lci_dask.dependence.network.present_arcs import arc_information

ARCS = {(0, 2): 1.0, (1, 2): -1.0, (2, 4): 1.0}


@pytest.fixture(scope="module")
def fitted():
    x = responses(6000, 16, seed=1, missing=0.05)
    x[:1500, 2], x[1500:3000, 4] = x[:1500, 0], x[1500:3000, 2]
    exam = Exam.of(in_memory(x))
    base = Base(*exam.fitted, exam.screening.linked_sets)
    fit = base.first_fit(ARCS)
    return x, base, fit, score_tests(fit, exam.census, exam.design)


def chances(x, model):
    """(rows, items, nodes) by eq. 7."""
    shift = np.zeros_like(x)
    for term in model.parent_terms:
        answers = x[:, term.parents]
        shift[:, term.child] = (answers == 1) @ term.shifts + np.isnan(answers) @ term.if_missing
    logits = model.logits(model.abilities[0].nodes[:, None]) + shift[:, :, None]
    return model.guessing[:, None] + (1 - model.guessing[:, None]) * expit(logits)


def joint(x, model):
    right = chances(x, model)
    factors = np.where(np.isnan(x)[:, :, None], 1, np.where(x[:, :, None] == 1, right, 1 - right))
    return factors.prod(axis=1) * model.abilities[0].weights


def test_the_likelihood_is_equation_7(fitted):
    x, _, fit, _ = fitted
    assert fit.log_likelihood == pytest.approx(
        np.log(joint(x, fit.model).sum(axis=1)).sum(), abs=1e-6
    )


def test_gradient_and_information_are_the_derivatives(fitted):
    likelihood, at = fitted[2].likelihood, fitted[2].ascent.point.parameters
    observed = likelihood.evaluate(at).information.dense() - likelihood.missing_information(
        at, 1e-3
    )
    direction = np.random.default_rng(0).normal(0, 1e-6, len(at))
    ahead, behind = likelihood.evaluate(at + direction), likelihood.evaluate(at - direction)
    # The spline's directions are too rough for the expansion to be exact.
    items = slice(0, fitted[2].layout.groups[0, 0])
    np.testing.assert_allclose(
        ((behind.gradient - ahead.gradient) / 2)[items], (observed @ direction)[items], atol=2e-6
    )
    away = likelihood.evaluate(at + 0.01)
    rise = (
        likelihood.evaluate(at + 0.01 + direction).objective
        - likelihood.evaluate(at + 0.01 - direction).objective
    )
    assert rise / 2 == pytest.approx(away.gradient @ direction, rel=1e-4)


def test_cmi_is_equation_10(fitted):
    x, _, fit, scores = fitted
    both = x[~np.isnan(x[:, 2] + x[:, 4])]
    posterior = joint(both, fit.model)
    posterior /= posterior.sum(axis=1, keepdims=True)
    right, weight = chances(both, fit.model)[:, 4], posterior.sum(axis=0)
    pooled = (posterior * right).sum(axis=0) / weight
    nats = (
        weight @ (entr(pooled) + entr(1 - pooled))
        - (posterior * (entr(right) + entr(1 - right))).sum()
    )
    assert arc_information(fit, scores.counts)[2, 4] == pytest.approx(nats / len(both) / np.log(2))


def test_one_step_foretells_the_refit(fitted):
    _, base, fit, scores = fitted
    independent = np.nan_to_num(scores.statistic)[5:, 5:]
    arc = tuple(5 + int(at) for at in np.unravel_index(independent.argmax(), independent.shape))
    refit = base.refit(fit, [*ARCS, arc])
    ratio = 2 * (
        refit.ascent.point.objective - base.without_effect(refit, arc).ascent.point.objective
    )
    shift = refit.layout.families.shifts(refit.model)[refit.layout.families.arcs.index(arc), 0]
    bits = arc_information(
        refit, score_tests(refit, base.census, Exam.of(base.matrix).design).counts
    )[arc]
    assert scores.statistic[arc] == pytest.approx(ratio, rel=0.15)
    assert scores.shift[arc] == pytest.approx(shift, rel=0.15)
    assert scores.bits[arc] * scores.shift[arc] ** 2 == pytest.approx(bits, rel=0.25)
