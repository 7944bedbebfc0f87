"""Item models, known parameters, groups, weights, counts and sampling units in `analyze`."""

import numpy as np
import pandas as pd
import pytest
from oracles import bank, exam, hessian, log_marginals, naive_lci, naive_pairs, responses, table
from scipy.optimize import minimize
from scipy.special import expit, logit

import lci_dask

STATS = "lci,q3,g2"


def assert_same(one, other, atol=1e-7):
    for name in one.tables:
        pd.testing.assert_frame_equal(one.tables[name], other.tables[name], rtol=0, atol=atol)


def test_the_3pl_maximises_the_penalised_likelihood():
    x = responses(2500, 5, seed=1, guessing=0.2)
    patterns, counts = np.unique(x, axis=0, return_counts=True)

    def deviance(at):
        fitted = log_marginals(patterns, at[:5], at[5:10], expit(at[10:]))
        return ((at[10:] + 1.5) ** 2).sum() / 2 - counts @ fitted

    result = lci_dask.analyze(x, model="3pl", stats="q3,g2")
    items = result.items
    found = np.r_[items.slope, items.intercept, logit(items.guessing)]
    np.testing.assert_allclose(found, minimize(deviance, found + 0.1, jac="3-point").x, atol=1e-3)
    errors = np.sqrt(np.linalg.inv(hessian(deviance, found)).diagonal())
    on_logit = items.guessing_se / (items.guessing * (1 - items.guessing))
    np.testing.assert_allclose(
        np.r_[items.slope_se, items.intercept_se, on_logit], errors, rtol=5e-3
    )
    expected = naive_pairs(x, found[:5], found[5:10], items.guessing.to_numpy())
    np.testing.assert_allclose(result.pairs[["q3", "g2", "x2"]], expected, atol=1e-4)
    trace = np.array(result.summary["trace"])
    assert (np.diff(trace) >= 1e-11 * trace[1:]).all()


@pytest.fixture(scope="module")
def survey():
    generator = np.random.default_rng(2)
    school = np.arange(2400) % 80
    theta = generator.normal(0.8 * (school % 2), 1 - 0.3 * (school % 2))
    x = responses(2400, 7, 2, missing=0.05, theta=theta)
    return table(x, g=school % 2, w=generator.lognormal(0, 0.5, 2400), school=school)


def test_statistics_use_each_groups_distribution_and_the_weights(survey):
    result = lci_dask.analyze(
        survey, items="X*", group="g", weight="w", stats=STATS, chunk_rows=900
    )
    x, group = survey.filter(like="X").to_numpy(), survey.g.to_numpy()
    means, variances = result.latent.estimate.to_numpy().reshape(2, 2).T
    slopes, intercepts = result.items.slope.to_numpy(), result.items.intercept.to_numpy()
    expected = naive_pairs(
        x, slopes, intercepts, 0, means[group], variances[group], survey.w.to_numpy()
    )
    np.testing.assert_allclose(result.pairs[["q3", "g2", "x2"]], expected, atol=1e-5)
    assert result.pairs.lci[0] == pytest.approx(naive_lci(x, 0, 1, group)[0], abs=1e-10)
    assert result.items.n[0] == survey.X1.count()
    assert (means[0], variances[0]) == (0, 1)
    assert abs(means[1] - 0.8) < 3 * result.latent.se[2]


@pytest.mark.parametrize(
    "design", [{}, {"weight": "w"}, {"weight": "w", "psu": "school", "group": "g"}]
)
def test_counts_equal_expanded_rows(survey, design):
    counted = survey.assign(k=np.arange(len(survey)) % 4)
    expanded = counted.loc[counted.index.repeat(counted.k)]
    options = {"items": "X*", "stats": STATS, **design}
    assert_same(
        lci_dask.analyze(counted, count="k", **options), lci_dask.analyze(expanded, **options)
    )


@pytest.mark.parametrize("design", [{"model": "3pl"}, {"psu": "school", "group": "g"}])
def test_neither_the_weights_scale_nor_chunking_matters(survey, design, cluster):
    options = {"items": "X*", "weight": "w", "stats": STATS, "abilities": True, **design}
    expected = lci_dask.analyze(survey, **options)
    assert_same(lci_dask.analyze(survey.assign(w=survey.w * 1e5), **options), expected)
    spread = lci_dask.analyze(
        survey, chunk_rows=500, scheduler=cluster.scheduler_address, **options
    )
    assert_same(spread, expected, atol=1e-6)


