"""An outcome as a few short tables of text, for the terminal and the page alike."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pandas as pd

from lci_dask.settings.base import Job
from lci_dask.settings.kinds import module_name
from lci_dask.workflows.contract import Outcome

_FORMATS = {
    "n": "{:,}",
    "g2": "{:,.1f}",
    "x2": "{:,.1f}",
    "g2_p": "{:.2g}",
    "lci": "{:.4f}",
    "cmi": "{:.4f}",
    "detectable_cmi": "{:.4f}",
    "log_odds": "{:z.2f}",
    "p_adjusted": "{:.2g}",
    "lci_coverage": "{:.2f}",
}


@dataclass(frozen=True)
class Section:
    title: str
    headings: list[str]
    numeric: list[bool]  # for each heading
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, table: pd.DataFrame) -> "Section":
        """Columns with nothing in them are left out."""
        table = table.dropna(axis=1, how="all") if len(table) else table
        cells = [_cells(name, table[name]) for name in table]
        numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
        return cls(title, list(table), numeric, [list(row) for row in zip(*cells, strict=True)])


def _cells(name: str, column: pd.Series) -> list[str]:
    places, values = pd.factorize(column)
    if column.dtype.kind == "b":
        texts = ["yes" if value else "no" for value in values]
    else:
        pattern = _FORMATS.get(name, "{:z.3f}" if column.dtype.kind == "f" else "{}")
        texts = list(map(pattern.format, values.tolist()))
    cells: list[str] = np.array([*texts, ""], object)[places].tolist()
    return cells


def digest(job: Job, outcome: Outcome, *, brief: bool) -> list[Section]:
    """A `brief` digest fits a terminal."""
    module = import_module(f"lci_dask.report.{module_name(job)}")
    sections: list[Section] = module.sections(outcome, brief)
    return sections
