"""Tallies against ratios computed the plain way."""

import numpy as np
import pytest

from lci_dask.simulation.ratios import tally

THRESHOLDS = {"lci": [0.2, 0.5]}


def columns_of(lci, dependent):
    fit = {"slope_at_bound": np.zeros_like(dependent), "converged": np.ones_like(dependent)}
    return {"lci": lci, "lci_coverage": lci, "dependent": dependent, **fit}


@pytest.fixture
def columns():
    lci = np.random.default_rng(1).integers(0, 10, (40, 12)) / 10
    return columns_of(lci, np.tile(np.arange(12) >= 8, (40, 1)))


def test_ratios_are_means_over_replicates_with_their_standard_errors(columns):
    sums = tally(columns, THRESHOLDS).tests["lci"]
    for at, epsilon in enumerate(THRESHOLDS["lci"]):
        # Some values equal the threshold, and the paper's rule flags those.
        flagged = columns["lci"] >= epsilon
        for part, right in (sums.dependency, flagged[:, 8:]), (sums.independency, ~flagged[:, :8]):
            shares = right.mean(axis=1)
            assert part.ratio(at) == pytest.approx(shares.mean())
            assert part.standard_error(at) == pytest.approx(shares.std(ddof=1) / np.sqrt(40))
            assert part.share_with_error(at) == pytest.approx((shares < 1).mean())
    assert sums.first_pair.sum() == 40


def test_tallies_merge_exactly_in_any_order(columns):
    whole = tally(columns, THRESHOLDS)
    cuts = (slice(33, 40), slice(0, 0), slice(0, 1), slice(1, 33))
    parts = [tally({k: v[cut] for k, v in columns.items()}, THRESHOLDS) for cut in cuts]
    merged = sum(parts[1:], start=parts[0])
    assert merged.mean_coverage() == whole.mean_coverage() == pytest.approx(columns["lci"].mean())
    ours, theirs = merged.tests["lci"].independency, whole.tests["lci"].independency
    assert (ours.ratio(1), ours.standard_error(1)) == (theirs.ratio(1), theirs.standard_error(1))


def test_a_pair_without_a_statistic_is_counted_and_is_no_decision():
    lci = np.array([[np.nan, 0.1, 0.9], [0.1, np.nan, np.nan]])
    sums = tally(columns_of(lci, np.zeros((2, 3), bool)), THRESHOLDS).tests["lci"]
    assert (sums.untested, sums.independency.ratio(0)) == (3, pytest.approx(2 / 3))
    assert np.isnan([sums.dependency.ratio(0), sums.dependency.standard_error(0)]).all()
