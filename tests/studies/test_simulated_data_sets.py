"""`simulate`: its files, and that they do not depend on how the work was cut up."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lci_dask
from lci_dask import InputError
from lci_dask.io.model_reader import read_model
from lci_dask.irt.model import Model
from lci_dask.simulation.streams import Streams

SURVEY = Path(__file__).parents[2] / "jobs" / "models" / "survey.toml"


def survey(**options):
    fixed = {"examinees": 20_000, "seed": 3, "abilities": True, "no_report": True}
    return lci_dask.simulate(SURVEY, **fixed | options)


@pytest.fixture(scope="module")
def in_memory():
    return survey()


def assert_same(first, second):
    for name in ("responses", "abilities", "items", "arcs"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)


@pytest.mark.parametrize(("chunk_rows", "workers"), [(None, 1), (3001, 3)])
def test_chunks_and_workers_change_nothing(in_memory, tmp_path, chunk_rows, workers):
    assert_same(survey(out=tmp_path, chunk_rows=chunk_rows, workers=workers), in_memory)
    assert len(list(tmp_path.glob("data/*"))) == (7 if chunk_rows else 1)


def test_a_cluster_changes_nothing(in_memory, tmp_path, cluster):
    drawn = survey(out=tmp_path, chunk_rows=7000, scheduler=cluster.scheduler_address)
    assert_same(drawn, in_memory)


def test_a_broken_data_set_is_completed(in_memory, tmp_path):
    survey(out=tmp_path, chunk_rows=5000)
    kept, lost, cut, _ = sorted(tmp_path.glob("data/*"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:100])
    assert_same(survey(out=tmp_path, chunk_rows=3000), in_memory)
    assert kept.stat().st_mtime_ns == written


def test_a_data_set_with_a_design_is_analysed_with_no_options(in_memory, tmp_path):
    survey(out=tmp_path, examinees=1500)
    assert lci_dask.analyze(tmp_path).items["item"].tolist() == in_memory.items["item"].tolist()
    assert in_memory.responses.index.names == ["group", "booklet", "school", "weight"]
    assert (in_memory.responses.notna().sum(axis=1) == 16).all()


def test_the_truth_lies_beside_the_data(tmp_path):
    result = lci_dask.simulate("g", examinees=100, out=tmp_path)
    arcs = pd.read_parquet(tmp_path / "arcs.parquet").set_index(["parent", "child"])
    assert (
        len(arcs) == json.loads((tmp_path / "run.json").read_text())["summary"]["dependent_pairs"]
    )
    assert arcs.loc[("X1", "X2"), "log_odds"] == pytest.approx(1.7 * 0.847 * (3.463 + 2.154))
    assert result.items.loc[0, ["a", "b"]].tolist() == pytest.approx([0.511, -3.243])
    saved = read_model(str(tmp_path / "model.toml")).realise(Streams(0))
    assert saved.arcs() == result.truth.arcs()


def test_the_fit_recovers_a_models_parameters():
    slopes, intercepts = np.linspace(0.8, 2, 8), np.linspace(1, -1, 8)
    drawn = lci_dask.simulate(Model.two_parameter(slopes, intercepts), examinees=30_000)
    fitted = lci_dask.analyze(drawn.responses, stats="g2").items
    assert (np.abs(fitted["slope"] - slopes) < 4 * fitted["slope_se"]).all()
    assert (np.abs(fitted["intercept"] - intercepts) < 4 * fitted["intercept_se"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examinees": 0}, "examinees"),
        ({"seed": -1}, "seed"),
        ({"examinees": 10**9}, "Give out="),
        ({"examinees": 10**9, "chunk_rows": 10}, "chunks, the limit"),
    ],
)
def test_a_bad_request_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        lci_dask.simulate("a", **options)
