"""The array-level analysis: one exam's fit and pair statistics, on any response matrix."""

from collections.abc import Collection
from dataclasses import dataclass
from operator import methodcaller

import numpy as np

from lci_dask.dependence.g2 import g2
from lci_dask.dependence.lci import EXCHANGES, Lci, lci
from lci_dask.dependence.q3 import q3
from lci_dask.errors import InputError
from lci_dask.irt.calibration import Fit, calibrate, two_parameter_layout
from lci_dask.irt.em import MAX_PASSES
from lci_dask.irt.quadrature import Exposure
from lci_dask.irt.screening import LEAST_ITEMS, Screening
from lci_dask.irt.start import starting_model
from lci_dask.progress import Progress
from lci_dask.responses.arrays import Flags, Floats
from lci_dask.responses.census import Census, take_census
from lci_dask.responses.matrix import ResponseMatrix

# Any two points lie on a line.
LEAST_EXAMINEES = 3


@dataclass(frozen=True)
class Exam:
    """Responses that have been counted and screened."""

    matrix: ResponseMatrix
    census: Census
    screening: Screening

    @classmethod
    def of(cls, matrix: ResponseMatrix) -> "Exam":
        census = take_census(matrix)
        return cls(matrix, census, Screening.of(census))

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


def examine(
    exam: Exam,
    stats: Collection[str],
    progress: Progress | None = None,
    *,
    always_fit: bool = False,
    max_passes: int = MAX_PASSES,
) -> Findings:
    """Compute those of "lci", "q3" and "g2" that `stats` names. LCI alone needs no fit."""
    progress = progress or Progress()
    screening, testable = exam.screening, exam.testable()
    if len(screening.fitted) < LEAST_ITEMS:
        raise InputError(f"fewer than {LEAST_ITEMS} items are usable")

    def on_all_items(values: Floats) -> Floats:
        return np.where(testable, values[np.ix_(screening.places, screening.places)], np.nan)

    fit = found_lci = found_q3 = found_g2 = found_x2 = None
    if always_fit or "q3" in stats or "g2" in stats:
        progress.stage("Fitting the model")
        matrix, census = exam.matrix, exam.census
        if len(screening.fitted) < matrix.n_items:
            matrix = matrix.transform(
                methodcaller("select", screening.fitted), len(screening.fitted)
            )
            census = census.select(screening.fitted)
        layout = two_parameter_layout(starting_model(census, screening.linked_sets))
        fit = calibrate(matrix, layout, Exposure.of(census), max_passes)
        curves = fit.curves()
        if "q3" in stats:
            progress.stage("Q3")
            found_q3 = on_all_items(q3(matrix, curves, census.together))
        if "g2" in stats:
            discrepancy = g2(matrix, curves, census)
            found_g2, found_x2 = on_all_items(discrepancy.g2), on_all_items(discrepancy.x2)
    if "lci" in stats:
        progress.stage("LCI", EXCHANGES)
        whole = lci(exam.matrix, exam.census.n)
        found_lci = Lci(*np.where(testable, (whole.value, whole.coverage), np.nan))
    return Findings(fit, found_lci, found_q3, found_g2, found_x2)
