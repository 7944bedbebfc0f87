import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import exam, hessian, in_memory, log_marginals, responses
from scipy.optimize import minimize

import lci_dask
from lci_dask.dependence.core import Exam, examine
from lci_dask.irt import anchoring
from lci_dask.irt.uncertainty import uncertainty
from lci_dask.responses.units import Design


@pytest.mark.parametrize("missing", [0, 0.2])
def test_equals_direct_maximisation(missing):
    x, slopes, intercepts = exam(700, 5, seed=6, missing=missing)
    patterns, counts = np.unique(np.nan_to_num(x, nan=2), axis=0, return_counts=True)

    def deviance(terms):
        return -counts @ log_marginals(patterns, terms[:5], terms[5:])

    best = minimize(deviance, np.r_[slopes, intercepts], jac="3-point", tol=1e-6)
    result = lci_dask.analyze(x, stats="q3")
    items = result.items
    np.testing.assert_allclose(np.r_[items.slope, items.intercept], best.x, atol=1e-4)
    assert result.summary["log_likelihood"] == pytest.approx(-best.fun, abs=1e-4)
    errors = np.sqrt(np.linalg.inv(hessian(deviance, best.x)).diagonal())
    np.testing.assert_allclose(np.r_[items.slope_se, items.intercept_se], errors, rtol=2e-3)

    def on_papers_scale(terms):
        return deviance(np.r_[1.7 * terms[:5], -1.7 * terms[:5] * terms[5:]])

    errors = np.sqrt(np.linalg.inv(hessian(on_papers_scale, np.r_[items.a, items.b])).diagonal())
    np.testing.assert_allclose(np.r_[items.a_se, items.b_se], errors, rtol=2e-3)


def test_a_long_test_gets_a_finer_grid():
    x = responses(1500, 300, seed=7)
    result = lci_dask.analyze(x, stats="q3", scaling=1)
    exact = log_marginals(x, result.items.a.to_numpy(), result.items.intercept.to_numpy()).sum()
    assert result.summary["nodes"] > 100
    assert result.summary["log_likelihood"] == pytest.approx(exact, abs=1e-3)


@given(st.integers(0, 10_000), st.integers(3, 12), st.sampled_from([30, 200, 2000]))
def test_the_likelihood_never_falls_and_the_fit_ends(seed, n_items, n_rows):
    x = responses(n_rows, n_items + 2, seed, missing=0.1)
    x[: n_rows * 9 // 10, 1] = x[: n_rows * 9 // 10, 0]
    fit = examine(Exam.of(in_memory(x)), ["g2"]).fit
    trace = np.array(fit.ascent.trace)
    assert (np.diff(trace) >= 1e-11 * trace[1:]).all()
    assert fit.converged
    assert np.abs(fit.model.slopes).max() <= 17


@pytest.mark.parametrize("item_model", ["rasch", "2pl", "3pl"])
def test_a_scale_that_floats_ends_where_an_anchored_one_does(item_model, monkeypatch):
    groups = [{"name": f"g{at:02}", "mean": at / 10 - 1, "sd": 0.8 + at / 50} for at in range(20)]
    model = {"items": [{"count": 12}], "groups": groups}
    frame = lci_dask.simulate(model, examinees=4000).responses.reset_index()
    options = {"group": "group", "stats": "g2", "model": item_model}
    afloat = lci_dask.analyze(frame, **options)
    monkeypatch.setattr(anchoring, "_FIRM_SHARE", 0)
    anchored = lci_dask.analyze(frame, **options)
    assert afloat.summary["passes"] < anchored.summary["passes"]
    for table, column in (("items", "intercept"), ("items", "slope"), ("latent", "estimate")):
        ours, theirs = (getattr(result, table)[column].to_numpy() for result in (afloat, anchored))
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_floating_scale_comes_to_rest_in_a_huge_exam():
    groups = [{"name": f"g{at:02}", "mean": at / 10 - 1} for at in range(20)]
    model = {"items": [{"count": 12}], "groups": groups}
    frame = lci_dask.simulate(model, examinees=4000).responses.reset_index().assign(n=10_000)
    summary = lci_dask.analyze(frame, group="group", count="n", stats="g2").summary
    assert summary["converged"]
    assert summary["passes"] < 60


GROUPS = [{"name": f"g{at}", "mean": at / 40} for at in range(40)]
LINKED = [{"items": ["X1..X25"], "aim": -1}, {"items": ["X23..X47"], "aim": 1}]


@pytest.mark.parametrize(
    ("model", "item_model"),
    [
        ({"items": [{"count": 30}], "groups": GROUPS, "missing": 0.01}, "2pl"),
        ({"items": [{"count": 47}], "booklets": LINKED}, "2pl"),
        ({"items": [{"count": 12, "guessing": 0.2}]}, "3pl"),
    ],
    ids=["many groups", "weakly linked groups", "guessing"],
)
def test_standard_errors_hold_where_most_information_is_missing(model, item_model):
    frame = lci_dask.simulate(model, examinees=8000, seed=3).responses
    group = pd.factorize(frame.index.get_level_values(0))[0].astype(np.int32) * (len(model) > 1)
    matrix = in_memory(frame.to_numpy(float, na_value=np.nan), group=group)
    fit = Exam.of(matrix, group.max() + 1).fit(item_model)
    top, gradient = fit.ascent.point.parameters, lambda at: fit.likelihood.evaluate(at).gradient
    bends = [
        (gradient(top - step) - gradient(top + step)) / 2e-4 for step in 1e-4 * np.eye(len(top))
    ]
    found = uncertainty(fit, Design()).covariance.diagonal()[fit.layout.free]
    np.testing.assert_allclose(found**0.5, np.linalg.inv(bends).diagonal() ** 0.5, rtol=3e-3)
