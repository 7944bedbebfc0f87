"""The tests that a study applies. A new test is one more entry in `DETECTORS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from lci_dask.dependence.core import Findings
from lci_dask.responses.arrays import Floats
from lci_dask.simulation.bootstrap import Calibrated

Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Measured(Findings):
    """A replicate's findings, and its bootstrap if it had one."""

    bootstrap: Calibrated | None


@dataclass(frozen=True)
class Detector:
    """A pair is flagged where its score reaches the threshold; NaN means that it has no test."""

    label: str
    # The columns kept for each pair, the statistic first, as (items, items) matrices.
    columns: Mapping[str, Callable[[Measured], Floats]]
    score: Callable[[Columns], Floats]  # from those columns, and `n`
    # The job's key that lists thresholds. Without one, the score is a flag, 0 or 1.
    threshold_key: str | None = None
    threshold_label: str = ""
    curve: tuple[float, ...] = ()  # the thresholds of the ratio curves
    bins: tuple[float, ...] = ()  # the edges of the statistic's histogram

    @property
    def statistic(self) -> str:
        return next(iter(self.columns))


def _found(name: str, part: str | None = None) -> Callable[[Measured], Floats]:
    def pick(findings: Measured) -> Floats:
        found = getattr(findings, name)
        return np.asarray(found if part is None else getattr(found, part))

    return pick


def _bootstrap_p(findings: Measured) -> Floats:
    assert findings.bootstrap is not None
    return np.asarray(findings.bootstrap.p_values[0])


def _bootstrap_flags(findings: Measured) -> Floats:
    assert findings.bootstrap is not None
    assert findings.lci is not None
    threshold = findings.bootstrap.threshold
    return np.where(np.isnan(threshold), np.nan, findings.lci.value >= threshold)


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
    "network": Detector(
        "Network",
        {
            **{name: _found("network", name) for name in ("cmi", "log_odds", "p_adjusted")},
            "network_dependent": _found("network", "flags"),
        },
        itemgetter("network_dependent"),
        bins=_decades(-8, 0, 6),
    ),
    "lci_bootstrap": Detector(
        "LCI, bootstrap",
        {"lci_boot_p": _bootstrap_p, "lci_boot_dependent": _bootstrap_flags},
        itemgetter("lci_boot_dependent"),
        bins=tuple(step / 20 for step in range(21)),
    ),
}
