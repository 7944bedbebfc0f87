"""The Python functions that draw their own responses."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from lci_dask.api.reported import Reported
from lci_dask.errors import InputError
from lci_dask.io.model_reader import read_model
from lci_dask.io.model_writer import to_keys
from lci_dask.io.storage import Place
from lci_dask.irt.model import Model
from lci_dask.service.execute import execute
from lci_dask.settings.kinds import build_job
from lci_dask.settings.simulation import SimulateJob
from lci_dask.simulation.scenario import Scenario
from lci_dask.simulation.streams import Streams
from lci_dask.workflows.simulate import as_frame
from lci_dask.workflows.study import CHECKPOINTS


@dataclass(frozen=True, repr=False)
class Simulation:
    items: pd.DataFrame  # the true parameters
    arcs: pd.DataFrame
    truth: Scenario
    notes: list[str]
    _job: SimulateJob
    _held: dict[str, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def responses(self) -> pd.DataFrame:
        """A column for each item; group, booklet, school and weight are the index, if any."""
        return self._frame("data")

    @cached_property
    def abilities(self) -> pd.DataFrame | None:
        """The true abilities, if `abilities=True` asked for them."""
        return self._frame("abilities") if self._job.abilities else None

    def _frame(self, folder: str) -> pd.DataFrame:
        return self._held[folder] if self._job.out is None else _read(self._job.out, folder)

    def __repr__(self) -> str:
        return "\n".join(self.notes)


class Study(Reported):
    """Its `summary` has replicates, failed and from_checkpoints."""

    @property
    def ratios(self) -> pd.DataFrame:
        return self.tables["ratios"]

    @property
    def curves(self) -> pd.DataFrame:
        """The ratios at many thresholds."""
        return self.tables["curves"]

    @property
    def distributions(self) -> pd.DataFrame:
        """Histograms of the first two items' statistics."""
        return self.tables["distributions"]

    @property
    def failures(self) -> pd.DataFrame:
        return self.tables["failures"]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The statistics and the truth of every pair in every replicate that the run holds."""
        if self.out is None:
            raise InputError("the replicates were not kept. Give study() a folder as out=.")
        return _read(self.out, CHECKPOINTS)

    def __repr__(self) -> str:
        return "\n".join([*self.notes, self.ratios.iloc[:, :9].to_string(index=False)])


def simulate(model: Any, **options: Any) -> Simulation:
    """Draw one exam's responses.

    `model` is a case "a" to "g", the path of a model file, a dict with a model file's keys, or a
    `Model`. `options` are the job's keys, such as `examinees` and `seed`. Nothing is written
    unless `out` names a folder; `.responses` then reads it on first use.
    """
    job = build_job({**options, "kind": "simulate", "model": _as_source(model)})
    assert isinstance(job, SimulateJob)
    outcome, recipe = execute(job), read_model(job.model)
    truth = recipe.realise(Streams(job.seed, recipe.name, job.replicate))
    tables = dict(outcome.tables)
    return Simulation(tables.pop("items"), tables.pop("arcs"), truth, outcome.notes, job, tables)


def study(cases: Any = (), **options: Any) -> Study:
    """Measure how often each test is right, over many simulated exams.

    `cases` is a model as for `simulate`, or a list of them. `options` are the job's keys, such as
    `replicates` and `grid`. Nothing is written unless `out` names a run directory, which then
    lets the study resume. The current Dask client does the work if there is one.
    """
    sources = list(map(_as_source, cases)) if isinstance(cases, list | tuple) else _as_source(cases)
    job = build_job({**options, "kind": "study", "cases": sources})
    return Study(job, execute(job))


def _as_source(model: Any) -> Any:
    scenario = Scenario.of(model) if isinstance(model, Model) else model
    return to_keys(scenario) if isinstance(scenario, Scenario) else model


def _read(run: str, folder: str) -> pd.DataFrame:
    place = Place.of(run) / folder
    return as_frame(pq.read_table(place.path, filesystem=place.fs, partitioning=None))
