"""The built-in cases against the paper's section 4.1 and appendix A."""

import numpy as np
import pytest

from lci_dask.io.model_reader import read_model
from lci_dask.simulation.streams import Streams


@pytest.mark.parametrize(
    ("case", "n_items", "n_pairs"),
    [("a", 7, 0), ("b", 7, 1), ("c", 7, 2), ("d", 20, 0), ("e", 20, 1), ("f", 20, 9)],
)
def test_pairs_are_disjoint_and_leave_the_targets_alone(case, n_items, n_pairs):
    links = read_model(case).realise(Streams(1)).dependent().sum(axis=0)
    assert (len(links), links.sum(), links[:2].sum()) == (n_items, 2 * n_pairs, 0)
    assert links.max() <= 1


def test_parameters_follow_the_papers_laws():
    recipe = read_model("f")
    models = [recipe.realise(Streams(1, "f", index)).model for index in range(1000)]
    slopes = np.array([model.slopes[:, 0] for model in models])
    b = -np.array([model.intercepts for model in models]) / slopes
    d = np.array([[t.shifts[0] for t in m.parent_terms] for m in models]) / slopes[:, 3::2] / 2
    laws = [
        (np.log2(slopes / 1.7), 0, 1),
        (b[:, ::2], 0, 1),
        (b[:, 3::2] - d, 0, 0.25),
        (d, 1.85, 0.25),
    ]
    for values, mean, variance in laws:
        assert values.mean() == pytest.approx(mean, abs=0.03)
        assert values.var() == pytest.approx(variance, rel=0.05)


def test_case_g_has_the_appendix_graph_and_difficulties():
    scenario = read_model("g").realise(Streams(1))
    assert len(scenario.arcs()) == 15
    term = next(term for term in scenario.model.parent_terms if term.child == 11)
    slope = scenario.model.slopes[11, 0]
    assert (term.parents, slope) == ((9, 10), pytest.approx(1.7 * 1.534))
    # Neither right, X10 alone, X11 alone, both.
    difficulties = -(scenario.model.intercepts[11] + term.shifts) / slope
    assert difficulties == pytest.approx([3.366, 2.216, 3.366, 0.330])
