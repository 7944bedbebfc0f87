"""A job's files, opened: their column names and the small tables, but no responses."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Self, TypeVar

from lci_dask.engine.loading import read_long
from lci_dask.engine.runner import Runner
from lci_dask.errors import InputError
from lci_dask.io.codes import Codebook
from lci_dask.io.columns import check_roles
from lci_dask.io.filters import RowFilter
from lci_dask.io.inputs import Reading, open_input, open_small_table
from lci_dask.io.long_form import LongReader, long_columns
from lci_dask.io.small_table import SmallTable
from lci_dask.io.source import Source
from lci_dask.progress import Progress
from lci_dask.settings.exam import ConvertJob, ExamJob
from lci_dask.workflows.contract import Context, Outcome, Plan

_TABLES = ("layout", "key", "full_credit", "item_info", "parameters")
_Job = TypeVar("_Job", bound=ExamJob)
_Planner = Callable[[_Job, Any], Plan]


@dataclass(frozen=True)
class ExamFiles:
    job: ExamJob  # as it applies to the source's rows
    source: Source
    tables: Mapping[str, SmallTable]  # by the option that names them
    long: LongReader | None  # if the source has one row a response

    @classmethod
    def of(cls, job: ExamJob, data: Any) -> Self:
        if isinstance(data, cls):
            return data
        if data is None and job.input is None:
            raise InputError("input is missing. Set it to the exam's file or folder.")
        tables, book = _small_tables(job), Codebook.of(job)
        _check_scoring(job)
        spared = book.omitted | book.not_reached | book.wrong
        how = Reading(job.encoding, job.delimiter, job.sheet, tables.get("layout"), spared)
        source = open_input(job.input if data is None else data, how)
        for name in carried(job):
            check_roles(source, {"carry": name})
        if (names := long_columns(source, job)) is None:
            return cls(job, source, tables, None)
        check_roles(source, job.roles())
        others = dict.fromkeys(n for n in (*job.roles().values(), *carried(job)) if n != names.id)
        long = LongReader(names, tuple(others), RowFilter.of(job.where, source))
        return cls(job, source, tables, long)

    def widened(self, runner: Runner, progress: Progress) -> Self:
        """With one row an examinee."""
        assert self.long is not None
        job = self.job.model_copy(update={"id": self.long.names.id, "where": ()})
        source = read_long(self.source, self.long, runner, progress)
        return replace(self, job=job, source=source, long=None)

    def plan(self, run: Callable[[Context], Outcome], algorithm_version: int) -> Plan:
        sources = [self.source, *(table.source for table in self.tables.values())]

        def fingerprint() -> str:
            parts = zip(("", *self.tables), sources, strict=True)
            text = "".join(option + source.fingerprint() for option, source in parts)
            return hashlib.sha256(text.encode()).hexdigest()

        return Plan(run, algorithm_version, fingerprint, sum((s.files for s in sources), ()))


def long_form_on_workers(algorithm_version: int) -> Callable[[_Planner[_Job]], _Planner[_Job]]:
    """Put off planning for a long form, whose items are not known until workers have read it."""

    def decorate(planner: _Planner[_Job]) -> _Planner[_Job]:
        @wraps(planner)
        def plan(job: _Job, data: Any = None) -> Plan:
            files = ExamFiles.of(job, data)

            def run(context: Context) -> Outcome:
                return planner(job, files.widened(context.runner, context.progress)).run(context)

            return files.plan(run, algorithm_version) if files.long else planner(job, files)

        return plan

    return decorate


def _small_tables(job: ExamJob) -> dict[str, SmallTable]:
    given = {option: getattr(job, option, None) for option in _TABLES}
    if job.credits_highest:
        del given["full_credit"]
    return {
        option: open_small_table(table, option.replace("_", " ").removesuffix("s"), job.headings())
        for option, table in given.items()
        if table is not None
    }


def carried(job: ExamJob) -> tuple[str, ...]:
    return job.carry if isinstance(job, ConvertJob) else ()


def _check_scoring(job: ExamJob) -> None:
    if job.key is None and job.by_position:
        raise InputError("--by-position needs a --key that says which item stands where.")
    if job.subject is not None and job.key is None and job.item_info is None:
        raise InputError("--subject needs a --key or --item-info that gives each item's subject.")
