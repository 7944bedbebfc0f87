"""Small seeded versions of the studies in docs/verdict.md."""

import numpy as np
import pandas as pd
import pytest
from oracles import NODES, bank, exam, posteriors, responses, table

import lci_dask


def ordinary(count, **keys):
    return {"name": "exam", "items": [{"count": count}], **keys}


def ratios(model, examinees, replicates):
    study = lci_dask.study(
        [model], examinees=examinees, replicates=replicates, stats="network", workers=1
    )
    assert study.ratios.failed[0] == 0
    return study.ratios.iloc[0]


def analyse(model, examinees, seed=1, **options):
    frame = lci_dask.simulate(model, examinees=examinees, seed=seed).responses
    return lci_dask.analyze(frame.reset_index(drop=True), stats="network", **options)


def flagged(result):
    pairs = result.pairs[result.pairs.verdict.isin(["dependent"])]
    return set(zip(pairs.item_a, pairs.item_b, strict=True))


@pytest.mark.parametrize(
    ("case", "replicates", "found"), [("b", 12, 1), ("f", 3, 1), ("g", 2, 13 / 15)]
)
def test_the_papers_cases(case, replicates, found):
    row = ratios(case, 10_000, replicates)
    assert row.dependency >= found - 1e-9
    assert row.independency >= 0.995


def test_a_long_test():
    row = ratios(ordinary(100, pairs={"count": 5, "shift": 0.5}), 10_000, 1)
    assert row.dependency == 1
    assert row.independency >= 0.999


def test_small_independent_exams_are_seldom_flagged():
    # At a true 5%, eight or more of 60 has a chance of 1 in 100.
    assert ratios(ordinary(12), 500, 60).any_false < 8 / 60


