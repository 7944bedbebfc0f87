"""Subjects, unlinked sets, rare items, passages, and booklets that differ in order."""

import numpy as np
import pandas as pd
import pytest
from oracles import responses

import lci_dask
from lci_dask.io.order import common_order, precedence


def subject(prefix, seed):
    """Its second item repeats the first for a third of the examinees."""
    x = responses(1500, 8, seed=seed)
    x[::3, 1] = x[::3, 0]
    return pd.DataFrame(x).add_prefix(prefix)


MATHS, ART = subject("M", 1), subject("A", 2)
INFO = pd.DataFrame({"item": [*MATHS, *ART], "subject": ["maths"] * 8 + ["art"] * 8})


def pairs_of(result, prefix):
    pairs = result.pairs
    own = pairs["item_a"].str.startswith(prefix) & pairs["item_b"].str.startswith(prefix)
    return pairs[own].reset_index(drop=True)


def test_subjects_are_analysed_apart_at_one_family_wise_rate(tmp_path):
    info = INFO.assign(passage=["p", "p", *[None] * 6, "q", "r", *[None] * 6])
    both = lci_dask.analyze(MATHS.join(ART), item_info=info, abilities=True, out=tmp_path)
    alone = lci_dask.analyze(ART, alpha=0.025, abilities=True)
    own = pairs_of(both, "A")
    same = ["q3", "lci", "cmi", "verdict"]
    pd.testing.assert_frame_equal(own[same], alone.pairs[same])
    np.testing.assert_allclose(own["p_adjusted"], (2 * alone.pairs["p_adjusted"]).clip(upper=1))
    np.testing.assert_allclose(both.abilities["theta_art"], alone.abilities["theta"])
    across = both.pairs[both.pairs["part"].isna()]
    assert len(across) == 64
    assert set(across["note"]) == {"the items were analysed apart"}
    assert both.clusters["cluster"].tolist() == [1, 1, 2, 2]
    assert both.pairs.query("same_passage")["item_b"].tolist() == ["M1"]
    assert "Dependent pairs that share no passage (1): 'A0 and A1'." in both.notes
    assert len(lci_dask.simulate(tmp_path / "part-2/network.toml", examinees=5).items) == 8


def test_one_subject_can_be_chosen():
    found = lci_dask.analyze(MATHS.join(ART), item_info=INFO, subject="Art", stats="q3")
    assert found.items["item"].tolist() == list(ART)


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        (INFO[1:], "no subject for item 'M0'"),
        (INFO.assign(item=range(16)), "none of the items"),
        (pd.concat([INFO, INFO[:1].assign(subject="art")]), "differing rows for item 'M0'"),
    ],
)
def test_bad_item_information(info, cause):
    with pytest.raises(lci_dask.InputError, match=cause):
        lci_dask.analyze(MATHS.join(ART), item_info=info)


def test_unlinked_sets_and_an_item_seen_by_a_handful():
    data = pd.concat([MATHS.assign(rare=pd.Series([0, 1] * 4)), ART], ignore_index=True)
    found, alone = (lci_dask.analyze(each, stats="q3,g2") for each in (data, MATHS))
    same = ["q3_adjusted", "g2"]
    pd.testing.assert_frame_equal(pairs_of(found, "M")[same], alone.pairs[same])
    rare = found.items.set_index("item").loc["rare"]
    assert (rare["n"], rare["note"]) == (8, "fewer than 20 examinees answered it")
    assert np.isnan(rare["slope"])
    assert any(note.startswith("Analysed 'set 2' apart: 'A0'") for note in found.notes)


def test_no_direction_where_booklets_differ_even_after_converting(tmp_path):
    orders = {"x": [0, 1, 2, 3, 4, 5, 7, 6], "y": [1, 0, 2, 3, 4, 5, 7, 6], "z": range(7, -1, -1)}
    key = pd.DataFrame(
        [(name, at, f"M{item}") for name in orders for at, item in enumerate(orders[name])],
        columns=["booklet", "position", "item"],
    )
    data = MATHS.assign(form=[*"xy"] * 750)
    lci_dask.convert(data, tmp_path, key=key, booklet="form", no_report=True)
    for found in lci_dask.analyze(data, key=key, booklet="form"), lci_dask.analyze(tmp_path):
        assert found.items["item"].tolist()[-2:] == ["M7", "M6"]
        assert found.pairs.query("order_varies")["item_b"].tolist() == ["M1"]
        assert found.arcs["order_varies"].tolist() == [True]
        assert "order varies" in " ".join(found.findings)
        assert "After" not in " ".join(found.findings)


def test_the_common_order_keeps_what_booklets_agree_on():
    assert common_order(precedence([[0, 1], [2, 0], [3, 2]], 4)).tolist() == [3, 2, 0, 1]
    assert common_order(precedence([[0, 1], [1, 2], [2, 0]], 3)).tolist() == [0, 1, 2]
