import numpy as np
import pandas as pd
import pytest
from oracles import (
    NODES,
    bank,
    exam,
    hessian,
    in_memory,
    log_marginals,
    posteriors,
    subjects,
    table,
)
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal, norm

import lci_dask
from lci_dask.irt.grid import Grid
from lci_dask.irt.latent import hanson_step
from lci_dask.irt.model import Model
from lci_dask.irt.quadrature import Exposure
from lci_dask.responses.census import take_census


def assert_maximises(result, deviance):
    """The deviance takes the table's parameters in its order."""
    found = result.latent.estimate.to_numpy()
    best = minimize(
        deviance, found + 0.03, method="Nelder-Mead" if len(found) < 3 else "BFGS", tol=1e-5
    )
    np.testing.assert_allclose(found, best.x, atol=1e-3)
    assert result.summary["log_likelihood"] == pytest.approx(-best.fun, abs=5e-3)
    errors = np.sqrt(np.linalg.inv(hessian(deviance, best.x)).diagonal())
    np.testing.assert_allclose(result.latent.se, errors, rtol=2e-3)
    trace = np.array(result.summary["trace"])
    assert result.summary["converged"]
    assert (np.diff(trace) >= 1e-11 * trace[1:]).all()


def test_a_plain_step_is_hansons():
    x, slopes, intercepts = exam(900, 10, theta=np.linspace(-1, 2, 900))
    matrix, model = in_memory(x), Model.two_parameter(slopes, intercepts)
    grid = Grid.of(model, Exposure.of(take_census(matrix)))
    moved = hanson_step(matrix, model, grid, np.array([True])).abilities[0]
    pooled = posteriors(x, slopes, intercepts).mean(axis=0)
    expected = pooled @ NODES, pooled @ NODES**2 - (pooled @ NODES) ** 2
    np.testing.assert_allclose([moved.mean[0], moved.covariance[0, 0]], expected, atol=1e-6)


@pytest.mark.parametrize(("guessing", "missing"), [(0, 0), (0.2, 0.1)])
def test_one_dimension(guessing, missing):
    theta = np.random.default_rng(1).normal(0.7, 1.3, 1500)
    x, slopes, intercepts = exam(1500, 14, 1, missing, guessing, theta)
    result = lci_dask.latent(x, bank(slopes, intercepts, guessing), abilities=True, chunk_rows=1100)
    assert_maximises(result, lambda at: -log_marginals(x, slopes, intercepts, guessing, *at).sum())
    posterior = posteriors(x, slopes, intercepts, guessing, *result.latent.estimate)
    means = posterior @ NODES
    np.testing.assert_allclose(result.abilities.theta, means, atol=1e-4)
    np.testing.assert_allclose(
        result.abilities.theta_se**2, posterior @ NODES**2 - means**2, atol=1e-3
    )


@pytest.mark.parametrize(
    ("per_subject", "guessing", "crossed"), [(5, 0, 2), (8, 0.2, 14), (100, 0, 0)]
)
def test_two_dimensions_against_a_fine_shared_grid(per_subject, guessing, crossed):
    x, items = subjects(300, 2, per_subject, 2, guessing, crossed, correlation=0.5)
    x[:40, ::2] = np.nan
    line = np.linspace(-6.5, 6.5, 91 if per_subject > 50 else 41)
    nodes = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    logits = items.filter(like="slope").to_numpy() @ nodes.T + items.intercept.to_numpy()[:, None]
    chances = guessing + (1 - guessing) * expit(logits)
    logs = (x == 1) @ np.log(chances) + (x == 0) @ np.log1p(-chances)
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))

    def log_prior(at):
        prior = multivariate_normal(at[:2], at[[[2, 3], [3, 4]]]).logpdf(nodes)
        return prior - logsumexp(prior)

    result = lci_dask.latent(x, items, abilities=True)
    assert_maximises(
        result, lambda at: -(np.log(likelihoods @ np.exp(log_prior(at))) + logs.max(axis=1)).sum()
    )
    joint = likelihoods * np.exp(log_prior(result.latent.estimate.to_numpy()))
    means = joint @ nodes / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.abilities[["theta_d0", "theta_d1"]], means, atol=2e-3)


