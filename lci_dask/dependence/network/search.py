"""The search for arcs, which point forward in test order, and the verdict on every pair."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lci_dask.dependence.design_effects import upper_tail
from lci_dask.dependence.network.absent_arcs import ScoreTests, score_tests
from lci_dask.dependence.network.base import Base
from lci_dask.dependence.network.present_arcs import ArcTest, arc_information, arc_tests
from lci_dask.dependence.network.screen import strong_arcs
from lci_dask.irt.calibration import Fit
from lci_dask.irt.families import MAX_PARENTS, Arc
from lci_dask.progress import Progress
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.units import Design

_MOST_ROUNDS = 100
# The score test errs on the cautious side, so it nominates a little below the critical value.
_NOMINATION = 0.8
# Arcs somewhat below the least effect stay in the model, so that a refit decides the close cases.
_KEPT_SHARE = 0.5
# In a round, an arc waits while one this many times as strong is at large: it may be an echo.
_ECHO = 30.0


@dataclass(frozen=True)
class Standard:
    """What it takes to be called dependent."""

    alpha: float = 0.05  # family-wise
    min_effect: float = 0.002  # bits


@dataclass(frozen=True)
class Network:
    """Matrices are (items, items), [earlier, later] above the diagonal; NaN if not testable."""

    base: Base
    fit: Fit
    scores: ScoreTests  # of the last fit
    settled: bool  # the search ended by itself
    log_odds: Floats
    log_odds_se: Floats
    cmi: Floats
    p_value: Floats
    bits: Floats  # cmi for each squared logit


def search(
    base: Base, testable: Flags, design: Design, standard: Standard, progress: Progress
) -> Network:
    testable = np.triu(testable, 1)
    level = standard.alpha / max(int(testable.sum()), 1)
    critical, floor = float(ndtri(level / 2) ** 2), _KEPT_SHARE * standard.min_effect
    progress.stage("Network: first fit")
    seeds = strong_arcs(base.census, testable | testable.T)
    fit, unproven = base.first_fit(seeds), set(seeds)
    refused: dict[Arc, ArcTest | None] = {}
    for round_ in range(1, _MOST_ROUNDS + 1):
        progress.stage(f"Network: round {round_}")
        arcs, scores = fit.layout.families.arcs, score_tests(fit, base.census, design)
        open_pairs = testable.copy()
        for arc in (*arcs, *refused):
            open_pairs[arc] = False
        added = _nominate(scores, open_pairs, arcs, level, floor)
        tests: dict[Arc, ArcTest] = {}
        sizes = arc_information(fit, scores.counts)
        weak = sorted((arc for arc in arcs if sizes[arc] < floor), key=sizes.__getitem__)
        if round_ == _MOST_ROUNDS or not (added or weak):
            tests = arc_tests(base, fit, scores, critical)
            failed = (arc for arc in arcs if not _p_value(tests[arc], scores, arc) < level)
            weak = sorted(failed, key=lambda arc: np.nan_to_num(tests[arc].statistic))
        # Of a child's arcs only the weakest goes at a time, since they may stand in for each other.
        dropped = [] if added else list({arc[1]: arc for arc in reversed(weak)}.values())
        if round_ == _MOST_ROUNDS or not (added or dropped):
            break
        # An arc from the screen has not been nominated yet, so it may still be.
        refused |= {arc: tests.get(arc) for arc in dropped if arc not in unproven}
        unproven -= set(dropped)
        fit = base.refit(fit, {*arcs, *added} - set(dropped), added)
    return _conclude(base, fit, scores, not (added or dropped), testable, tests, refused)


def _p_value(test: ArcTest, scores: ScoreTests, arc: Arc) -> float:
    n_units = None if scores.n_units is None else scores.n_units[arc]
    return float(upper_tail(np.asarray(test.statistic), n_units))


def _nominate(
    scores: ScoreTests, open_pairs: Flags, arcs: Iterable[Arc], level: float, floor: float
) -> dict[Arc, float]:
    """The strongest arcs that share no item, each with a first shift."""
    statistic = np.where(open_pairs, np.nan_to_num(scores.statistic), 0)
    significant = upper_tail(statistic / _NOMINATION, scores.n_units) < level
    candidates = np.argwhere(significant & (scores.bits * scores.shift**2 >= floor))
    n_parents, taken, chosen, least = Counter(child for _, child in arcs), set[int](), {}, 0.0
    for parent, child in sorted(candidates.tolist(), key=lambda arc: -statistic[arc[0], arc[1]]):
        if statistic[parent, child] < least:
            break
        if taken.isdisjoint((parent, child)) and n_parents[child] < MAX_PARENTS:
            least = least or statistic[parent, child] / _ECHO
            taken |= {parent, child}
            chosen[parent, child] = float(scores.shift[parent, child])
    return chosen


def _conclude(
    base: Base,
    fit: Fit,
    scores: ScoreTests,
    settled: bool,
    testable: Flags,
    tests: dict[Arc, ArcTest],
    refused: dict[Arc, ArcTest | None],
) -> Network:
    shift, variance = scores.shift.copy(), scores.variance * scores.design_effect
    bits, statistic = scores.bits.copy(), scores.statistic
    cmi = np.minimum(bits * shift**2, 1)
    # Where a refit has spoken against an arc, the score test does not overrule it.
    overruled = {
        arc: test for arc, test in refused.items() if test and test.statistic < statistic[arc]
    }
    for arc, test in (overruled | tests).items():
        shift[arc], variance[arc], cmi[arc], statistic[arc] = (
            test.shift,
            test.variance,
            test.cmi,
            test.statistic,
        )
        bits[arc] = test.cmi / max(test.shift**2, 1e-12)
    p_value = upper_tail(statistic, scores.n_units)
    matrices = np.where(
        testable & ~np.isnan(p_value), (shift, np.sqrt(variance), cmi, p_value, bits), np.nan
    )
    return Network(base, fit, scores, settled, *matrices)
