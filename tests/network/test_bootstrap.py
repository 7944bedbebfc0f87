import numpy as np
import pandas as pd
import pytest
from oracles import in_memory

import lci_dask
from lci_dask.dependence.core import Exam, examine
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import MemoryMatrix
from lci_dask.simulation.bootstrap import Bootstrap, nulls
from lci_dask.simulation.streams import Streams

OPTIONS = {"bootstrap": 39, "bootstrap_alpha": 0.05, "seed": 3, "no_report": True}


@pytest.fixture(scope="module")
def frame():
    booklets = [{"items": ["X1..X8"]}, {"items": ["X2..X8"]}]
    model = {"items": [{"count": 8}], "pairs": {"count": 1, "shift": 1}, "booklets": booklets}
    return lci_dask.simulate(model, examinees=3000, seed=5).responses.reset_index(drop=True)


@pytest.fixture(scope="module")
def expected(frame):
    return lci_dask.analyze(frame, workers=1, **OPTIONS).pairs


def test_the_planted_pair_stands_out_and_the_others_look_like_draws(expected):
    planted, others = expected.iloc[-1], expected.iloc[:-1]
    assert planted.lci_dependent
    assert (planted.lci_boot_p, planted.g2_boot_p) == (1 / 40, 1 / 40)
    # The 2PL takes this pair for ability, which leaves Q3 little to see.
    assert planted.q3_boot_p < 0.2
    assert (expected.lci_dependent == (expected.lci_boot_p <= 0.05)).all()
    assert others.lci_dependent.sum() <= 4
    assert others[["lci_boot_p", "q3_boot_p", "g2_boot_p"]].mean().between(0.3, 0.7).all()


def test_draws_have_the_exams_own_gaps_and_its_difficulty(frame):
    x = frame.to_numpy(float, na_value=np.nan)
    exam = Exam.of(in_memory(x))
    findings = examine(exam, ["lci", "network"])
    plan = Bootstrap.of(exam, findings.network, ("lci",), 99, 0.01, Streams(1))
    whole, without_arc = (
        Exam.of(MemoryMatrix(Chunk.of(plan._draw(null, 0), 8))).census
        for null in nulls(findings, findings.network)
    )
    np.testing.assert_array_equal(whole.n, exam.census.n)
    np.testing.assert_allclose(
        whole.proportion_correct(), exam.census.proportion_correct(), atol=0.05
    )
    assert without_arc.both_right[6, 7] < whole.both_right[6, 7]


def test_checkpoints_workers_and_row_order_change_nothing(frame, expected, cluster, tmp_path):
    options = {**OPTIONS, "out": tmp_path, "chunk_rows": 2000}
    shuffled = frame.sample(frac=1, random_state=0)
    found = lci_dask.analyze(shuffled, scheduler=cluster.scheduler_address, **options).pairs
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6)

    first, second, *rest = sorted((tmp_path / "bootstrap").iterdir())
    stamps = [file.stat().st_mtime_ns for file in rest]
    first.unlink()
    second.write_bytes(second.read_bytes()[:100])
    pd.testing.assert_frame_equal(lci_dask.analyze(shuffled, workers=1, **options).pairs, found)
    assert [file.stat().st_mtime_ns for file in rest] == stamps


def test_in_a_study():
    study = lci_dask.study(
        ["b"], examinees=3000, replicates=3, stats="lci_bootstrap", bootstrap=99, workers=1
    )
    assert study.ratios.test.tolist() == ["lci_bootstrap"]
    assert study.ratios.dependency[0] == 1
    assert study.ratios.independency[0] > 0.95


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"bootstrap": 20}, "at least 99"), ({"bootstrap": 99, "epsilon": 0.1}, "epsilon")],
)
def test_bad_options(options, cause):
    with pytest.raises(lci_dask.InputError, match=cause):
        lci_dask.analyze(np.eye(5), **options)
