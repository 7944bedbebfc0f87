import numpy as np
import pytest

import lci_dask
from lci_dask.dependence import core
from lci_dask.irt import anchoring
from lci_dask.irt.sample import draw_sample
from lci_dask.irt.start import starting_model
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix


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
    one, other = sample_of(x).patterns, sample_of(x[::-1]).patterns
    assert len(one) < len(x) / 5
    assert one.weight.sum() == pytest.approx(len(x), rel=0.05)
    assert sorted(one.correct[:, 0]) == sorted(other.correct[:, 0])


def test_a_small_exam_or_a_short_test_has_none(x):
    assert sample_of(x[:5000]) is None
    assert sample_of(x[:, :8]) is None


def test_it_shortens_the_path_and_leaves_the_maximum(x, monkeypatch):
    steered = exam_of(x).fit("3pl")
    monkeypatch.setattr(anchoring, "draw_sample", lambda *_: None)
    plain = exam_of(x).fit("3pl")
    assert steered.passes < plain.passes
    assert steered.ascent.point.parameters == pytest.approx(plain.ascent.point.parameters, abs=1e-4)
