import numpy as np
import pytest

import lci_dask
from lci_dask.dependence import core
from lci_dask.engine import matrix
from lci_dask.irt import anchoring
from lci_dask.irt.sample import draw_sample
from lci_dask.irt.start import starting_model
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix
from lci_dask.responses.patterns import Hash


def exam_of(x):
    return core.Exam.of(MemoryMatrix(Chunk.of(Rows.from_flags(x >= 0, x == 1), x.shape[1])))


def sample_of(x):
    exam = exam_of(x)
    start = starting_model(exam.census, exam.screening.linked_sets)
    return draw_sample(exam.matrix, exam.census, start)


@pytest.fixture(scope="module")
def x():
    model = {"items": [{"count": 24, "guessing": 0.2}]}
    return lci_dask.simulate(model, examinees=40_000, seed=5).responses.to_numpy(np.int8)


def test_the_sample_stands_for_everyone_whatever_their_order(x):
    one, other = sample_of(x).chunk.patterns, sample_of(x[::-1]).chunk.patterns
    assert len(one) < len(x) / 5
    assert one.weight.sum() == pytest.approx(len(x), rel=0.05)
    assert sorted(one.correct[:, 0]) == sorted(other.correct[:, 0])


def test_the_chosen_patterns_do_not_crowd_a_hash_table(x):
    slots = sample_of(x).chunk.patterns.slots(4, Hash.TABLE)
    assert np.bincount(slots) / len(slots) == pytest.approx([0.25] * 4, abs=0.03)


def test_threads_share_the_sample_without_changing_the_fit(x, monkeypatch):
    monkeypatch.setattr(matrix, "_LEAST_PATTERNS", 500)
    shared, alone = lci_dask.analyze(x, model="3pl", stats="q3"), exam_of(x).fit("3pl")
    assert shared.summary["passes"] == alone.passes
    assert shared.items["guessing"].to_numpy() == pytest.approx(alone.model.guessing, abs=1e-7)


def test_a_small_exam_or_a_short_test_has_none(x):
    assert sample_of(x[:5000]) is None
    assert sample_of(x[:, :8]) is None


def test_it_shortens_the_path_and_leaves_the_maximum(x, monkeypatch):
    steered = exam_of(x).fit("3pl")
    monkeypatch.setattr(anchoring, "draw_sample", lambda *_: None)
    plain = exam_of(x).fit("3pl")
    assert steered.passes < plain.passes
    assert steered.ascent.point.parameters == pytest.approx(plain.ascent.point.parameters, abs=1e-4)
