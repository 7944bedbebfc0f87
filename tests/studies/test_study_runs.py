"""Studies from Python: the tables, checkpoints, failures and refusals."""

import base64
import re
from operator import itemgetter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream

import lci_dask
from lci_dask import InputError
from lci_dask.service.job_file import load_job
from lci_dask.simulation.detectors import DETECTORS, Detector
from lci_dask.workflows import study as workflow

JOBS = Path(__file__).parents[2] / "jobs"
SMALL = {"cases": ["b", "g"], "replicates": 6, "examinees": 600, "workers": 1, "no_report": True}
TABLES = ("ratios", "curves", "distributions", "failures")


def small(**changes):
    return lci_dask.study(**SMALL | changes)


def assert_same(first, second):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return small(out=tmp_path_factory.mktemp("reference"))


def test_lci_agrees_with_the_papers_tables():
    counts = {"replicates": 150, "replicates_by_case": {"e": 60, "f": 40, "g": 10}}
    ratios = lci_dask.study(list("bcefg"), stats="lci", workers=1, **counts).ratios
    assert len(ratios) == 15
    for ratio in ("dependency", "independency"):
        # Three standard errors: there are 30 entries, and few replicates.
        gap = (ratios[ratio] - ratios[f"paper_{ratio}"]).abs()
        assert (gap <= 0.02 + 3 * ratios[f"{ratio}_se"]).all()


def test_the_kept_pairs_give_the_ratios(reference):
    pairs = reference.pairs
    assert len(pairs) == 6 * (21 + 105)
    # A child that copies its parent has a Q3 of 1.
    with np.errstate(divide="ignore"):
        z = np.arctanh(pairs["q3"].abs()) * np.sqrt(pairs["n"] - 3)
    for row in reference.ratios.itertuples():
        score = z if row.test == "q3" else pairs[row.test]
        own = pairs.assign(flagged=score >= row.threshold)[score.notna()].query("case == @row.case")
        shares = own.groupby("dependent")["flagged"].mean()
        assert (row.dependency, row.independency) == pytest.approx(
            (shares[True], 1 - shares[False])
        )
        assert row.untested == score[pairs["case"] == row.case].isna().sum()


def test_a_replicate_is_the_analysis_of_the_simulated_exam(reference):
    exam = lci_dask.simulate("b", examinees=600, seed=1, replicate=4).responses
    analysed = lci_dask.analyze(exam, stats="lci,q3,g2").pairs
    kept = reference.pairs.query("case == 'b' and replicate == 4")
    for column in ("lci", "lci_coverage", "q3", "g2"):
        np.testing.assert_allclose(kept[column], analysed[column], rtol=1e-6, atol=1e-9)


