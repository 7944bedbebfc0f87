"""The tests that a study applies. A new test is one more entry in `DETECTORS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from lci_dask.dependence.core import Findings
from lci_dask.responses.arrays import Floats

Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Detector:
    """A pair is flagged where its score reaches the threshold; NaN means that it has no test."""

    label: str
    # The columns kept for each pair, the statistic first, as (items, items) matrices.
    columns: Mapping[str, Callable[[Findings], Floats]]
    score: Callable[[Columns], Floats]  # from those columns, and `n`
    # The job's key that lists thresholds. Without one, the score is a flag, 0 or 1.
    threshold_key: str | None = None
    threshold_label: str = ""
    curve: tuple[float, ...] = ()  # the thresholds of the ratio curves
    bins: tuple[float, ...] = ()  # the edges of the statistic's histogram

    @property
    def statistic(self) -> str:
        return next(iter(self.columns))


def _found(name: str, part: str | None = None) -> Callable[[Findings], Floats]:
    def pick(findings: Findings) -> Floats:
        found = getattr(findings, name)
        return np.asarray(found if part is None else getattr(found, part))

    return pick


def _fisher_z(columns: Columns) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.arctanh(np.abs(columns["q3"])) * np.sqrt(columns["n"] - 3)
    return np.where(columns["n"] > 3, z, np.nan)


def _decades(first: int, last: int, steps: int) -> tuple[float, ...]:
    # Rounded, so that a curve passes through the very thresholds that people type.
    powers = np.logspace(first, last, (last - first) * steps + 1)
    return tuple(float(f"{power:.3g}") for power in powers)


# In the order of the paper's tables.
DETECTORS = {
    "lci": Detector(
        "LCI",
        {"lci": _found("lci", "value"), "lci_coverage": _found("lci", "coverage")},
        itemgetter("lci"),
        "epsilon",
        "ε",
        curve=_decades(-4, 0, 16),
        bins=_decades(-5, 0, 12),
    ),
    "g2": Detector(
        "G²",
        {"g2": _found("g2")},
        itemgetter("g2"),
        "g2_cutoff",
        "cut-off",
        curve=_decades(-1, 5, 8),
        bins=_decades(-4, 8, 4),
    ),
    "q3": Detector(
        "Q3",
        {"q3": _found("q3")},
        _fisher_z,
        "q3_cutoff",
        "|z|",
        curve=_decades(-1, 3, 12),
        bins=tuple(step / 100 for step in range(-100, 101)),
    ),
}
