"""The analysis of items that share one ability scale: a whole exam, or a part of one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from lci_dask.dependence.core import Exam, examine
from lci_dask.dependence.network.search import Standard
from lci_dask.errors import InputError, listed
from lci_dask.io.storage import Place
from lci_dask.io.tables import table_files
from lci_dask.irt.calibration import Fit
from lci_dask.irt.drift import drift
from lci_dask.irt.screening import LEAST_ITEMS
from lci_dask.irt.uncertainty import uncertainty
from lci_dask.settings.exam import AnalyzeJob
from lci_dask.workflows import bootstrap, verdicts
from lci_dask.workflows.contract import Context, Outcome
from lci_dask.workflows.items_table import item_notes, items_table, with_drift
from lci_dask.workflows.latent_table import latent_table, small_group_notes
from lci_dask.workflows.notes import fit_notes, fit_summary, lci_notes
from lci_dask.workflows.pairs_table import pairs_table


@dataclass(frozen=True)
class Scale:
    job: AnalyzeJob
    names: tuple[str, ...]
    groups: tuple[str, ...]
    exam: Exam
    alpha: float  # its share of the job's
    folder: str  # of its own files within the run; blank for a whole exam
    group_notes: list[str] | None  # None if there is no distribution to estimate

    @classmethod
    def of(
        cls,
        job: AnalyzeJob,
        label: str,
        names: tuple[str, ...],
        groups: tuple[str, ...],
        exam: Exam,
        share: float,
        folder: str,
    ) -> Self:
        """Refuses what cannot be analysed."""
        if len(exam.screening.fitted) < LEAST_ITEMS:
            reasons = [f"{names[at]!r}: {note}" for at, note in item_notes(names, exam).items()]
            raise InputError(
                f"{label} has fewer than three usable items ({'; '.join(reasons[:8])}). "
                "Give at least three different items that have both right and wrong answers."
            )
        with_latent = groups or exam.bank is not None or job.model == "rasch"
        notes = small_group_notes(label, groups, exam.census, 1) if with_latent else None
        return cls(job, names, groups, exam, job.alpha * share, folder, notes)

    @property
    def stats(self) -> set[str]:
        # The bootstrap draws from the network.
        return {*self.job.stats, *["network"] * bool(self.job.bootstrap)}

    @property
    def files(self) -> list[str]:
        files = table_files("pairs", "items", *["latent"] * (self.group_notes is not None))
        if "network" in self.stats:
            files += [*table_files(*verdicts.TABLES), self.folder + verdicts.MODEL_FILE]
        return files + [self.folder + bootstrap.FILES] * bool(self.job.bootstrap)

    def analyse(
        self, kept: Collection[str], context: Context, run: Place | None
    ) -> tuple[Outcome, Fit]:
        job, names, exam, progress = self.job, self.names, self.exam, context.progress
        if run is not None and self.folder:
            run /= self.folder.rstrip("/")
        findings = examine(
            exam,
            self.stats,
            progress,
            item_model=job.model,
            standard=Standard(self.alpha, job.min_effect),
            always_fit=True,
            max_passes=job.max_passes,
        )
        boot = bootstrap.bootstrap(job, exam, findings, context, run) if job.bootstrap else None
        fit = findings.fit
        assert fit is not None
        progress.stage("Standard errors")
        errors = uncertainty(fit, exam.design)
        items = items_table(names, exam, fit, errors, job.scaling)
        tables = {"pairs": pairs_table(names, exam, findings, job.epsilon, boot), "items": items}
        notes = [*(self.group_notes or ()), *fit_notes(names, exam, fit)]
        notes += lci_notes(findings, job.epsilon)
        if self.group_notes is not None:
            tables["latent"] = latent_table(self.groups, ["theta"], exam.census, fit, errors)
        if exam.bank is not None:
            items = with_drift(items, drift(fit, exam.census, exam.design, job.alpha), job.alpha)
            if len(drifted := items["item"][items["drifted"].fillna(False)]):
                notes.append(
                    f"{listed(drifted, 20)} drifted from the known parameters, which inflates G²."
                )
        summary = fit_summary(fit, exam.census)
        if findings.network:
            progress.stage("Consequences")
            spared = {at for at, name in enumerate(names) if name in kept}
            advice = verdicts.advise(names, self.groups, findings.network, spared, job.min_effect)
            items = items.drop(columns="note").assign(**advice.item_columns, note=items["note"])
            tables |= advice.tables
            notes += advice.notes
            summary |= advice.summary
            if run is not None:
                (run / verdicts.MODEL_FILE).write(advice.model_file)
        return Outcome(tables | {"items": items}, notes, summary), fit
