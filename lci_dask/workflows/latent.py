"""The ability distribution of an exam whose item parameters are known."""

from functools import partial
from typing import Any

from lci_dask.errors import InputError
from lci_dask.io.parameters import Bank
from lci_dask.io.tables import table_files
from lci_dask.irt.histogram import N_INTERVALS
from lci_dask.irt.latent import MAX_NODES, fit_distributions
from lci_dask.irt.uncertainty import uncertainty
from lci_dask.responses.census import take_census
from lci_dask.settings.exam import LatentJob
from lci_dask.workflows import abilities
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.exam_files import long_form_on_workers
from lci_dask.workflows.exam_input import ExamInput
from lci_dask.workflows.latent_table import density_table, latent_table, small_group_notes
from lci_dask.workflows.notes import convergence_notes, fit_summary, row_notes

ALGORITHM_VERSION = 1
_MOST_PARAMETERS = 6000


@long_form_on_workers(ALGORITHM_VERSION)
def plan(job: LatentJob, data: Any = None) -> Plan:
    exam = ExamInput.of(job, data)
    if exam.bank is None:
        raise InputError(f"{exam.source.label} has no item columns. Check --items and --exclude.")
    size = len(exam.bank.dimensions)
    if job.distribution == "histogram" and size > 1:
        raise InputError(f"a histogram is for one dimension, and the parameters have {size}.")
    if job.nodes and (size == 1 or job.nodes**size > MAX_NODES):
        raise InputError(
            f"--nodes {job.nodes} cannot be used in {size} dimension(s): it is for two or more, "
            f"with at most {MAX_NODES:,} nodes in all."
        )
    return exam.plan(partial(_estimate, job, exam, exam.bank), ALGORITHM_VERSION)


def _estimate(job: LatentJob, exam: ExamInput, bank: Bank, context: Context) -> Outcome:
    progress, responses = context.progress, exam.read(context)
    loaded, bank = responses.load(job.chunk_rows), bank.select(responses.names)
    _check_size(job, len(loaded.groups), len(bank.dimensions))
    progress.stage("Counting")
    census = take_census(loaded.matrix, len(loaded.groups) or 1, with_pairs=False)
    notes = [*responses.notes, *row_notes(census)]
    if job.distribution != "standard":
        notes += small_group_notes(exam.source.label, loaded.groups, census, len(bank.dimensions))
    files = table_files("latent", *["density"] * (job.distribution == "histogram"))
    run = context.store.open(*files, *[abilities.FILES] * job.abilities)

    progress.stage("Fitting the distribution")
    fit = fit_distributions(
        loaded.matrix, bank.model, census, job.distribution, job.nodes, job.max_passes
    )
    progress.stage("Standard errors")
    errors = uncertainty(fit, exam.design)
    tables = {"latent": latent_table(loaded.groups, bank.dimensions, census, fit, errors)}
    if job.distribution == "histogram":
        tables["density"] = density_table(loaded.groups, fit)
    if job.abilities:
        progress.stage("Abilities")
        tables |= abilities.estimate_abilities(fit, bank.dimensions, job.id, run)
    return Outcome(tables, notes + convergence_notes(fit), fit_summary(fit, census))


def _check_size(job: LatentJob, n_groups: int, size: int) -> None:
    each = N_INTERVALS + 2 if job.distribution == "histogram" else size * (size + 3) // 2
    if n_groups * each > _MOST_PARAMETERS:
        raise InputError(
            f"{n_groups} groups are too many for this distribution: the limit is "
            f"{_MOST_PARAMETERS // each}. The groups are independent, so run them in parts."
        )
