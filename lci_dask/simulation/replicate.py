"""One replicate: draw an exam, and put it through the same core as a real one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lci_dask.dependence.core import Exam, examine
from lci_dask.dependence.network.search import Standard
from lci_dask.responses.chunk import Chunk
from lci_dask.responses.matrix import MemoryMatrix
from lci_dask.responses.units import Design
from lci_dask.simulation.bootstrap import Bootstrap, Calibrated, nulls
from lci_dask.simulation.detectors import DETECTORS, Measured
from lci_dask.simulation.generator import draw_rows
from lci_dask.simulation.recipe import Recipe
from lci_dask.simulation.streams import Streams


@dataclass(frozen=True)
class Rules:
    """The settings of the network and of the bootstrap."""

    standard: Standard = field(default_factory=Standard)
    n_draws: int = 199
    bootstrap_alpha: float = 0.01


@dataclass(frozen=True)
class Case:
    name: str
    recipe: Recipe
    examinees: int
    replicates: int
    paper_case: str | None = None
    rules: Rules = field(default_factory=Rules)

    @property
    def n_items(self) -> int:
        return len(self.recipe.names.items)

    @property
    def n_pairs(self) -> int:
        return self.n_items * (self.n_items - 1) // 2


def replicate(case: Case, seed: int, index: int, stats: Sequence[str]) -> dict[str, NDArray[Any]]:
    """(pairs,) columns in test order: the truth, the statistics, and how the fit ended."""
    streams = Streams(seed, case.recipe.name, index)
    scenario = case.recipe.realise(streams)
    rows = draw_rows(scenario, streams, case.examinees)
    sampling = Design(weighted=rows.weight is not None, clustered=rows.unit is not None)
    matrix = MemoryMatrix(Chunk.of(rows, case.n_items))
    exam = Exam.of(matrix, len(scenario.model.abilities), sampling)
    findings = _measure(exam, stats, case.rules, streams)

    pairs, fit = np.triu_indices(case.n_items, 1), findings.fit
    bounded = np.zeros(case.n_items, np.bool_)
    if fit is not None:
        bounded = fit.bounded[exam.screening.places] & exam.screening.usable
    fits = filter(None, (fit, findings.network.network.fit if findings.network else None))
    return {
        "dependent": scenario.dependent()[pairs],
        "n": exam.census.n[pairs].astype(np.int64),
        **{
            column: pick(findings)[pairs]
            for test in stats
            for column, pick in DETECTORS[test].columns.items()
        },
        "slope_at_bound": bounded[pairs[0]] | bounded[pairs[1]],
        "converged": np.full(case.n_pairs, all(f.converged for f in fits)),
    }


def _measure(exam: Exam, stats: Sequence[str], rules: Rules, streams: Streams) -> Measured:
    needed = {*stats, "lci", "network"} if "lci_bootstrap" in stats else stats
    findings, calibrated = examine(exam, needed, standard=rules.standard), None
    if "lci_bootstrap" in stats and (verdicts := findings.network):
        plan = Bootstrap.of(exam, verdicts, ("lci",), rules.n_draws, rules.bootstrap_alpha, streams)
        tails = [
            (null, plan.tails(null, range(rules.n_draws))) for null in nulls(findings, verdicts)
        ]
        calibrated = Calibrated.of(verdicts, tails)
    return Measured(**vars(findings), bootstrap=calibrated)
