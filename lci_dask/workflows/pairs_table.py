"""The `pairs` table, and the order in which to look at it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lci_dask.dependence.core import LEAST_EXAMINEES, Exam, Findings
from lci_dask.dependence.lci import LEAST_COVERAGE
from lci_dask.dependence.network.verdicts import Verdict
from lci_dask.dependence.q3 import adjusted
from lci_dask.responses.arrays import Flags
from lci_dask.simulation.bootstrap import STATISTICS, Calibrated

BLIND = "LCI is blind: coverage is too low"
_NETWORK_COLUMNS = ("cmi", "log_odds", "log_odds_se", "p_value", "p_adjusted", "detectable_cmi")


def pairs_table(
    names: Sequence[str],
    exam: Exam,
    findings: Findings,
    epsilon: float | None,
    boot: Calibrated | None = None,
) -> pd.DataFrame:
    pairs = np.triu_indices(len(names), 1)
    labels = pd.array(names, "string")
    columns: dict[str, Any] = {
        "item_a": labels.take(pairs[0]),
        "item_b": labels.take(pairs[1]),
        "n": exam.census.n[pairs].astype(np.int64),
    }
    if findings.lci is not None:
        columns["lci"] = findings.lci.value[pairs]
        columns["lci_coverage"] = findings.lci.coverage[pairs]
        if epsilon is not None or boot is not None:
            threshold = np.full(len(pairs[0]), epsilon) if boot is None else boot.threshold[pairs]
            blind = findings.lci.blind(epsilon or 0)[pairs] | np.isnan(threshold)
            columns["lci_threshold"] = threshold
            columns["lci_dependent"] = pd.arrays.BooleanArray(columns["lci"] >= threshold, blind)
    if findings.q3 is not None:
        columns["q3"], columns["q3_adjusted"] = findings.q3[pairs], adjusted(findings.q3)[pairs]
    for name, values in (("g2", findings.g2), ("g2_p", findings.g2_p), ("x2", findings.x2)):
        if values is not None:
            columns[name] = values[pairs]
    cases = _cases(exam, findings, epsilon)
    if boot is not None:
        for name, p_values in zip(STATISTICS, boot.p_values, strict=True):
            if name in columns:
                columns[f"{name}_boot_p"] = p_values[pairs]
        copied = exam.screening.originals != np.arange(len(names))
        cases["no bootstrap for a duplicate"] = exam.testable & (copied | copied[:, None])
        cases["no bootstrap of Q3 and G² under sampling units"] = (
            exam.testable & exam.design.clustered
        )
    if network := findings.network:
        words = pd.array([None, "negligible", "inconclusive", "dependent"], "string")
        columns["verdict"] = words.take(network.verdict[pairs])
        columns |= {name: getattr(network, name)[pairs] for name in _NETWORK_COLUMNS}
        untested = exam.testable & (network.verdict == Verdict.NONE)
        copied = network.screening.originals != np.arange(len(names))
        cases["no verdict: see the item that it duplicates"] = untested & (copied | copied[:, None])
        cases["no verdict: the pair's evidence cannot be weighed"] = untested & ~(
            copied | copied[:, None]
        )
        capped = (network.verdict != Verdict.DEPENDENT) & (np.abs(network.log_odds) > 1.9)
        cases["log_odds is rough: one step cannot pass ±2"] = capped & (
            np.abs(network.log_odds) <= 2
        )
        cases["the shift has no standard error"] = (network.verdict > 0) & np.isnan(
            network.log_odds_se
        )
    codes = sum(
        applies[pairs].astype(np.int64) << bit for bit, applies in enumerate(cases.values())
    )
    kinds, places = np.unique(codes, return_inverse=True)
    notes = [
        "; ".join(n for bit, n in enumerate(cases) if kind >> bit & 1) or None for kind in kinds
    ]
    return pd.DataFrame({**columns, "note": pd.array(notes, "string").take(places)})


def _cases(exam: Exam, findings: Findings, epsilon: float | None) -> dict[str, Flags]:
    """Each note, and the (items, items) pairs that get it."""
    census, screening, testable = exam.census, exam.screening, exam.testable
    usable, cells = screening.usable, census.cells
    both_usable = usable & usable[:, None]
    few = census.n < LEAST_EXAMINEES
    cases = {
        "never answered together": census.n == 0,
        f"fewer than {LEAST_EXAMINEES} examinees answered both": few & (census.n > 0),
        "an item is constant among those who answered both": both_usable & ~few & ~testable,
        "identical responses (duplicates)": testable & (cells[1] + cells[2] == 0),
        "opposite responses": testable & (cells[0] + cells[3] == 0),
    }
    for obstacle in dict.fromkeys(screening.obstacles.values()):
        items = [item for item, found in screening.obstacles.items() if found is obstacle]
        hindered = np.isin(np.arange(len(usable)), items)
        cases[f"item_a: {obstacle.value}"] = np.broadcast_to(hindered[:, None], testable.shape)
        cases[f"item_b: {obstacle.value}"] = np.broadcast_to(hindered, testable.shape)
    if findings.lci is not None:
        cases[BLIND] = testable & findings.lci.blind(epsilon or 0)
    if findings.q3 is not None:
        cases["no Q3: the residuals do not vary"] = testable & np.isnan(findings.q3)
    if findings.g2_p is not None:
        cases["one sampling unit: no p-value"] = testable & np.isnan(findings.g2_p)
    if findings.fit is not None and (findings.q3 is not None or findings.g2 is not None):
        bounded = findings.fit.bounded[screening.places]
        cases["a slope ran off to its bound"] = testable & (bounded | bounded[:, None])
        cases["the fit did not converge"] = testable & (not findings.fit.converged)
    return cases


def is_blind(pairs: pd.DataFrame) -> pd.Series:
    return pairs["note"].str.contains(BLIND, regex=False).fillna(False).astype(bool)


def flagged(pairs: pd.DataFrame) -> pd.DataFrame:
    """The dependent pairs, strongest first: by their verdict, or else by the paper's test."""
    if "verdict" in pairs:
        return pairs[pairs["verdict"].eq("dependent").fillna(False)].sort_values(
            "cmi", ascending=False
        )
    if "lci_dependent" in pairs:
        return pairs[pairs["lci_dependent"].fillna(False)].sort_values("lci", ascending=False)
    return pairs[:0]


def most_suspect(pairs: pd.DataFrame, count: int) -> tuple[pd.DataFrame, str]:
    """The first `count` pairs by the best statistic at hand, and that order in words."""
    if "verdict" in pairs:
        # Dependent pairs by their size, and then the others by their evidence.
        dependent = pairs["verdict"].eq("dependent").fillna(False).astype(bool)
        size, order = pairs["cmi"].where(dependent, -pairs["p_value"]), "verdict"
    elif "q3" in pairs:
        # Less two standard errors, so that pairs seen by a handful do not crowd the top.
        size, order = pairs["q3_adjusted"].abs() - 2 / np.sqrt(pairs["n"].clip(1)), "adjusted Q3"
    elif "g2" in pairs:
        size, order = pairs["g2"], "G²"
    else:
        size, order = pairs["lci"].where(pairs["lci_coverage"] >= LEAST_COVERAGE), "LCI"
    return pairs.loc[size.dropna().nlargest(count).index], order
