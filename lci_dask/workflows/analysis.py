"""One exam: read it, fit the model, and measure every pair."""

from functools import partial
from typing import Any

from lci_dask.dependence.core import Exam, examine
from lci_dask.engine.loading import load
from lci_dask.errors import InputError
from lci_dask.io.codes import Codebook
from lci_dask.io.columns import Columns, choose_columns
from lci_dask.io.inputs import open_input
from lci_dask.io.scoring import Scorer
from lci_dask.io.source import Source
from lci_dask.io.tables import table_files
from lci_dask.irt.screening import LEAST_ITEMS
from lci_dask.irt.uncertainty import covariance
from lci_dask.settings.exam import AnalyzeJob
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.items_table import item_notes, items_table
from lci_dask.workflows.notes import fit_notes, lci_notes, row_notes
from lci_dask.workflows.pairs_table import pairs_table

ALGORITHM_VERSION = 1


def plan(job: AnalyzeJob, data: Any = None) -> Plan:
    if data is None and job.input is None:
        raise InputError("input is missing. Set it to the exam's file or folder.")
    source = open_input(job.input if data is None else data, job.encoding)
    columns = choose_columns(source, job)
    if len(columns.items) < LEAST_ITEMS:
        raise InputError(
            f"{source.label} has fewer than three item columns. {' '.join(columns.notes())} "
            "Give each item a column of its own, and check --items and --exclude."
        )
    run = partial(_analyse, job, source, columns)
    return Plan(run, ALGORITHM_VERSION, source.fingerprint, source.files)


def _analyse(job: AnalyzeJob, source: Source, columns: Columns, context: Context) -> Outcome:
    progress, names = context.progress, columns.items
    scorer = Scorer(columns, Codebook(job.missing))
    matrix = load(source, scorer, job.chunk_rows, context.runner, progress)
    progress.stage("Counting pairs")
    exam = Exam.of(matrix)
    _require_usable_items(exam, source, names)
    context.store.open(*table_files("pairs", "items"))

    findings = examine(exam, job.stats, progress, always_fit=True, max_passes=job.max_passes)
    fit = findings.fit
    assert fit is not None
    progress.stage("Standard errors")
    items = items_table(names, exam, fit, covariance(fit) if fit.converged else None, job.scaling)
    pairs = pairs_table(names, exam, findings, job.epsilon)

    notes = [*columns.notes(), *row_notes(exam.census), *fit_notes(names, exam, fit)]
    summary = {
        "examinees": int(exam.census.group_n.sum()),
        "items": len(names),
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "passes": fit.passes,
        "nodes": len(fit.likelihood.nodes),
    }
    return Outcome(
        {"pairs": pairs, "items": items}, notes + lci_notes(findings, job.epsilon), summary
    )


def _require_usable_items(exam: Exam, source: Source, names: tuple[str, ...]) -> None:
    if len(exam.screening.fitted) < LEAST_ITEMS:
        reasons = [f"{names[at]!r}: {note}" for at, note in item_notes(names, exam).items()]
        raise InputError(
            f"{source.label} has fewer than three usable items ({'; '.join(reasons[:8])}). "
            "Give at least three different items that have both right and wrong answers."
        )
