"""The generator against eq. 7 written out, and against the moments that a model asks for."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from lci_dask.io.model_reader import read_model
from lci_dask.simulation.generator import samples
from lci_dask.simulation.streams import Streams

FLAT = {"slope": 0, "intercept": 0}


def draw(keys, examinees=100_000, rows=None):
    scenario = read_model(keys).realise(Streams(7))
    blocks = list(samples(scenario, Streams(7), examinees, rows))
    fields = (name for name, values in vars(blocks[0]).items() if values is not None)
    return scenario, {n: np.concatenate([getattr(block, n) for block in blocks]) for n in fields}


def test_pattern_frequencies_follow_equation_7():
    b_given = {"00": 1.5, "10": 0.7, "01": -0.2, "11": -1.0}
    items = [
        # The child comes first in the test: any acyclic graph will do.
        {"name": "child", "a": 0.8, "parents": ["p", "q"], "b_given": b_given},
        {"name": "p", "a": 1.0, "b": 0.3, "guessing": 0.25},
        {"name": "q", "slope": 1.2, "intercept": -0.4, "parents": ["p"], "shifts": [1.5]},
    ]
    _, drawn = draw({"scaling": 1.7, "items": items})
    theta = np.linspace(-7, 7, 401)
    prior = stats.norm.pdf(theta) / stats.norm.pdf(theta).sum()
    observed, expected = [], []
    for child, p, q in itertools.product((0, 1), repeat=3):
        chances = (
            expit(1.7 * 0.8 * (theta - b_given[f"{p}{q}"])),
            0.25 + 0.75 * expit(1.7 * (theta - 0.3)),
            expit(1.2 * theta - 0.4 + 1.5 * p),
        )
        terms = [c if x else 1 - c for c, x in zip(chances, (child, p, q), strict=True)]
        expected.append(100_000 * prior @ np.prod(terms, axis=0))
        observed.append((drawn["correct"] == (child, p, q)).all(axis=1).sum())
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("effect", "logit"),
    [
        ({"shifts": [2.0]}, 1.0),
        ({"shifts": [2.0], "if_missing": [-1.0]}, -1.0),
        ({"shift_given": {"0": -3.0, "1": 1.0}}, -1.0),
    ],
)
def test_a_parent_that_was_not_presented(effect, logit):
    items = [FLAT, {**FLAT, "parents": ["X1"], **effect}]
    _, drawn = draw({"items": items, "missing": 0.4})
    answered, correct = drawn["answered"], drawn["correct"]
    assert answered.mean() == pytest.approx(0.6, abs=0.005)
    assert not correct[~answered].any()
    orphans = ~answered[:, 0] & answered[:, 1]
    assert correct[orphans, 1].mean() == pytest.approx(expit(logit), abs=0.012)


@pytest.mark.parametrize("shift", [0.5, -1.0])
def test_a_planted_pair_moves_the_logit_both_ways(shift):
    scenario, drawn = draw({"items": [{**FLAT, "count": 4}], "pairs": {"count": 1, "shift": shift}})
    assert scenario.arcs() == [(2, 3, 2 * shift)]
    parent, child = drawn["correct"][:, 2:].T
    assert child[parent].mean() == pytest.approx(expit(shift), abs=0.008)
    assert child[~parent].mean() == pytest.approx(expit(-shift), abs=0.008)


def test_scattered_pairs_are_disjoint_forward_and_stay_among_their_items():
    pairs = {"count": 4, "shift": 1, "placement": "random", "among": "X3..X12"}
    recipe = read_model({"items": [{"count": 14}], "pairs": pairs})
    layouts = {tuple(recipe.realise(Streams(1, "", index)).arcs()) for index in range(20)}
    assert len(layouts) > 15
    for arcs in layouts:
        assert all(2 <= parent < child <= 11 for parent, child, _ in arcs)
        assert len({item for arc in arcs for item in arc[:2]}) == 8


def test_a_passage_links_its_items_and_no_others():
    keys = {"items": [{**FLAT, "count": 4}], "passages": [{"items": "X1..X3", "sd": 1.5}]}
    scenario, drawn = draw(keys)
    assert np.argwhere(np.triu(scenario.dependent())).tolist() == [[0, 1], [0, 2], [1, 2]]
    both = stats.norm.expect(lambda effect: expit(1.5 * effect) ** 2)
    correct = drawn["correct"]
    assert (correct[:, 0] & correct[:, 2]).mean() == pytest.approx(both, abs=0.005)
    assert (correct[:, 0] & correct[:, 3]).mean() == pytest.approx(0.25, abs=0.005)


def test_a_parent_without_effect_is_no_arc():
    idle = {"00": 0, "10": 1, "01": 0, "11": 1}
    items = [FLAT, FLAT, {**FLAT, "parents": ["X1", "X2"], "shift_given": idle}]
    assert read_model({"items": items}).realise(Streams(1)).arcs() == [(0, 2, 1.0)]


@pytest.mark.parametrize(
    ("shape", "skewness", "kurtosis"),
    [
        ({}, 0, 0),
        ({"skewness": 1.0}, 1, 1.5),
        ({"skewness": -0.5}, -0.5, 0.375),
        ({"peak_distance": 4}, 0, -1.28),
    ],
)
def test_abilities_have_the_moments_asked_for(shape, skewness, kurtosis):
    _, drawn = draw({"items": [FLAT], "ability": {"mean": 0.5, "sd": 2, **shape}}, 300_000)
    theta = drawn["theta"][:, 0]
    assert (theta.mean(), theta.std()) == pytest.approx((0.5, 2), abs=0.02)
    assert stats.skew(theta) == pytest.approx(skewness, abs=0.03)
    assert stats.kurtosis(theta) == pytest.approx(kurtosis, abs=0.12)


def test_each_item_follows_its_own_ability():
    items = [{"ability": name, "slope": 3, "intercept": 0} for name in ("maths", "reading")]
    keys = {"abilities": ["maths", "reading"], "ability": {"correlation": 0.6}, "items": items}
    _, drawn = draw(keys)
    assert np.corrcoef(drawn["theta"].T)[0, 1] == pytest.approx(0.6, abs=0.01)
    residuals = drawn["correct"] - expit(3 * drawn["theta"])
    assert np.abs(residuals.T @ drawn["theta"]).max() / 100_000 < 0.004


def test_groups_and_booklets_aimed_at_ability():
    groups = [{"name": "x", "share": 3}, {"name": "y", "mean": -1, "sd": 0.5}]
    booklets = [{"items": "X1..X2", "share": 2}, {"items": "X2..X3", "aim": 1.5}]
    _, drawn = draw({"items": [{"count": 3}], "groups": groups, "booklets": booklets})
    theta, second = drawn["theta"][:, 0], drawn["group"] == 1
    assert second.mean() == pytest.approx(0.25, abs=0.005)
    assert (theta[second].mean(), theta[second].std()) == pytest.approx((-1, 0.5), abs=0.01)
    assert (drawn["answered"] == np.array([[1, 1, 0], [0, 1, 1]])[drawn["booklet"]]).all()
    surprise = drawn["booklet"] - expit(1.5 * theta - np.log(2))
    assert (surprise.mean(), (surprise * theta).mean()) == pytest.approx((0, 0), abs=0.005)


@pytest.mark.parametrize("ability", [{}, {"peak_distance": 3}])
def test_weights_undo_a_sample_that_is_aimed_at_ability(ability):
    keys = {"items": [FLAT], "ability": ability, "weights": {"sd": 0.3, "aim": 0.5}}
    _, drawn = draw(keys, 300_000)
    theta, weight = drawn["theta"][:, 0], drawn["weight"]
    assert theta.mean() < -0.4
    moments = [np.mean(weight * theta**power) for power in range(3)]
    assert moments == pytest.approx([1, 0, 1], abs=0.02)


def test_schools_share_a_group_ability_and_item_effects():
    schools = {"size": 30, "icc": 0.3, "item_sd": 1.0}
    keys = {"items": [FLAT], "schools": schools, "groups": [{"name": "x"}, {"name": "y"}]}
    _, drawn = draw(keys, 150_000)
    assert (drawn["school"] == np.arange(150_000) // 30).all()
    assert not np.ptp(drawn["group"].reshape(-1, 30), axis=1).any()
    theta, right = drawn["theta"].reshape(-1, 30), drawn["correct"].reshape(-1, 30)
    assert theta.var() == pytest.approx(1, abs=0.03)
    assert theta.mean(axis=1).var() == pytest.approx(0.3 + 0.7 / 30, abs=0.02)
    between = stats.norm.expect(lambda effect: (expit(effect) - 0.5) ** 2)
    assert right.mean(axis=1).var() == pytest.approx(between + (0.25 - between) / 30, abs=0.003)


def test_any_range_of_rows_is_a_part_of_the_whole():
    keys = {"items": [{"count": 5}], "missing": 0.1, "schools": {"size": 7}, "weights": {"sd": 1}}
    _, whole = draw(keys, 40_000)
    _, part = draw(keys, 40_000, range(16_001, 33_333))
    for name, values in part.items():
        np.testing.assert_array_equal(values, whole[name][16_001:33_333])


def test_a_stream_depends_on_the_seed_the_case_and_the_index():
    addresses = [(1, "b", 0), (1, "b", 0), (2, "b", 0), (1, "c", 0), (1, "b", 1)]
    first = [Streams(*address).for_parameters().random() for address in addresses]
    assert first[0] == first[1]
    assert len({*first, Streams(1, "b", 0).for_block(0).random()}) == 5
