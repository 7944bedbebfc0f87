import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import in_memory, naive_lci, responses

import lci_dask
from lci_dask.dependence import strata
from lci_dask.dependence.lci import lci
from lci_dask.responses.census import take_census


def crowded(n_rows, n_items, missing, seed):
    """Few patterns, each disturbed in a few items, so that even long tests have full strata."""
    generator = np.random.default_rng(seed)
    lively = np.unique([0, 1, n_items - 2, n_items - 1, *generator.integers(n_items, size=4)])
    lively = np.union1d(lively, [at for at in (63, 64, 127, 128) if at < n_items]).astype(int)
    x = responses(12, n_items, seed, missing=missing)[generator.integers(12, size=n_rows)]
    flips = generator.random(x.shape) < 0.5 / n_items
    flips[:, lively] = generator.random((n_rows, len(lively))) < 0.2
    x = np.where(flips, 1 - x, x)
    x[generator.random(x.shape) < missing / n_items] = np.nan
    return x, lively


@pytest.mark.parametrize("chunk_rows", [None, 230])
@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("n_items", [3, 20, 64, 65, 200])
def test_equals_equation_22(n_items, missing, chunk_rows):
    x, lively = crowded(900, n_items, missing, seed=n_items)
    pairs = lci_dask.analyze(x, stats="lci", chunk_rows=chunk_rows, max_passes=1).pairs
    everything = list(itertools.combinations(range(n_items), 2))
    chosen = {everything.index(pair) for pair in itertools.combinations(lively.tolist(), 2)}
    chosen = sorted(chosen | set(range(0, len(everything), len(everything) // 100 + 1)))
    expected = np.array([naive_lci(x, *everything[at]) for at in chosen])
    found = pairs[["lci", "lci_coverage"]].to_numpy()[chosen]
    testable = ~np.isnan(found[:, 0])
    assert (expected[:, 0] > 0.001).sum() >= 2
    assert not (expected[~testable, 0] > 1e-12).any()
    np.testing.assert_allclose(found[testable], expected[testable], rtol=0, atol=1e-10)


@given(
    st.integers(3, 9),
    st.integers(2, 400),
    st.sampled_from([0, 0.05, 0.4]),
    st.sampled_from([2, 5, 256]),
    st.integers(1, 3),
)
def test_any_crowding_and_groups(n_items, n_rows, missing, crowding, n_groups):
    x = responses(n_rows, n_items, seed=n_rows, missing=missing)
    group = (np.arange(n_rows) % n_groups).astype(np.int32)
    matrix = in_memory(x, group=group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strata, "_CROWDED", crowding)
        found = lci(matrix, take_census(matrix, n_groups).n)
    for i, j in itertools.combinations(range(n_items), 2):
        pair = found.value[i, j], found.coverage[j, i]
        np.testing.assert_allclose(pair, naive_lci(x, i, j, group), rtol=0, atol=1e-10)


def test_the_test_finds_a_planted_pair():
    x = responses(5000, 8, seed=3)
    x[:3500, 5] = x[:3500, 4]
    pairs = lci_dask.analyze(x, stats="lci", epsilon=0.1).pairs
    assert pairs[pairs.lci_dependent][["item_a", "item_b"]].to_numpy().tolist() == [["X5", "X6"]]
    assert (pairs.lci_threshold == 0.1).all()


def test_a_blind_test_clears_nothing():
    x = responses(3000, 50, seed=3)
    x[:2500, 5] = x[:2500, 4]
    result = lci_dask.analyze(x, stats="lci", epsilon=0.01)
    assert result.pairs.lci_dependent.isna().all()
    assert result.pairs.note.str.contains("coverage").all()
    assert result.most_suspect().empty


def test_a_larger_threshold_needs_more_coverage():
    x = responses(3000, 21, seed=3)
    lenient, strict = (lci_dask.analyze(x, stats="lci", epsilon=e).pairs for e in (0.01, 0.1))
    assert strict.lci_coverage.between(0.2, 0.5).all()
    assert lenient.lci_dependent.notna().all()
    assert strict.lci_dependent.isna().all()
