"""One exam: read it, divide it where it must be, fit the model, and measure every pair."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import pandas as pd

from lci_dask.dependence.core import Exam
from lci_dask.errors import InputError, listed
from lci_dask.io.columns import set_aside_notes
from lci_dask.io.storage import Place
from lci_dask.io.tables import to_parquet
from lci_dask.irt.calibration import Fit
from lci_dask.irt.screening import LEAST_ITEMS
from lci_dask.settings.exam import AnalyzeJob
from lci_dask.workflows import abilities, verdicts
from lci_dask.workflows.annotations import annotated
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.exam_files import long_form_on_workers
from lci_dask.workflows.exam_input import ExamInput
from lci_dask.workflows.notes import row_notes
from lci_dask.workflows.parts import Part, divide, merged
from lci_dask.workflows.scale import Scale

ALGORITHM_VERSION = 1


@long_form_on_workers(ALGORITHM_VERSION)
def plan(job: AnalyzeJob, data: Any = None) -> Plan:
    given = ExamInput.of(job, data)
    if len(given.columns.items) < LEAST_ITEMS:
        raise InputError(
            f"{given.source.label} has fewer than three item columns. {' '.join(given.notes())} "
            "Give each item a column of its own, or name a column of answer strings with "
            "--answers, and check --items and --exclude."
        )
    if given.bank and len(given.bank.dimensions) > 1:
        raise InputError(
            f"analyze works in one dimension, and the parameters have "
            f"{listed(given.bank.dimensions)}. "
            "Analyse each subject by itself with --items and a 'slope' column."
        )
    kept = {given.columns.items[at] for at in verdicts.kept_items(given.columns.items, job.keep)}
    return given.plan(partial(_analyse, job, given, kept), ALGORITHM_VERSION)


def _analyse(job: AnalyzeJob, given: ExamInput, kept: set[str], context: Context) -> Outcome:
    responses, label = given.read(context), given.source.label
    names, loaded = responses.names, responses.load(job.chunk_rows)
    context.progress.stage("Counting pairs")

    def exam_of(matrix: Any, items: Sequence[str]) -> Exam:
        bank = None if given.bank is None else given.bank.select(items).model
        return Exam.of(matrix, len(loaded.groups) or 1, given.design, bank)

    whole = exam_of(loaded.matrix, names)
    division = divide(names, whole.census, given.subjects(names), calibrated=bool(given.bank))
    if not division.parts:
        raise InputError(f"{label} has fewer than three usable items in every subject.")
    scales = []
    for number, part in enumerate(division.parts, 1):
        own, exam = tuple(names[item] for item in part.items.tolist()), whole
        if own != names:
            exam = exam_of(
                loaded.matrix.transform(methodcaller("select", part.items), len(own)), own
            )
        folder = f"part-{number}/" * bool(part.name)
        scales.append(Scale.of(job, label, own, loaded.groups, exam, part.share, folder))
    files = dict.fromkeys(file for scale in scales for file in scale.files)
    run = context.store.open(*files, *[abilities.FILES] * job.abilities)

    outcomes, fits = zip(*(scale.analyse(kept, context, run) for scale in scales), strict=True)
    outcome = annotated(merged(names, whole.census, division, outcomes), responses, given.info)
    notes = [
        *responses.notes,
        *row_notes(whole.census),
        *set_aside_notes({names[item]: why for item, why in division.set_aside.items()}),
        *division.notes,
    ]
    tables = outcome.tables
    if job.abilities:
        context.progress.stage("Abilities")
        tables = tables | _abilities(division.parts, fits, job.id, run)
    return replace(outcome, tables=tables, notes=notes + outcome.notes)


def _abilities(
    parts: Sequence[Part], fits: Sequence[Fit], id_name: str | None, run: Place | None
) -> dict[str, pd.DataFrame]:
    """Several parts give a pair of columns each, as several dimensions do."""
    if len(parts) == 1:
        return abilities.estimate_abilities(fits[0], ["theta"], id_name, run)
    columns = {}
    for part, fit in zip(parts, fits, strict=True):
        own = abilities.estimate_abilities(fit, ["theta"], id_name, None)["abilities"]
        columns[own.columns[0]] = own.iloc[:, 0]
        columns |= {f"theta_{part.name}{end}": own[f"theta{end}"] for end in ("", "_se")}
    table = pd.DataFrame(columns)
    lacking = table.iloc[:, 1:].isna().any(axis=1)
    table["note"] = pd.Series("no answers in a part", table.index, "string").where(lacking)
    if run is None:
        return {"abilities": table}
    (run / abilities.FILES.replace("*", f"{0:012}")).write(to_parquet(table))
    return {}
