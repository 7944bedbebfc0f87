"""What a reader of the results should know, in sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lci_dask.dependence.core import Exam, Findings
from lci_dask.errors import listed
from lci_dask.irt.calibration import Fit
from lci_dask.irt.layout import SLOPE_BOUND
from lci_dask.responses.census import Census
from lci_dask.workflows.responses import examinee_notes


def row_notes(census: Census) -> list[str]:
    return examinee_notes(int(census.group_n.sum()), int(census.lengths[0]))


def fit_notes(names: Sequence[str], exam: Exam, fit: Fit) -> list[str]:
    screening, notes = exam.screening, []
    for obstacle in dict.fromkeys(screening.obstacles.values()):
        items = (names[item] for item, found in screening.obstacles.items() if found is obstacle)
        notes.append(f"Left out {listed(items)}: {obstacle.value}.")
    if copies := screening.copies():
        notes.append(
            f"Kept {listed(names[copy] for copy in copies)} out of the fit: each duplicates an "
            "earlier item, and takes its parameters."
        )
    if len(reversed_items := screening.fitted[fit.model.slopes[:, 0] < 0]):
        notes.append(
            f"Negative slope for {listed(names[item] for item in reversed_items)}: abler "
            "examinees do worse. Check for a reversed or wrong key."
        )
    if fit.bounded.any():
        notes.append(
            f"The slope of {listed(names[item] for item in screening.fitted[fit.bounded])} ran "
            f"off and was held at the bound of {SLOPE_BOUND:g}. Strong dependence or too few "
            "answers cause that, and it distorts Q3 and G² of other pairs too."
        )
    return notes + convergence_notes(fit)


def convergence_notes(fit: Fit) -> list[str]:
    note = (
        f"The fit did not converge in {fit.passes} passes, so its results are provisional. "
        "Raise --max-passes."
    )
    return [] if fit.converged else [note]


def fit_summary(fit: Fit, census: Census) -> dict[str, Any]:
    return {
        "examinees": int(census.group_n.sum()),
        "items": len(census.n),
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "passes": fit.passes,
        "nodes": fit.likelihood.rule.n_nodes,
        "trace": fit.ascent.trace,
    }


def lci_notes(findings: Findings, epsilon: float | None) -> list[str]:
    if findings.lci is None:
        return []
    measured = np.triu(~np.isnan(findings.lci.value), 1)
    blind = int((findings.lci.blind(epsilon or 0) & measured).sum())
    if not blind:
        return []
    return [
        f"LCI is blind for {blind:,} of {measured.sum():,} pairs: too few examinees share a "
        "pattern on the other items. A small LCI there does not show independence."
    ]
