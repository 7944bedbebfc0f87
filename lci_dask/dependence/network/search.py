"""The search for arcs, which point forward in test order, and the verdict on every pair."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.special import ndtri

from lci_dask.dependence.design_effects import upper_tail
from lci_dask.dependence.network.absent_arcs import ScoreTests, score_tests
from lci_dask.dependence.network.base import Base
from lci_dask.dependence.network.present_arcs import ArcTest, arc_information, arc_tests
from lci_dask.dependence.network.screen import masked_arcs, partial_correlations, strong_arcs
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
    without_arcs: Fit | None  # if the search passed through it
    settled: bool  # the search ended by itself
    log_odds: Floats
    log_odds_se: Floats
    cmi: Floats
    p_value: Floats
    bits: Floats  # cmi for each squared logit


def search(
    base: Base, testable: Flags, design: Design, standard: Standard, progress: Progress
) -> Network:
    """Add arcs until none is nominated, drop those without support, and repeat until at rest."""
    partials, testable = partial_correlations(base.census, testable), np.triu(testable, 1)
    level = standard.alpha / max(int(testable.sum()), 1)
    floor = _KEPT_SHARE * standard.min_effect
    progress.stage("Network: first fit")
    guessed = strong_arcs(partials)
    fit, nominated = base.first_fit(guessed), set[Arc]()
    refused: dict[Arc, ArcTest] = {}
    # With no arc to start from, the first fit is likely to be the last.
    without_arcs = polished = None if guessed else (fit := base.polish(fit))
    for round_ in count(1):
        progress.stage(f"Network: round {round_}")
        arcs, last = fit.layout.families.arcs, round_ >= _MOST_ROUNDS
        open_pairs = _without(testable, (*arcs, *nominated))
        open_pairs[
            :, [f.child for f in fit.layout.families if f.states.shape[1] >= MAX_PARENTS]
        ] = False
        masked, calmed = masked_arcs(partials, fit.model, _without(open_pairs, guessed))
        masked = _disjoint(masked)
        if masked and not last:
            guessed |= masked
            fit = base.refit(replace(fit, model=calmed), {*arcs, *masked}, masked)
            continue
        scores = score_tests(fit, base.census, design)
        candidates = _candidates(scores, open_pairs, level, floor)
        added, dropped = _nominate(scores, candidates), _too_small(fit, scores, floor)
        if last or not (added or dropped):
            if fit is not polished:
                polished = fit = base.polish(fit)
                scores = score_tests(fit, base.census, design)
            tests = arc_tests(base, fit, scores, float(ndtri(level / 2) ** 2))
            failed = (arc for arc in arcs if not _p_value(tests[arc], scores, arc) < level)
            dropped = dropped or _weakest(
                {arc: np.nan_to_num(tests[arc].statistic) for arc in failed}
            )
            if last or not dropped:
                break
            refused |= {arc: tests[arc] for arc in dropped}
        # An arc is nominated once at most, so the search ends.
        nominated |= set(added)
        fit = base.refit(fit, {*arcs, *added} if added else set(arcs) - dropped, added)
        if round_ == 1 and added and len(added) == candidates.sum():
            # Likely the last fit, which would otherwise be tested twice.
            polished = fit = base.polish(fit)
    estimates = _estimates(scores, testable, tests, refused)
    return Network(base, fit, scores, without_arcs, not (added or dropped), *estimates)


def _without(pairs: Flags, arcs: Iterable[Arc]) -> Flags:
    pairs = pairs.copy()
    for arc in arcs:
        pairs[arc] = False
    return pairs


def _disjoint(arcs: Mapping[Arc, float]) -> dict[Arc, float]:
    """Each arc in turn, unless it shares an item with one before it."""
    taken, chosen = set[int](), {}
    for arc, shift in arcs.items():
        if taken.isdisjoint(arc):
            taken.update(arc)
            chosen[arc] = shift
    return chosen


def _too_small(fit: Fit, scores: ScoreTests, floor: float) -> set[Arc]:
    sizes = arc_information(fit, scores.counts)
    return _weakest({arc: size for arc, size in sizes.items() if size < floor})


def _weakest(strengths: Mapping[Arc, float]) -> set[Arc]:
    """One arc of a child goes at a time, since its arcs may stand in for each other."""
    ranked = sorted(strengths, key=strengths.__getitem__, reverse=True)
    return set({arc[1]: arc for arc in ranked}.values())


def _p_value(test: ArcTest, scores: ScoreTests, arc: Arc) -> float:
    n_units = None if scores.n_units is None else scores.n_units[arc]
    return float(upper_tail(np.asarray(test.statistic), n_units))


def _candidates(scores: ScoreTests, open_pairs: Flags, level: float, floor: float) -> Flags:
    significant = upper_tail(scores.statistic / _NOMINATION, scores.n_units) < level
    return np.asarray(open_pairs & significant & (scores.bits * scores.shift**2 >= floor))


def _nominate(scores: ScoreTests, candidates: Flags) -> dict[Arc, float]:
    """The strongest arcs that share no item, each with a first shift."""
    statistic = np.where(candidates, scores.statistic, 0)
    strong = [(j, k) for j, k in np.argwhere(statistic > statistic.max() / _ECHO).tolist()]
    return _disjoint(
        {arc: scores.shift[arc] for arc in sorted(strong, key=lambda arc: -statistic[arc])}
    )


def _estimates(
    scores: ScoreTests, testable: Flags, tests: dict[Arc, ArcTest], refused: dict[Arc, ArcTest]
) -> Floats:
    """The network's matrices, in order."""
    shift, variance = scores.shift.copy(), scores.variance * scores.design_effect
    bits, statistic = scores.bits.copy(), scores.statistic
    cmi = np.minimum(bits * shift**2, 1)
    # Where a refit has spoken against an arc, the score test does not overrule it.
    overruled = {arc: test for arc, test in refused.items() if test.statistic < statistic[arc]}
    for arc, test in (overruled | tests).items():
        shift[arc], variance[arc], cmi[arc], statistic[arc] = (
            test.shift,
            test.variance,
            test.cmi,
            test.statistic,
        )
        bits[arc] = test.cmi / max(test.shift**2, 1e-12)
    p_value = upper_tail(statistic, scores.n_units)
    return np.where(
        testable & ~np.isnan(p_value), (shift, np.sqrt(variance), cmi, p_value, bits), np.nan
    )
