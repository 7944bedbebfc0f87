"""The first steps of every job that reads responses: settle what is read, and how it is scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from lci_dask.engine.loading import count_codes, read
from lci_dask.errors import InputError, listed
from lci_dask.io.codes import Codebook, Meaning, canonical
from lci_dask.io.columns import Columns, choose_columns
from lci_dask.io.filters import RowFilter
from lci_dask.io.forms import Forms
from lci_dask.io.item_info import read_item_info
from lci_dask.io.key import Key, read_key
from lci_dask.io.marking import Marker
from lci_dask.io.rules import Rule, highest_scores, read_credit
from lci_dask.io.scoring import Scorer
from lci_dask.io.source import Source
from lci_dask.responses.units import Design
from lci_dask.settings.exam import ConvertJob, ExamJob, FittingJob
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.dry_run import codes_outcome
from lci_dask.workflows.exam_files import ExamFiles, carried
from lci_dask.workflows.responses import Responses

if TYPE_CHECKING:
    from lci_dask.io.parameters import Bank


@dataclass(frozen=True)
class ExamInput:
    job: ExamJob
    source: Source
    columns: Columns
    key: Key
    credit: Mapping[str, Rule]
    row_filter: RowFilter
    info: pd.DataFrame | None  # by item
    bank: "Bank | None"
    files: ExamFiles

    @classmethod
    def of(cls, job: ExamJob, data: Any) -> Self:
        """Check the column names and the small tables. A long form is widened first."""
        files = ExamFiles.of(job, data)
        job, source, tables = files.job, files.source, files.tables
        key = read_key(tables["key"].spell_like(source.names), job) if "key" in tables else None
        row_filter = RowFilter.of(job.where, source)
        others = dict.fromkeys(row_filter.columns, "--where") | dict.fromkeys(
            carried(job), "--carry"
        )
        columns, key = choose_columns(source, job, key, others)
        info = bank = None
        if "item_info" in tables:
            info = read_item_info(tables["item_info"], columns.items)
            columns = columns.without(_other_subjects(tables["item_info"].label, info, job.subject))
        if "parameters" in tables and columns.items and isinstance(job, FittingJob):
            # The item model loads SciPy's special functions, which a conversion does not need.
            from lci_dask.io.parameters import read_bank

            bank = read_bank(tables["parameters"], columns.items, job.scaling)
            blank = set(columns.items) - set(bank.items)
            columns = columns.without(dict.fromkeys(blank, "its parameters are blank"))
        credit = {}
        if "full_credit" in tables:
            credit = read_credit(tables["full_credit"].spell_like(columns.items))
        return cls(job, source, columns, key, credit, row_filter, info, bank, files)

    @property
    def design(self) -> Design:
        return Design(weighted=self.job.weight is not None, clustered=self.job.psu is not None)

    def notes(self) -> list[str]:
        return [*self.source.notes, *self.columns.notes()]

    def plan(self, run: Callable[[Context], Outcome], algorithm_version: int) -> Plan:
        if not self.columns.items:
            raise InputError(
                f"{self.source.label} has no item columns. {' '.join(self.notes()[1:])} "
                "Check --items and --exclude, or name a column of answer strings with --answers."
            )
        run = self._dry_run if self.job.dry_run else run
        return self.files.plan(run, algorithm_version)

    def read(self, context: Context) -> Responses:
        scorer = self._scorer(self._credit(context))
        scored = read(self.source, scorer, context.runner, context.progress)
        return Responses.of(self.source, scorer, scored, self.key, self.notes())

    def subjects(self, items: Sequence[str]) -> list[str]:
        """Blank for all, unless the item information names any."""
        if self.info is None or "subject" not in self.info:
            return [""] * len(items)
        subjects = self.info["subject"].reindex(list(items))
        # Gaps are only allowed beside a single subject.
        return list(subjects) if subjects.nunique() > 1 else [""] * len(items)

    def _dry_run(self, context: Context) -> Outcome:
        scorer = self._scorer(self._credit(context))
        counts = count_codes(self.source, scorer, context.runner, context.progress)
        return codes_outcome(self.columns.items, scorer.codebook, counts, self.notes())

    def _credit(self, context: Context) -> Mapping[str, Rule]:
        """Finding each item's highest score takes a pass of its own."""
        if not self.job.credits_highest:
            return self.credit
        scorer, keyed = self._scorer({}), {e.item for e in self.key.entries if e.answers}
        book, codes = scorer.codebook, dict[str, set[str]]()
        for at, cell, _ in count_codes(self.source, scorer, context.runner, context.progress):
            item, code = self.columns.items[at], canonical(cell)
            if item not in keyed and book.meaning(cell) is Meaning.UNKNOWN:
                codes.setdefault(item, set()).update({code} - book.wrong)
        return highest_scores(self.source.label, codes)

    def _scorer(self, credit: Mapping[str, Rule]) -> Scorer:
        job, columns, book = self.job, self.columns, Codebook.of(self.job)
        converting = isinstance(job, ConvertJob)
        raw = (
            {"key", "full_credit"} & set(self.files.tables) or job.credits_highest or columns.in_one
        )
        needs_marker = raw or book.tells_gaps_apart or job.wrong or job.dry_run or converting
        return Scorer(
            columns,
            book,
            Marker(columns, Forms.of(self.key, columns, credit), book) if needs_marker else None,
            self.row_filter,
            job.decimal,
            keep_ids=isinstance(job, FittingJob) and job.abilities,
            carried=tuple(dict.fromkeys((*columns.roles.values(), *carried(job)))) * converting,
        )


def _other_subjects(label: str, info: pd.DataFrame, subject: str | None) -> dict[str, str]:
    if subject is None or "subject" not in info:
        return {}
    others = info["subject"].fillna("").map(canonical) != canonical(subject)
    if others.all():
        raise InputError(
            f"{label} has no --subject {subject!r}. "
            f"Choose from {listed(info['subject'].dropna().unique())}."
        )
    return dict.fromkeys(info.index[others], "of another subject")
