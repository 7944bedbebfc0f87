"""What is shown of a study: a table for each case, laid out like the paper's Tables 1 to 3."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from lci_dask.report.digest import Section
from lci_dask.simulation.detectors import DETECTORS
from lci_dask.workflows.contract import Outcome

if TYPE_CHECKING:
    from lci_dask.report.figure import Picture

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


def pictures(outcome: Outcome) -> list["Picture"]:
    # The terminal's tables do not wait for Matplotlib.
    from lci_dask.report.study_figures import study_pictures

    return study_pictures(outcome.tables)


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
