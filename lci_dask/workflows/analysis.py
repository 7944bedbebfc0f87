"""One exam: read it, fit the model, and measure every pair."""

from functools import partial
from typing import Any

from lci_dask.dependence.core import Exam, examine
from lci_dask.dependence.network.search import Standard
from lci_dask.errors import InputError, listed
from lci_dask.io.source import Source
from lci_dask.io.tables import table_files
from lci_dask.irt.drift import drift
from lci_dask.irt.screening import LEAST_ITEMS
from lci_dask.irt.uncertainty import uncertainty
from lci_dask.settings.exam import AnalyzeJob
from lci_dask.workflows import abilities, bootstrap, verdicts
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.exam_input import ExamInput
from lci_dask.workflows.items_table import item_notes, items_table, with_drift
from lci_dask.workflows.latent_table import latent_table, small_group_notes
from lci_dask.workflows.notes import fit_notes, fit_summary, lci_notes, row_notes
from lci_dask.workflows.pairs_table import pairs_table

ALGORITHM_VERSION = 1


def plan(job: AnalyzeJob, data: Any = None) -> Plan:
    given = ExamInput.of(job, data)
    if len(given.columns.items) < LEAST_ITEMS:
        raise InputError(
            f"{given.source.label} has fewer than three item columns. "
            f"{' '.join(given.columns.notes())} "
            "Give each item a column of its own, and check --items and --exclude."
        )
    if given.bank and len(given.bank.dimensions) > 1:
        raise InputError(
            f"analyze works in one dimension, and the parameters have "
            f"{listed(given.bank.dimensions)}. "
            "Analyse each subject by itself with --items and a 'slope' column."
        )
    verdicts.kept_items(given.columns.items, job.keep)
    return given.plan(partial(_analyse, job, given), ALGORITHM_VERSION)


def _analyse(job: AnalyzeJob, given: ExamInput, context: Context) -> Outcome:
    progress, names, loaded = context.progress, given.columns.items, given.load(context)
    progress.stage("Counting pairs")
    bank = None if given.bank is None else given.bank.model
    exam = Exam.of(loaded.matrix, len(loaded.groups) or 1, given.design, bank)
    _require_usable_items(exam, given.source, names)
    notes = [*given.columns.notes(), *row_notes(exam.census)]
    with_latent = bool(loaded.groups or given.bank or job.model == "rasch")
    if with_latent:
        notes += small_group_notes(given.source.label, loaded.groups, exam.census, 1)
    files = table_files("pairs", "items", *["latent"] * with_latent)
    # The bootstrap draws from the network.
    stats = {*job.stats, *["network"] * bool(job.bootstrap)}
    if "network" in stats:
        files += [*table_files(*verdicts.TABLES), verdicts.MODEL_FILE]
    run = context.store.open(
        *files, *[abilities.FILES] * job.abilities, *[bootstrap.FILES] * bool(job.bootstrap)
    )

    findings = examine(
        exam,
        stats,
        progress,
        item_model=job.model,
        standard=Standard(job.alpha, job.min_effect),
        always_fit=True,
        max_passes=job.max_passes,
    )
    boot = bootstrap.bootstrap(job, exam, findings, context, run) if job.bootstrap else None
    fit = findings.fit
    assert fit is not None
    progress.stage("Standard errors")
    errors = uncertainty(fit, exam.design)
    tables = {
        "pairs": pairs_table(names, exam, findings, job.epsilon, boot),
        "items": items_table(names, exam, fit, errors, job.scaling),
    }
    notes += fit_notes(names, exam, fit) + lci_notes(findings, job.epsilon)
    if with_latent:
        tables["latent"] = latent_table(loaded.groups, ["theta"], exam.census, fit, errors)
    if given.bank:
        items = tables["items"] = with_drift(
            tables["items"], drift(fit, exam.census, exam.design), job.alpha
        )
        if len(drifted := items["item"][items["drifted"].fillna(False)]):
            notes.append(
                f"{listed(drifted, 20)} drifted from the known parameters, which inflates G²."
            )
    summary = fit_summary(fit, exam.census)
    if findings.network:
        progress.stage("Consequences")
        kept = verdicts.kept_items(names, job.keep)
        advice = verdicts.advise(names, loaded.groups, findings.network, kept, job.min_effect)
        items = tables["items"]
        tables["items"] = items.drop(columns="note").assign(
            **advice.item_columns, note=items["note"]
        )
        tables, notes, summary = (
            tables | advice.tables,
            notes + advice.notes,
            summary | advice.summary,
        )
        if run is not None:
            (run / verdicts.MODEL_FILE).write(advice.model_file)
    if job.abilities:
        progress.stage("Abilities")
        tables |= abilities.estimate_abilities(fit, ["theta"], job.id, run)
    return Outcome(tables, notes, summary)


def _require_usable_items(exam: Exam, source: Source, names: tuple[str, ...]) -> None:
    if len(exam.screening.fitted) < LEAST_ITEMS:
        reasons = [f"{names[at]!r}: {note}" for at, note in item_notes(names, exam).items()]
        raise InputError(
            f"{source.label} has fewer than three usable items ({'; '.join(reasons[:8])}). "
            "Give at least three different items that have both right and wrong answers."
        )
