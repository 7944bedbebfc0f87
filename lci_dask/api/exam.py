"""The Python functions that read an exam."""

import os
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from lci_dask.api.jobs import run_job
from lci_dask.api.reported import Reported
from lci_dask.errors import InputError
from lci_dask.io.storage import Place
from lci_dask.io.tables import from_parquet
from lci_dask.report.analysis import opening, sections
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import build_job
from lci_dask.workflows.abilities import FILES
from lci_dask.workflows.contract import Outcome
from lci_dask.workflows.pairs_table import most_suspect
from lci_dask.workflows.simulate import as_frame


class _Result(Reported):
    def _table(self, name: str, needs: str) -> pd.DataFrame:
        if name not in self.tables:
            raise AttributeError(f"this result has no {name} table, which needs {needs}")
        return self.tables[name]

    @property
    def latent(self) -> pd.DataFrame:
        return self._table("latent", "group, parameters or the Rasch model")

    @property
    def density(self) -> pd.DataFrame:
        return self._table("density", 'the network, or distribution="histogram"')

    @cached_property
    def abilities(self) -> pd.DataFrame:
        """Read from the run directory on first use, if there is one."""
        if self.out is not None and (parts := Place.of(self.out).matching(FILES)):
            return pd.concat([from_parquet(part.read()) for part in parts], ignore_index=True)
        return self._table("abilities", "abilities=True")


class Latent(_Result):
    def __repr__(self) -> str:
        return "\n".join([*self.notes, self.latent.to_string(index=False)])


class Analysis(_Result):
    @property
    def pairs(self) -> pd.DataFrame:
        return self.tables["pairs"]

    @property
    def items(self) -> pd.DataFrame:
        return self.tables["items"]

    @property
    def clusters(self) -> pd.DataFrame:
        return self._table("clusters", "network among the stats")

    @property
    def arcs(self) -> pd.DataFrame:
        return self._table("arcs", "network among the stats")

    @property
    def findings(self) -> list[str]:
        """The sentences that the report opens with."""
        chapters = opening(self._outcome)
        return [text for chapter in chapters for text in (*chapter.paragraphs, *chapter.points)]

    def most_suspect(self, count: int = 10) -> pd.DataFrame:
        """The pairs that the command prints."""
        return most_suspect(self.pairs, count)[0]

    def __repr__(self) -> str:
        lines = list(self.notes)
        for section in sections(self._outcome, brief=True):
            table = pd.DataFrame(section.rows, columns=section.headings)
            lines += (
                [section.title, table.to_string(index=False)] if len(table) else [section.title]
            )
        return "\n".join(lines)


class DataSet(_Result):
    @property
    def items(self) -> pd.DataFrame:
        return self.tables["items"]

    @property
    def positions(self) -> pd.DataFrame:
        return self._table("positions", "a key with booklets or positions")

    @cached_property
    def responses(self) -> pd.DataFrame:
        """A column for each item, read on first use; the other columns are the index."""
        assert self.out is not None
        place = Place.of(self.out) / "data"
        return as_frame(pq.read_table(place.path, filesystem=place.fs, partitioning=None))

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def convert(data: Any, out: str | os.PathLike[str], **options: Any) -> DataSet:
    """Score `data` once, and keep it in `out` as chunked Parquet. The rest is as for `analyze`."""
    return DataSet(*_run("convert", data, {**options, "out": out}))


def codes(data: Any, **options: Any) -> pd.DataFrame:
    """Each item's codes, and how these options would score them: the command's `--dry-run`."""
    return run_job("convert", data, {**options, "dry_run": True}).tables["codes"]


def _run(kind: str, data: Any, options: dict[str, Any]) -> tuple[Job, Outcome]:
    if options.get("dry_run"):
        raise InputError("dry_run gives no result of this kind. Call lci_dask.codes() instead.")
    outcome, named = run_job(kind, data, options), isinstance(data, str | os.PathLike)
    job = build_job({**options, "kind": kind, "input": data if named else None})
    return job, outcome


def analyze(data: Any, **options: Any) -> Analysis:
    """Fit an exam and measure the dependence of every item pair.

    `data` is a path, a pandas or Dask DataFrame, or an (examinees, items) NumPy array: 1 is
    right, 0 is wrong, and a null or NaN was not presented. `options` are the command's, with
    underscores. Nothing is written unless `out` names a run directory. The current Dask client
    does the work if there is one. Bad input raises `InputError`.
    """
    return Analysis(*_run("analyze", data, options))


def latent(data: Any, parameters: Any = None, **options: Any) -> Latent:
    """Estimate each group's ability distribution by Hanson's EM, the items being known.

    `parameters` is a path or a DataFrame. The rest is as for `analyze`.
    """
    return Latent(*_run("latent", data, {**options, "parameters": parameters}))