HARD_GUESSING = {
    "count": 20,
    "slope": {"uniform": [1.5, 3.5]},
    "b": {"uniform": [0, 2]},
    "guessing": 0.2,
}
AIMED = [{"items": ["X1..X14"], "aim": -1}, {"items": ["X7..X20"], "aim": 1}]
MISFITS = {
    "guessing": {"name": "exam", "items": [HARD_GUESSING]},
    "skewed": ordinary(20, ability={"skewness": 1.5}),
    "two peaks": ordinary(20, ability={"peak_distance": 4}),
    "aimed booklets": ordinary(20, booklets=AIMED),
    "weights": ordinary(20, weights={"sd": 0.7, "aim": 0.3}),
    "schools": ordinary(20, schools={"size": 500, "icc": 0.3, "item_sd": 0.5}),
    "groups": ordinary(
        20, groups=[{"name": "low", "mean": -1}, {"name": "high", "mean": 1, "sd": 0.5}]
    ),
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_misfit_is_not_dependence(misfit):
    assert ratios(MISFITS[misfit], 40_000, 1).independency == 1


def test_drifted_bank_parameters_are_not_dependence():
    x, slopes, intercepts = exam(40_000, 15, seed=3)
    stale = bank(slopes * np.linspace(0.6, 1.4, 15), intercepts + 0.5 * np.cos(np.arange(15)))
    pairs = lci_dask.analyze(x, parameters=stale).pairs
    assert (pairs.g2 > 3.84).mean() > 0.9
    assert (pairs.verdict == "negligible").all()


def test_parents_of_one_child_and_a_chains_ends_are_not_flagged():
    links = [{"parents": ["X1", "X2"], "shifts": [2, -2]}, {"parents": ["X3"], "shifts": [3]}]
    result = analyse({"items": [{"count": 2}, *links, {"count": 8}]}, 20_000)
    assert flagged(result) == {("X1", "X3"), ("X2", "X3"), ("X3", "X4")}
    pairs = result.pairs.set_index(["item_a", "item_b"]).loc[
        [("X1", "X3"), ("X2", "X3"), ("X3", "X4")]
    ]
    assert (np.abs(pairs.log_odds - [2, -2, 3]) < 4 * pairs.log_odds_se + 0.2).all()
    assert result.tables["clusters"].query("suggest_removal")["item"].tolist() == ["X3"]


def test_a_passage_is_one_cluster_and_overstates_reliability():
    result = analyse(ordinary(25, passages=[{"items": ["X6..X15"], "sd": 1}]), 10_000, keep="X6")
    clusters, members = result.tables["clusters"], [f"X{number}" for number in range(6, 16)]
    assert (clusters["item"].tolist(), set(clusters.cluster)) == (members, {1})
    removed = set(clusters["item"][clusters.suggest_removal])
    assert "X6" not in removed
    assert all(removed & set(pair) for pair in flagged(result))
    assert result.summary["second_dimension"] == members
    assert result.summary["reliability_independent"] > result.summary["reliability_network"] + 0.01


@pytest.fixture(scope="module")
def planted():
    model = ordinary(14, pairs={"count": 3, "shift": 0.6, "placement": "random"}, missing=0.05)
    return lci_dask.simulate(model, examinees=8000, seed=2)


def test_flags_survive_a_reordering_of_the_columns(planted):
    truth = {frozenset(arc) for arc in zip(planted.arcs.parent, planted.arcs.child, strict=True)}
    for frame in (planted.responses, planted.responses.sample(frac=1, axis=1, random_state=0)):
        assert set(map(frozenset, flagged(lci_dask.analyze(frame, stats="network")))) == truth


def test_the_same_on_a_cluster_in_chunks(planted, cluster):
    frame = planted.responses.assign(school=np.arange(8000) // 20, w=1 + np.arange(8000) % 3)
    options = {"stats": "network", "psu": "school", "weight": "w"}
    expected = lci_dask.analyze(frame, **options)
    found = lci_dask.analyze(frame, chunk_rows=3000, scheduler=cluster.scheduler_address, **options)
    for name, own in expected.tables.items():
        pd.testing.assert_frame_equal(found.tables[name], own, rtol=0, atol=1e-6)


def test_the_saved_network_simulates_the_same_dependence(planted, tmp_path):
    first = lci_dask.analyze(planted.responses, stats="network", out=tmp_path, no_report=True)
    again = analyse(tmp_path / "network.toml", 40_000)
    assert flagged(again) == flagged(first)
    np.testing.assert_allclose(
        again.items.proportion_correct, first.items.proportion_correct, atol=0.02
    )


def test_a_small_sample_clears_nothing():
    result = lci_dask.analyze(responses(300, 8), stats="network")
    assert set(result.pairs.verdict) <= {"inconclusive", "dependent"}
    assert (result.pairs.detectable_cmi > 0.01).all()
    assert any("not cleared" in note for note in result.notes)


def test_a_significant_effect_below_the_least_is_negligible():
    pair = analyse(
        ordinary(10, pairs={"count": 1, "shift": 0.15}), 60_000, min_effect=0.01
    ).pairs.iloc[-1]
    assert pair.p_adjusted < 1e-4
    assert pair.verdict == "negligible"


def test_an_item_that_is_a_function_of_others():
    x = responses(5000, 12, seed=4)
    result = lci_dask.analyze(table(x, both=x[:, 2] * x[:, 5], copy=x[:, 7]), stats="network")
    assert flagged(result) == {("X3", "both"), ("X6", "both"), ("X8", "copy")}
    assert "'both' is a function of X3, X6." in result.notes
    assert set(result.tables["clusters"].query("suggest_removal")["item"]) == {"both", "copy"}


def test_an_unconverged_network_gives_no_verdict(planted):
    result = lci_dask.analyze(planted.responses, stats="network", max_passes=1)
    assert (result.pairs.verdict == "inconclusive").all()
    assert not result.summary["network_converged"]


def test_keep_must_name_an_item(planted):
    with pytest.raises(lci_dask.InputError, match="--keep 'Q9'"):
        lci_dask.analyze(planted.responses, keep="Q9")


@pytest.mark.exams
def test_pisa_2006(exams):
    pairs = lci_dask.analyze(exams / "pisa2006.parquet", items="R*", stats="network").pairs
    pairs = pairs[pairs.verdict == "dependent"].sort_values("cmi", ascending=False)
    same_passage = pairs.item_a.str[:4] == pairs.item_b.str[:4]
    assert same_passage.sum() >= 15
    assert same_passage.mean() >= 0.75
    assert pairs.iloc[0, :2].tolist() == ["R219Q01E", "R219Q01T"]


def test_plain_data_gets_plain_parameters():
    x, slopes, intercepts = exam(3000, 15, seed=1)
    result = lci_dask.analyze(x, stats="network")
    abilities = posteriors(x, slopes, intercepts) @ NODES
    assert result.items.slope_network.mean() == pytest.approx(slopes.mean(), rel=0.15)
    assert result.summary["reliability_network"] == pytest.approx(abilities.var(), abs=0.03)


def test_too_little_information_clears_nothing():
    frame = table(responses(3000, 8, seed=2), two=np.arange(3000) % 2, w=np.r_[1e6, np.ones(2999)])
    sparse = lci_dask.analyze(responses(1000, 15, missing=0.85), stats="network")
    heavy = lci_dask.analyze(frame, items="X*", weight="w", stats="network")
    for result in (sparse, heavy):
        assert not result.pairs.verdict.isin(["negligible"]).any()
    few = lci_dask.analyze(frame, items="X*", psu="two", stats="network")
    assert few.summary["detectable_cmi"] > 0.5
    assert any("2 sampling unit" in note for note in few.notes)


def test_a_small_group_that_fails_everything_does_no_harm():
    x, slopes, _ = exam(3000, 10, seed=1)
    x[:15] = 0
    result = lci_dask.analyze(table(x, g=np.arange(3000) >= 15), group="g", stats="network")
    assert not flagged(result)
    np.testing.assert_allclose(result.items.slope, slopes, atol=0.3)


def test_removal_leaves_one_of_three_copies():
    x = responses(1000, 6, seed=1)
    clusters = lci_dask.analyze(table(x, b=x[:, 2], c=x[:, 2]), stats="network").tables["clusters"]
    assert clusters["item"][~clusters.suggest_removal].tolist() == ["X3"]
