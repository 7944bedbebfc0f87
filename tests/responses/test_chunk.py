import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from oracles import in_memory, responses

from lci_dask.responses.arrays import pack, unpack
from lci_dask.responses.census import take_census
from lci_dask.responses.chunk import Chunk, Rows


@given(st.integers(0, 40), st.integers(1, 200), st.sampled_from("CF"))
def test_packing_loses_nothing(n_rows, n_items, order):
    flags = np.asarray(np.random.default_rng(n_items).random((n_rows, n_items)) < 0.5, order=order)
    np.testing.assert_array_equal(unpack(pack(flags), np.arange(n_items)), flags)


def test_every_row_finds_its_pattern():
    x = responses(3000, 12, seed=2)
    x[2000:2500, :6] = x[2500:2900, 3] = x[2900:] = np.nan
    rows = Rows.from_flags(~np.isnan(x), x == 1, group=(np.arange(3000) % 9 == 0).astype(np.int32))
    chunk, places = Chunk.indexed(rows, 12)
    assert len(chunk.booklets()) == 1
    assert (places[2900:] == -1).all()
    for field in ("answered", "correct", "group"):
        found = getattr(chunk.patterns, field)[places[:2900]]
        np.testing.assert_array_equal(found, getattr(rows, field)[:2900])
    np.testing.assert_array_equal(chunk.patterns.count, np.bincount(places[:2900]))


@given(st.integers(3, 70), st.sampled_from([0, 0.3, 0.9]))
def test_census_counts_every_table(n_items, missing):
    x = responses(300, n_items, missing=missing)
    weight = np.random.default_rng(0).uniform(0.5, 2, 300)
    census = take_census(in_memory(x, weight=weight))
    tables = [(x == a).T * weight @ (x == b) for a in (0, 1) for b in (0, 1)]
    np.testing.assert_allclose(census.cells, tables, atol=1e-9)
    seen = 1.0 * ~np.isnan(x)
    np.testing.assert_array_equal(census.n, seen.T @ seen)


def test_counts_do_not_overflow():
    x = responses(50, 4)
    census = take_census(in_memory(x, count=np.full(50, 2.0**40 + 1)))
    assert int(census.both_right[0, 1]) == int((x[:, 0] * x[:, 1]).sum()) * (2**40 + 1)
