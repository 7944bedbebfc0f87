"""Awkward data gives a result, and every null has a note."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import responses

import lci_dask

STATS = "lci,q3,g2"


@pytest.fixture
def x():
    return responses(1500, 8, seed=9)


def analyse(x, **options):
    result = lci_dask.analyze(x, stats=STATS, **options)
    for table in (result.pairs, result.items.drop(columns="guessing_se")):
        assert table.note[table.drop(columns="note").isna().any(axis=1)].notna().all()
        assert not np.isinf(table.select_dtypes(float)).any(axis=None)
    return result


@pytest.mark.parametrize(
    ("value", "reason"), [(1, "is right"), (0, "is wrong"), (np.nan, "nobody answered")]
)
def test_an_unusable_item_changes_nothing_else(x, value, reason):
    result, plain = analyse(np.column_stack([x, np.full(len(x), value)])), analyse(x)
    touched = result.pairs.item_b == "X9"
    assert result.pairs[touched][["lci", "q3", "g2"]].isna().all(axis=None)
    assert result.pairs[touched].note.str.contains(reason).all()
    assert reason in result.items.note[8]
    assert np.isnan(result.items.slope[8])
    pd.testing.assert_frame_equal(result.pairs[~touched].reset_index(drop=True), plain.pairs)


def test_empty_rows_are_counted_and_left_out(x):
    result = analyse(np.vstack([np.full((7, 8), np.nan), x]), chunk_rows=500)
    pd.testing.assert_frame_equal(result.pairs, analyse(x).pairs)
    assert any("1,500 examinees" in note and "7 empty rows" in note for note in result.notes)


def test_a_chunk_of_only_empty_rows(x):
    result = analyse(np.vstack([np.full((600, 8), np.nan), x]), chunk_rows=500)
    pd.testing.assert_frame_equal(result.pairs, analyse(x).pairs)


def test_a_pair_never_seen_together(x):
    x[:700, 0] = x[700:, 1] = np.nan
    first = analyse(x, epsilon=0.05).pairs.iloc[0]
    assert (first.n, first.note) == (0, "never answered together")
    assert first[["lci", "lci_dependent", "q3", "g2", "g2_p", "x2"]].isna().all()


def test_a_duplicate_does_not_distort_the_other_pairs(x):
    result, plain = analyse(np.column_stack([x, x[:, 2]])), analyse(x)
    top = result.most_suspect(1).iloc[0]
    assert (top.item_a, top.item_b, top.q3) == ("X3", "X9", pytest.approx(1))
    assert "identical" in top.note
    assert "duplicate of X3" in result.items.note[8]
    np.testing.assert_allclose(result.pairs.q3[result.pairs.item_b != "X9"], plain.pairs.q3)


def test_a_reversed_key_flips_one_slope(x):
    plain = analyse(x).items
    x[:, 0] = 1 - x[:, 0]
    items = analyse(x).items
    np.testing.assert_allclose(items.slope, plain.slope * np.r_[-1, np.ones(7)], atol=1e-6)
    assert items.note.str.contains("reversed key", na=False).tolist() == [True] + [False] * 7


def test_a_slope_that_runs_off_is_held_and_named(x):
    x[:, 7] = x[:, :7].sum(axis=1) > 3
    result = analyse(x)
    assert result.summary["converged"]
    assert result.items.slope[7] == 17
    assert np.isnan(result.items.slope_se[7])
    assert "ran off" in result.items.note[7]
    assert result.items.slope_se[:7].notna().all()
    assert result.pairs.note[result.pairs.item_b == "X8"].str.contains("ran off").all()


def test_a_fit_that_does_not_converge_says_so_everywhere(x):
    result = analyse(x, max_passes=2)
    assert not result.summary["converged"]
    assert result.pairs.note.str.contains("did not converge").all()
    assert result.items.slope_se.isna().all()
    assert any("did not converge" in note for note in result.notes)


def test_unlinked_items(x):
    x[:700, :4] = x[700:, 4:] = np.nan
    alone = np.full((1550, 9), np.nan)
    alone[:1500, :8], alone[1500:, 8] = x, np.arange(50) % 2
    result = analyse(alone)
    assert (result.items.slope[:8] > 0).all()
    assert "linked to fewer" in result.items.note[8]
    assert any("2 sets" in note for note in result.notes)


@given(st.integers(0, 10_000), st.integers(4, 40), st.integers(3, 9), st.floats(0, 0.6))
def test_tiny_noisy_data_gives_a_result_or_a_refusal(seed, n_rows, n_items, missing):
    generator = np.random.default_rng(seed)
    x = np.where(
        generator.random((n_rows, n_items)) < missing,
        np.nan,
        generator.integers(2, size=(n_rows, n_items)),
    )
    try:
        outcome = len(analyse(x).pairs)
    except lci_dask.InputError as error:
        outcome = str(error)
    assert outcome == n_items * (n_items - 1) // 2 or "fewer than three usable" in outcome
