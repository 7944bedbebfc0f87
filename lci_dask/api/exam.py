"""The Python functions that read an exam."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from lci_dask.api.jobs import run_job
from lci_dask.workflows.pairs_table import most_suspect


@dataclass(frozen=True, repr=False)
class Analysis:
    pairs: pd.DataFrame
    items: pd.DataFrame
    notes: list[str]
    summary: dict[str, Any]  # examinees, items, log_likelihood, converged, passes, nodes

    def most_suspect(self, count: int = 10) -> pd.DataFrame:
        """The pairs that the command prints."""
        return most_suspect(self.pairs, count)[0]

    def __repr__(self) -> str:
        return "\n".join([*self.notes, self.most_suspect().to_string(index=False)])


def analyze(data: Any, **options: Any) -> Analysis:
    """Fit an exam and measure the dependence of every item pair.

    `data` is a path, a pandas or Dask DataFrame, or an (examinees, items) NumPy array: 1 is
    right, 0 is wrong, and a null or NaN was not presented. `options` are the command's, with
    underscores. Nothing is written unless `out` names a run directory. The current Dask client
    does the work if there is one. Bad input raises `InputError`.
    """
    outcome = run_job("analyze", data, options)
    return Analysis(**outcome.tables, notes=outcome.notes, summary=outcome.summary)
