"""A study's tables and notes, from its tallies."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from lci_dask.dependence.lci import LEAST_COVERAGE
from lci_dask.errors import listed
from lci_dask.settings.simulation import StudyJob
from lci_dask.simulation import paper
from lci_dask.simulation.detectors import DETECTORS
from lci_dask.simulation.ratios import DetectorTally, Tally
from lci_dask.simulation.replicate import Case
from lci_dask.workflows.contract import Outcome

# A test without thresholds scores a flagged pair 1.
_FLAGGED = 1.0
_SHARES = ("dependency", "independency", "dependency_se", "independency_se")
_TEXT, _COUNT, _REAL = "string", "int64", "float64"
_CURVES = {"case": _TEXT, "test": _TEXT, "threshold": _REAL} | dict.fromkeys(_SHARES, _REAL)
_RATIOS = _CURVES | {
    **dict.fromkeys(("replicates", "failed"), _COUNT),
    **dict.fromkeys(("paper_dependency", "paper_independency", "coverage", "any_false"), _REAL),
    **dict.fromkeys(("items", "examinees", "untested", "bounded", "unconverged"), _COUNT),
    "note": _TEXT,
}
_DISTRIBUTIONS = {"case": _TEXT, "test": _TEXT, "low": _REAL, "high": _REAL, "count": _COUNT}
_FAILURES = {"case": _TEXT, "replicate": _COUNT, "seed": _COUNT, "error": _TEXT}


@dataclass
class Ledger:
    """What is known of one case so far."""

    case: Case
    tally: Tally | None = None
    errors: dict[int, str] = field(default_factory=dict)

    def add(self, tally: Tally, errors: Mapping[int, str]) -> None:
        self.tally = tally if self.tally is None else self.tally + tally
        self.errors |= errors

    @property
    def count(self) -> int:
        return len(self.errors) + (self.tally.replicates if self.tally else 0)


def asked_thresholds(job: StudyJob, test: str) -> list[float]:
    key = DETECTORS[test].threshold_key
    return sorted(set(getattr(job, key))) if key else [_FLAGGED]


def tallied_thresholds(job: StudyJob) -> dict[str, list[float]]:
    """For each of the job's tests, the thresholds of the table and of the curves."""
    tests = (test for test in DETECTORS if test in job.stats)
    return {test: sorted({*asked_thresholds(job, test), *DETECTORS[test].curve}) for test in tests}


def outcome_of(job: StudyJob, ledgers: Sequence[Ledger], reused: int) -> Outcome:
    ratios: list[dict[str, Any]] = []
    curves: list[dict[str, Any]] = []
    distributions: list[tuple[Any, ...]] = []
    for ledger in ledgers:
        if (tally := ledger.tally) is None:
            continue
        for test, thresholds in tallied_thresholds(job).items():
            detector, sums, name = DETECTORS[test], tally.tests[test], ledger.case.name
            asked = asked_thresholds(job, test)
            for at, threshold in enumerate(thresholds):
                shown = threshold if detector.threshold_key else None
                row = {"case": name, "test": test, "threshold": shown, **_shares(sums, at)}
                if detector.curve:
                    curves.append(row)
                if threshold in asked:
                    ratios.append(row | _context(ledger, tally, test, threshold, at))
            bins = zip(detector.bins, detector.bins[1:], sums.first_pair, strict=False)
            distributions += [(name, test, *each) for each in bins if sums.first_pair.any()]
    failures = [
        (ledger.case.name, index, job.seed, error)
        for ledger in ledgers
        for index, error in sorted(ledger.errors.items())
    ]
    tables = {
        "ratios": _table(ratios, _RATIOS),
        "curves": _table(curves, _CURVES),
        "distributions": _table(distributions, _DISTRIBUTIONS),
        "failures": _table(failures, _FAILURES),
    }
    total = sum(ledger.count for ledger in ledgers)
    summary = {"replicates": total, "failed": len(failures), "from_checkpoints": reused}
    return Outcome(tables, list(_notes(ledgers, tables, reused)), summary)


def _table(rows: Sequence[Any], kinds: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def _shares(sums: DetectorTally, at: int) -> dict[str, float]:
    parts = (sums.dependency, sums.independency)
    values = [part.ratio(at) for part in parts] + [part.standard_error(at) for part in parts]
    return dict(zip(_SHARES, values, strict=True))


def _context(ledger: Ledger, tally: Tally, test: str, threshold: float, at: int) -> dict[str, Any]:
    case, sums = ledger.case, tally.tests[test]
    published = paper.published(case.paper_case or "", test, threshold) or (math.nan, math.nan)
    coverage = tally.mean_coverage() if "lci_coverage" in DETECTORS[test].columns else math.nan
    reasons = {
        "every replicate failed": not tally.replicates,
        "no dependent pair was tested": tally.replicates and not sums.dependency.n,
        "no independent pair was tested": tally.replicates and not sums.independency.n,
        "one replicate gives no standard error": 1
        in (sums.dependency.replicates, sums.independency.replicates),
        "LCI is blind: coverage is too low": coverage < LEAST_COVERAGE,
    }
    return {
        "replicates": tally.replicates,
        "failed": len(ledger.errors),
        "paper_dependency": published[0],
        "paper_independency": published[1],
        "coverage": coverage,
        "any_false": sums.independency.share_with_error(at),
        "items": case.n_items,
        "examinees": case.examinees,
        "untested": sums.untested,
        "bounded": tally.bounded,
        "unconverged": tally.unconverged,
        "note": "; ".join(reason for reason, applies in reasons.items() if applies) or None,
    }


def _notes(
    ledgers: Sequence[Ledger], tables: Mapping[str, pd.DataFrame], reused: int
) -> Iterator[str]:
    ratios, failures = tables["ratios"], tables["failures"]
    by_case = ratios.groupby("case", sort=False)[["bounded", "unconverged", "untested"]].max()
    if reused:
        yield f"Took {reused:,} replicates from checkpoints."
    if len(failures):
        yield (
            f"{len(failures):,} replicates failed, in {listed(failures['case'].unique())}, and are "
            f"not in the ratios. The failures table lists them. The first: {failures['error'][0]}."
        )
    counted = {
        "bounded": "replicates had a slope run off to its bound. They count as results",
        "unconverged": "replicates had a fit that did not converge. They count as results",
        "untested": "pairs could not be tested, and are not in the ratios",
    }
    for column, text in counted.items():
        if (counts := by_case[column]).any():
            yield f"In {listed(counts.index[counts > 0])}, {counts.sum():,} {text}."
    if len(blind := ratios["case"][ratios["coverage"] < LEAST_COVERAGE].unique()):
        yield (
            f"LCI's mean coverage is below {LEAST_COVERAGE} in {listed(blind)}. It is then near 0 "
            "for every pair, so its independency ratio says nothing."
        )
    cases = (ledger.case for ledger in ledgers)
    if resized := [c.name for c in cases if c.paper_case and c.examinees != paper.EXAMINEES]:
        yield f"The paper had {paper.EXAMINEES:,} examinees, unlike our {listed(resized)}."
