"""What is shown of a study: a table for each case, laid out like the paper's Tables 1 to 3."""

from typing import Any

import pandas as pd

from lci_dask.report.chapter import Chapter
from lci_dask.report.digest import Section
from lci_dask.simulation.detectors import DETECTORS
from lci_dask.workflows.contract import Outcome

_HEADINGS = {
    "dependency": "dependency",
    "dependency_se": "se",
    "paper_dependency": "paper",
    "independency": "independency",
    "independency_se": "se",
    "paper_independency": "paper",
    "coverage": "coverage",
    "any_false": "any false",
}
_SHOWN_FAILURES = 100


def sections(outcome: Outcome, brief: bool) -> list[Section]:
    cases = outcome.tables["ratios"].groupby("case", sort=False)
    shown = [_case_section(rows) for _, rows in cases]
    if not brief and len(failures := outcome.tables["failures"]):
        first = failures.head(_SHOWN_FAILURES)
        shown.append(Section.of(f"Failed replicates: {len(first)} of {len(failures):,}", first))
    return shown


def chapters(outcome: Outcome) -> list[Chapter]:
    # The terminal's tables do not wait for Matplotlib.
    from lci_dask.report.study_figures import study_pictures

    ratios = outcome.tables["ratios"]
    lead = (
        "How often each test was right on simulated exams, where the truth is known. In each "
        "case, this test did best on the lower of its two ratios:"
    )
    best = [_best(rows) for _, rows in ratios.groupby("case", sort=False)]
    return [
        Chapter("Finding", [lead], best),
        Chapter("Ratios", tables=sections(outcome, brief=False)),
        Chapter("Figures", pictures=study_pictures(outcome.tables)),
    ]


def _best(rows: pd.DataFrame) -> str:
    lower, case = rows[["dependency", "independency"]].min(axis=1), f"Case ({rows['case'].iloc[0]})"
    if not lower.count():
        return f"{case}: no test gave a result."
    best = rows.loc[lower.idxmax()]
    shares = {
        "found {:.1%} of the dependent pairs": best["dependency"],
        "left {:.1%} of the independent pairs alone": best["independency"],
    }
    deeds = " and ".join(text.format(share) for text, share in shares.items() if pd.notna(share))
    return f"{case}: {_test_label(best['test'], best['threshold'])} {deeds}."


def _case_section(rows: pd.DataFrame) -> Section:
    case = rows.iloc[0]
    title = (
        f"Case ({case['case']}): {case['items']:,} items, {case['examinees']:,} examinees, "
        f"{case['replicates']:,} replicate{'' if case['replicates'] == 1 else 's'}"
    )
    if case["failed"]:
        title += f", and {case['failed']:,} that failed"
    table = rows[list(_HEADINGS)].dropna(axis=1, how="all")
    headings = ["CI test", *(_HEADINGS[column] for column in table)]
    table.insert(0, "test", list(map(_test_label, rows["test"], rows["threshold"])))
    section = Section.of(title, table)
    return Section(title, headings, section.numeric, section.rows)


def _test_label(test: str, threshold: Any) -> str:
    detector = DETECTORS[test]
    if pd.isna(threshold):
        return detector.label
    value = f"{threshold:.2f}" if round(threshold, 2) == threshold else f"{threshold:g}"
    return f"{detector.label} ({detector.threshold_label} = {value})"
