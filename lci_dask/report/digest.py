"""An outcome as a few short tables of text, for the terminal and the page alike."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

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
        cells = [[_cell(name, value) for value in table[name].tolist()] for name in table]
        numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
        return cls(title, list(table), numeric, [list(row) for row in zip(*cells, strict=True)])


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return _FORMATS.get(column, "{:.3f}" if isinstance(value, float) else "{}").format(value)


def digest(job: Job, outcome: Outcome, *, brief: bool) -> list[Section]:
    """A `brief` digest fits a terminal."""
    module = import_module(f"lci_dask.report.{module_name(job)}")
    sections: list[Section] = module.sections(outcome, brief)
    return sections