def test_a_replicate_is_analysed_with_its_design(tmp_path):
    model = JOBS / "models" / "survey.toml"
    kept = small(cases=model, replicates=1, examinees=2000, out=tmp_path).pairs
    exam = lci_dask.simulate(model, examinees=2000).responses.reset_index()
    design = {"group": "group", "weight": "weight", "psu": "school", "exclude": "booklet"}
    analysed = lci_dask.analyze(exam, stats="lci,q3,g2", **design).pairs
    for column in ("lci", "q3", "g2"):
        np.testing.assert_allclose(kept[column], analysed[column], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("compute", [{"batch_size": 4}, {"workers": 4, "batch_size": 1}])
def test_workers_and_batches_change_nothing(reference, compute, monkeypatch):
    monkeypatch.setattr("lci_dask.engine.fanout._FEW_RESPONSES", 0)
    assert_same(small(**compute), reference)


def test_the_current_client_does_the_work_and_changes_nothing(reference, cluster):
    with Client(cluster), get_task_stream() as stream:
        assert_same(small(batch_size=2), reference)
    assert len(stream.data) == 6


def test_a_case_does_not_depend_on_its_neighbours(reference):
    among = reference.ratios.query("case == 'g'").reset_index(drop=True)
    pd.testing.assert_frame_equal(small(cases="g").ratios, among, check_exact=True)


def test_a_run_is_extended_and_cut_back_from_its_checkpoints(reference, tmp_path):
    first = small(out=tmp_path, replicates=4, batch_size=3)
    extended = small(out=tmp_path, batch_size=5)
    assert extended.summary["from_checkpoints"] == 8
    assert_same(extended, reference)
    assert_same(small(out=tmp_path, replicates=2), small(replicates=2))
    assert_same(small(out=tmp_path, replicates=4), first)
    assert small(out=tmp_path).summary["from_checkpoints"] == 12


def test_a_new_threshold_draws_nothing(tmp_path, monkeypatch):
    thresholds = {"epsilon": [0.02], "g2_cutoff": 6.63}
    expected = small(**thresholds)
    small(out=tmp_path)
    monkeypatch.setattr(workflow, "replicate", None)
    assert_same(small(out=tmp_path, **thresholds), expected)
    assert expected.ratios.query("test == 'lci'")["paper_dependency"].isna().all()


def test_damaged_and_doubled_checkpoints_are_drawn_again(reference, tmp_path):
    small(out=tmp_path / "other", batch_size=4)
    small(out=tmp_path / "run", batch_size=2, replicates=5)
    files = sorted((tmp_path / "run" / "replicates").iterdir())
    files[1].write_bytes(files[1].read_bytes()[:-40])
    files[4].write_bytes(files[3].read_bytes())
    stray = min((tmp_path / "other" / "replicates").iterdir())
    stray.rename(files[0].with_name(stray.name))
    mended = small(out=tmp_path / "run")
    assert_same(mended, reference)
    assert len(mended.pairs) == len(reference.pairs)


def test_another_study_is_refused_on_a_used_run(tmp_path):
    (model := tmp_path / "mine.toml").write_text("[[items]]\ncount = 4")
    same = {"cases": model, "out": tmp_path / "run"}
    small(**same)
    with pytest.raises(InputError, match="'seed'"):
        small(**same, seed=2)
    model.write_text("[[items]]\ncount = 5")
    with pytest.raises(InputError, match="another input"):
        small(**same)
    assert len(small(**same, overwrite=True).pairs) == 6 * 10


def test_failed_replicates_are_kept_with_their_seed_and_not_drawn_again(tmp_path):
    # Now and then an item is so easy that everyone is right, which leaves too few.
    fragile = {"items": [{"count": 3, "slope": 1, "intercept": {"uniform": [0, 7]}}]}
    options = {"cases": fragile, "examinees": 60, "seed": 5, "out": tmp_path, "stats": "lci"}
    first = small(**options, replicates=20, batch_size=1)
    row = first.ratios.iloc[0]
    assert 0 < row["failed"] == len(first.failures) == 20 - row["replicates"] < 20
    assert first.failures["error"].str.contains("fewer than 3 items").all()
    assert any("replicates failed" in note for note in first.notes)
    index, seed = first.failures.iloc[0][["replicate", "seed"]]
    assert (
        lci_dask.simulate(fragile, examinees=60, seed=seed, replicate=index).responses.all().any()
    )
    assert first.pairs["error"].notna().sum() == row["failed"]
    again = small(**options, replicates=20, epsilon=0.3)
    assert again.summary["from_checkpoints"] == 20
    pd.testing.assert_frame_equal(again.failures, first.failures)


def test_what_cannot_be_estimated_is_null_with_a_reason(tmp_path):
    hopeless = {"name": "easy", "items": [{"count": 3, "slope": 0, "intercept": 50}]}
    result = small(cases=["a", hopeless], replicates=1, out=tmp_path, no_report=False)
    ratios = result.ratios.groupby("case").first()
    assert ratios[["dependency", "independency_se"]].isna().all(axis=None)
    assert ratios["note"].tolist() == [
        "no dependent pair was tested; one replicate gives no standard error",
        "every replicate failed",
    ]


def test_a_slope_at_its_bound_is_a_result():
    row = small(cases="c", examinees=10_000, replicates=10, stats="g2").ratios.iloc[0]
    assert row["bounded"] > 0
    assert (row["replicates"], row["failed"]) == (10, 0)


def test_a_grid_shows_lci_going_blind():
    grid = {"items": [6, 45], "pairs": [0, 2], "shift": [0.1, 2], "examinees": [500, 1000]}
    result = small(cases=[], grid=grid, stats="lci", epsilon=0.05, replicates=3)
    ratios = result.ratios.set_index("case")
    assert len(ratios) == 2 * 3 * 2
    short, long = (ratios.loc[f"items{items}-pairs2-shift2-n1000"] for items in (6, 45))
    assert short["dependency"] > ratios.loc["items6-pairs2-shift0.1-n1000", "dependency"]
    assert (long["dependency"], long["independency"]) == (0, 1)
    assert long["coverage"] < 0.2 < short["coverage"]
    assert "blind" in long["note"]


def test_a_test_that_only_flags_needs_one_entry(monkeypatch):
    flags = {"flag": lambda findings: (findings.g2 >= 3.84).astype(float)}
    expected = small(cases="b", stats="g2").ratios
    monkeypatch.setitem(DETECTORS, "g2", Detector("Flag", flags, itemgetter("flag")))
    found = small(cases="b", stats="g2").ratios
    pd.testing.assert_frame_equal(found, expected.assign(threshold=np.nan))


def test_the_report_has_figures_and_keeps_names_as_text(tmp_path):
    name = r"<b>$\x$ 数"
    options = {"cases": {"name": name, "items": [{"count": 4}]}, "out": tmp_path}
    small(**options, no_report=False)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    figures = [base64.b64decode(found) for found in re.findall(r'base64,([^"]+)', page)]
    assert sorted(figures) == sorted(file.read_bytes() for file in tmp_path.glob("figures/*"))
    assert len(figures) == 2
    assert all(name in "".join(ElementTree.fromstring(svg).itertext()) for svg in figures)
    small(**options, replicates=7)
    assert not list(tmp_path.glob("figures/*"))


@pytest.mark.parametrize("name", ["paper", "grid", "own-models"])
def test_the_ready_job_files_run(name):
    job = load_job(str(JOBS / f"{name}.toml"), ["replicates=1", "replicates_by_case={}"], {})
    result = lci_dask.study(**job.model_dump() | {"workers": 1})
    assert result.summary["failed"] == 0
    assert result.ratios["independency"].notna().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cases": []}, "needs cases or a grid"),
        ({"cases": ["h"]}, "no such model file"),
        ({"cases": ["b", "B"]}, "more than once"),
        ({"cases": ["b", {"items": [{"count": 2}]}]}, "cases.2 has 2 items"),
        ({"replicate": 3}, "Did you mean 'replicates'"),
        ({"replicates": True}, "replicates"),
        ({"replicates_by_case": {"z": 3}}, "names 'z'"),
        ({"examinees": 10**9}, "examinees"),
        ({"epsilon": [0.1, 5]}, "epsilon.2"),
        ({"grid": {"items": 5, "pair": 1}}, "unknown key 'grid.pair'"),
        ({"grid": {"items": 5, "pairs": 3}}, "items5-pairs3.*need 6 items"),
        ({"grid": {"items": list(range(9, 99)), "shift": list(range(99))}}, "more than 999 cases"),
        ({"replicates": 10**6, "batch_size": 10**6}, "batch_size"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        small(out=tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()
