"""The first steps of every job that reads responses."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from lci_dask.engine.loading import Loaded, load
from lci_dask.errors import InputError
from lci_dask.io.codes import Codebook
from lci_dask.io.columns import Columns, choose_columns
from lci_dask.io.inputs import open_input
from lci_dask.io.parameters import Bank, read_bank
from lci_dask.io.scoring import Scorer
from lci_dask.io.source import Source
from lci_dask.responses.units import Design
from lci_dask.settings.exam import ExamJob
from lci_dask.workflows.contract import Context, Outcome, Plan


@dataclass(frozen=True)
class ExamInput:
    job: ExamJob
    source: Source
    columns: Columns
    bank: Bank | None

    @classmethod
    def of(cls, job: ExamJob, data: Any) -> Self:
        """Check the column names and the parameter table, without reading the responses."""
        if data is None and job.input is None:
            raise InputError("input is missing. Set it to the exam's file or folder.")
        source = open_input(job.input if data is None else data, job.encoding)
        columns, bank = choose_columns(source, job), None
        if job.parameters is not None and columns.items:
            bank = read_bank(job.parameters, columns.items, job.scaling)
            blank = {
                name: "its parameters are blank" for name in columns.items if name not in bank.items
            }
            columns = replace(columns, items=bank.items, set_aside=columns.set_aside | blank)
        return cls(job, source, columns, bank)

    @property
    def design(self) -> Design:
        return Design(weighted=self.job.weight is not None, clustered=self.job.psu is not None)

    def plan(self, run: Callable[[Context], Outcome], algorithm_version: int) -> Plan:
        sources = [self.source] if self.bank is None else [self.source, self.bank.source]

        def fingerprint() -> str:
            return hashlib.sha256("".join(s.fingerprint() for s in sources).encode()).hexdigest()

        return Plan(run, algorithm_version, fingerprint, sum((s.files for s in sources), ()))

    def load(self, context: Context) -> Loaded:
        job = self.job
        scorer = Scorer(self.columns, Codebook(job.missing), job.decimal, keep_ids=job.abilities)
        return load(self.source, scorer, job.chunk_rows, context.runner, context.progress)