@pytest.mark.parametrize(
    ("size", "per_subject", "guessing", "finer"),
    [(3, 6, 0, 21), (3, 150, 0, 17), (4, 45, 0.2, 11), (5, 30, 0, 8)],
)
def test_the_default_rule_against_a_much_finer_one(size, per_subject, guessing, finer):
    x, items = subjects(400, size, per_subject, 3, guessing)
    default, fine = (lci_dask.latent(x, items, nodes=nodes) for nodes in (None, finer))
    assert fine.summary["nodes"] > 6 * default.summary["nodes"]
    np.testing.assert_allclose(default.latent.estimate, fine.latent.estimate, atol=1e-3)
    # Five points a side leave about 3e-5 for each dimension in an examinee's log-likelihood.
    assert default.summary["log_likelihood"] / 400 == pytest.approx(
        fine.summary["log_likelihood"] / 400, abs=2e-4
    )


def test_groups_are_estimated_apart_in_any_chunking():
    x, items = subjects(900, 3, 8, seed=4)
    frame = table(x, school=np.where(np.arange(900) % 3, "s10", "s9"))
    together = lci_dask.latent(frame, items, group="school", chunk_rows=250).latent
    assert together.group.unique().tolist() == ["s9", "s10"]
    alone = lci_dask.latent(frame[frame.school == "s10"], items, exclude="school").latent
    np.testing.assert_allclose(
        together[9:][["estimate", "se"]], alone[["estimate", "se"]], atol=1e-4
    )
    pd.testing.assert_frame_equal(
        together, lci_dask.latent(frame, items, group="school").latent, atol=1e-6
    )


def test_a_histogram_finds_two_peaks():
    generator = np.random.default_rng(5)
    theta = generator.normal(np.where(generator.random(20_000) < 0.4, -1.2, 0.8), 0.45)
    x, slopes, intercepts = exam(20_000, 40, 5, theta=theta)
    items = bank(slopes, intercepts)
    result, normal = (lci_dask.latent(x, items, distribution=d) for d in ("histogram", "normal"))
    nodes, weights = result.density.theta.to_numpy(), result.density.weight.to_numpy()
    truth = 0.4 * norm.pdf(nodes, -1.2, 0.45) + 0.6 * norm.pdf(nodes, 0.8, 0.45)
    assert weights.sum() == pytest.approx(1)
    assert np.abs(weights - truth / truth.sum()).sum() / 2 < 0.03
    assert result.summary["converged"]
    assert result.summary["log_likelihood"] > normal.summary["log_likelihood"] + 500
    np.testing.assert_allclose(result.latent.estimate, [theta.mean(), theta.var()], atol=0.02)
    assert result.latent.se[0] == pytest.approx(normal.latent.se[0], rel=0.05)


def test_a_fixed_standard_prior():
    x, slopes, intercepts = exam(5, 9, theta=np.full(5, 2.0))
    result = lci_dask.latent(x, bank(slopes, intercepts), distribution="standard", abilities=True)
    assert result.latent.estimate.tolist() == [0, 1]
    np.testing.assert_allclose(
        result.abilities.theta, posteriors(x, slopes, intercepts) @ NODES, atol=1e-5
    )


def test_groups_that_cannot_be_estimated_are_null_with_a_reason():
    x, slopes, intercepts = exam(400, 10)
    x[5:35] = 1
    frame = table(x, form=["few"] * 5 + ["perfect"] * 30 + ["usual"] * 365)
    result = lci_dask.latent(frame, bank(slopes, intercepts), group="form")
    latent = result.latent.set_index("group")
    assert latent.estimate.notna().tolist() == [False] * 4 + [True] * 2
    assert latent.note["few"].str.contains("too small").all()
    assert latent.note["perfect"].notna().all()
    assert any("'few' is too small" in note for note in result.notes)
    with pytest.raises(lci_dask.InputError, match=r"'few'.*too small"):
        lci_dask.latent(frame[:5], bank(slopes, intercepts), group="form")


def test_a_subject_that_a_group_did_not_sit():
    x, items = subjects(600, 2, 10)
    x[:300, 1::2] = np.nan
    latent = lci_dask.latent(table(x, g=np.arange(600) // 300), items, group="g").latent
    assert latent.estimate.notna().tolist() == [True, False, True, False, False] + [True] * 5
    assert latent.note[latent.estimate.isna()].str.contains("do not identify").all()
