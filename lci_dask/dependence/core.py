"""The array-level analysis: one exam's fit and pair statistics, on any response matrix."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller

import numpy as np

from lci_dask.dependence.g2 import g2
from lci_dask.dependence.lci import EXCHANGES, Lci, lci
from lci_dask.dependence.network.base import Base
from lci_dask.dependence.network.search import Standard, search
from lci_dask.dependence.network.verdicts import Verdicts
from lci_dask.dependence.q3 import q3
from lci_dask.errors import InputError
from lci_dask.irt.anchoring import fit_items
from lci_dask.irt.calibration import Fit
from lci_dask.irt.em import MAX_PASSES
from lci_dask.irt.latent import fit_distributions
from lci_dask.irt.layout import ItemModel
from lci_dask.irt.model import Model
from lci_dask.irt.screening import LEAST_ITEMS, Screening
from lci_dask.progress import Progress
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census, take_census
from lci_dask.responses.matrix import ResponseMatrix
from lci_dask.responses.units import Design

# Any two points lie on a line.
LEAST_EXAMINEES = 3
# Its information matrix is dense, with three rows an item.
MAX_NETWORK_ITEMS = 2000


@dataclass(frozen=True)
class Exam:
    """Responses that have been counted and screened."""

    matrix: ResponseMatrix
    census: Census
    screening: Screening
    design: Design
    bank: Model | None  # the items' parameters, where they are known

    @classmethod
    def of(
        cls,
        matrix: ResponseMatrix,
        n_groups: int = 1,
        design: Design | None = None,
        bank: Model | None = None,
    ) -> "Exam":
        census = take_census(matrix, n_groups)
        screening = Screening.of(census) if bank is None else Screening.of_known_items(bank.n_items)
        return cls(matrix, census, screening, design or Design(), bank)

    @cached_property
    def fitted(self) -> tuple[ResponseMatrix, Census]:
        """The responses to the items in the fit."""
        items = self.screening.fitted
        if len(items) == self.matrix.n_items:
            return self.matrix, self.census
        matrix = self.matrix.transform(methodcaller("select", items), len(items))
        return matrix, self.census.select(items)

    def fit(self, item_model: ItemModel = "2pl", max_passes: int = MAX_PASSES) -> Fit:
        matrix, census = self.fitted
        if self.bank is not None:
            return fit_distributions(matrix, self.bank, census, max_passes=max_passes)
        return fit_items(matrix, census, self.screening.linked_sets, item_model, max_passes)

    @cached_property
    def testable(self) -> Flags:
        """(items, items): both items are usable, and vary among those who answered both."""
        varies, usable = self.census.varies(), self.screening.usable
        enough = self.census.n >= LEAST_EXAMINEES
        testable: Flags = varies & varies.T & usable & usable[:, None] & enough
        np.fill_diagonal(testable, False)
        return testable


@dataclass(frozen=True)
class Findings:
    """Statistics are symmetric (items, items) matrices, NaN for a pair that is not testable, and
    None if they were not asked for."""

    fit: Fit | None  # of the screening's fitted items
    lci: Lci | None
    q3: Floats | None
    g2: Floats | None
    x2: Floats | None
    g2_p: Floats | None
    network: Verdicts | None


def examine(
    exam: Exam,
    stats: Collection[str],
    progress: Progress | None = None,
    *,
    item_model: ItemModel = "2pl",
    standard: Standard | None = None,
    always_fit: bool = False,
    max_passes: int = MAX_PASSES,
) -> Findings:
    """Compute those of lci, q3, g2 and network that `stats` names. LCI alone needs no fit."""
    progress = progress or Progress()
    screening, testable = exam.screening, exam.testable
    if len(screening.fitted) < LEAST_ITEMS:
        raise InputError(f"fewer than {LEAST_ITEMS} items are usable")

    if "network" in stats and len(screening.fitted) > MAX_NETWORK_ITEMS:
        raise InputError(
            f"the network takes at most {MAX_NETWORK_ITEMS:,} items, and there are "
            f"{len(screening.fitted):,}. Use --stats lci,q3,g2, or analyse subjects apart."
        )

    def on_all_items(values: Floats) -> Floats:
        return np.where(testable, values[np.ix_(screening.places, screening.places)], np.nan)

    fit = found_lci = found_q3 = found_g2 = found_x2 = found_p = None
    if always_fit or "q3" in stats or "g2" in stats:
        progress.stage("Fitting the model")
        fit = exam.fit(item_model, max_passes)
        (matrix, census), curves = exam.fitted, fit.curves()
        if "q3" in stats:
            progress.stage("Q3")
            found_q3 = on_all_items(q3(matrix, curves, census.together))
        if "g2" in stats:
            progress.stage("G²")
            found = g2(matrix, curves, census, exam.design)
            found_g2, found_x2, found_p = map(on_all_items, (found.g2, found.x2, found.p_value))
    if "lci" in stats:
        progress.stage("LCI", EXCHANGES)
        whole = lci(exam.matrix, exam.census.n)
        found_lci = Lci(*np.where(testable, (whole.value, whole.coverage), np.nan))
    verdicts = (
        _judge(exam, standard or Standard(), progress, max_passes) if "network" in stats else None
    )
    return Findings(fit, found_lci, found_q3, found_g2, found_x2, found_p, verdicts)


def _judge(exam: Exam, standard: Standard, progress: Progress, max_passes: int) -> Verdicts:
    if exam.bank is not None:
        exam = replace(exam, screening=Screening.of(exam.census), bank=None)
    items = exam.screening.fitted
    if len(items) < LEAST_ITEMS:
        raise InputError(f"the network needs {LEAST_ITEMS} usable items. Leave it out of --stats.")
    base = Base(*exam.fitted, exam.screening.linked_sets, max_passes)
    network = search(base, exam.testable[np.ix_(items, items)], exam.design, standard, progress)
    return Verdicts.of(network, exam.screening, standard)
