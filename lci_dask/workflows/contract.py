"""What a workflow is handed, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from lci_dask.engine.runner import Runner
from lci_dask.io.storage import Place
from lci_dask.progress import Progress


class Store(Protocol):
    def open(self, *patterns: str) -> Place | None:
        """Say that the input is good, and get the run directory (None if nothing is kept).

        Nothing is written or removed before this call. `patterns` are globs of the files that the
        workflow will write itself, such as checkpoints; `--overwrite` removes only what is named.
        """


@dataclass(frozen=True)
class Context:
    runner: Runner
    store: Store
    progress: Progress


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pd.DataFrame]
    notes: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)  # plain figures, kept in run.json


@dataclass(frozen=True)
class Plan:
    """A job whose settings and column names have been checked."""

    run: Callable[[Context], Outcome]
    # Raised when results change, so that an old run is not taken for the same job.
    algorithm_version: int
    fingerprint: Callable[[], str]
    inputs: tuple[Place, ...] = ()
    # The tables that a run's checkpoints give, and whether they are complete. It only reads.
    so_far: Callable[[Place], tuple[Outcome, bool]] | None = None