def test_copies_within_a_unit_add_no_information(survey):
    """Each examinee four times over, as one unit, must give the errors of the examinees alone."""
    alone = survey.assign(school=np.arange(len(survey)))
    once, repeated = (
        lci_dask.analyze(frame, items="X*", weight="w", psu="school", stats="g2")
        for frame in (alone, pd.concat([alone] * 4))
    )
    unclustered = lci_dask.analyze(alone, items="X*", weight="w", stats="g2")
    for other in (repeated, unclustered):
        np.testing.assert_allclose(other.items.slope_se, once.items.slope_se, rtol=1e-6)
        np.testing.assert_allclose(other.pairs.g2_p, once.pairs.g2_p, atol=5e-4)
    np.testing.assert_allclose(repeated.pairs.g2, 4 * once.pairs.g2)


def test_intervals_cover_under_weights_and_schools():
    """Schools share a third of the variance, which would halve naive intervals' worth."""
    generator, school, hits = np.random.default_rng(3), np.arange(1000) // 10, []
    for _ in range(300):
        theta = 0.3 + generator.normal(0, 0.6, 100)[school] + generator.normal(0, 0.8, 1000)
        x, slopes, intercepts = exam(1000, 12, seed=generator.integers(2**32), theta=theta)
        frame = table(x, school=school, w=generator.lognormal(0, 0.4, 1000))
        latent = lci_dask.latent(
            frame, bank(slopes, intercepts), items="X*", psu="school", weight="w"
        ).latent
        hits.append(np.abs(latent.estimate - [0.3, 1]) < 1.96 * latent.se)
    # Three Monte Carlo errors around 95%; tests/benchmarks/intervals.py measures it closely.
    assert 0.92 < np.mean(hits) < 0.98


def test_one_sampling_unit_gives_no_errors(survey):
    result = lci_dask.analyze(survey.assign(school=1), items="X*", psu="school", stats="g2")
    assert result.items.slope_se.isna().all()
    assert result.pairs.g2_p.isna().all()
    assert result.items.note.str.contains("one sampling unit").all()


def test_a_small_group_does_not_set_the_scale(survey):
    frame = survey.assign(
        g=np.where(np.arange(len(survey)) < 4, "a", survey.g.map({0: "b", 1: "c"}))
    )
    latent = lci_dask.analyze(frame, items="X*", group="g", stats="q3").latent
    assert (
        latent.note[:4].tolist()
        == ["the group is too small to estimate"] * 2 + ["fixed, to set the scale"] * 2
    )


@pytest.mark.parametrize("design", [{}, {"weight": "w"}])
def test_known_parameters_name_the_items_that_drifted(design):
    theta = np.random.default_rng(4).normal(0.5, 1.2, 30_000)
    x, slopes, intercepts = exam(30_000, 20, 4, guessing=0.15, theta=theta)
    intercepts[3] += 0.6
    slopes[11] *= 0.5
    frame = table(x, w=1 + np.arange(30_000) % 3)
    result = lci_dask.analyze(
        frame, items="X*", parameters=bank(slopes, intercepts, 0.15), stats="g2", **design
    )
    assert result.items["item"][result.items.drifted].tolist() == ["X4", "X12"]
    assert any("'X4', 'X12' drifted" in note for note in result.notes)
    np.testing.assert_array_equal(result.items.slope, slopes)
    np.testing.assert_allclose(result.latent.estimate, [0.5, 1.44], atol=0.12)


def test_abilities_are_written_by_the_workers_in_input_order(survey, tmp_path, cluster):
    frame = survey.filter(like="X").assign(who=[f"{row:05}" for row in range(len(survey))][::-1])
    frame.iloc[7, :7] = np.nan
    frame.to_csv(tmp_path / "exam.csv", index=False)
    options = {"id": "who", "abilities": True, "stats": "q3"}
    expected = lci_dask.analyze(frame, **options).abilities
    assert (expected.note.notna() == expected.theta.isna()).all()
    assert expected.note.dropna().to_dict() == {7: "no answers"}
    for chunk_rows in (200, 700):
        # The second run redoes the first, whose parts must not linger.
        (tmp_path / "run/pairs.csv").unlink(missing_ok=True)
        result = lci_dask.analyze(
            tmp_path / "exam.csv",
            out=tmp_path / "run",
            chunk_rows=chunk_rows,
            scheduler=cluster.scheduler_address,
            **options,
        )
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "run/abilities.parquet"), expected)
        pd.testing.assert_frame_equal(result.abilities, expected)


@pytest.mark.parametrize("shift", [3, 800])
def test_one_drifted_item_does_not_implicate_the_rest(shift):
    x, slopes, intercepts = exam(3000, 20, seed=4)
    intercepts[0] += shift
    items = lci_dask.analyze(x, parameters=bank(slopes, intercepts), stats="q3").items
    assert items["item"][items.drifted].tolist() == ["X1"]
