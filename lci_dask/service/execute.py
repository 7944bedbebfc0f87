"""Run a job in the foreground."""

import time
from dataclasses import replace
from importlib import import_module
from typing import Any

from lci_dask.io.inputs import read_manifest
from lci_dask.io.storage import Place
from lci_dask.progress import Progress
from lci_dask.service.cluster import runner_for
from lci_dask.service.run_directory import RunDirectory
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import module_name
from lci_dask.workflows.contract import Context, Outcome, Plan

_FIGURES = "figures/figure-*.svg"


class _Nowhere:
    """The store of a job that keeps nothing."""

    def open(self, *patterns: str) -> None:
        return None


class _Stopwatch(Progress):
    """Times the stages, and passes everything on."""

    def __init__(self, watcher: Progress) -> None:
        self._watcher, self._stage, self._since = watcher, "Starting", time.perf_counter()
        self.seconds: dict[str, float] = {}

    def stage(self, name: str, total: int | None = None) -> None:
        now = time.perf_counter()
        self.seconds[self._stage] = round(self.seconds.get(self._stage, 0) + now - self._since, 4)
        self._stage, self._since = name, now
        self._watcher.stage(name, total)

    def advance(self, steps: int = 1) -> None:
        self._watcher.advance(steps)


def execute(job: Job, data: Any = None, progress: Progress | None = None) -> Outcome:
    """`data` is a Python caller's input, in place of the job's path."""
    stopwatch = _Stopwatch(progress or Progress())
    plan: Plan = import_module(f"lci_dask.workflows.{module_name(job)}").plan(job, data)
    if job.out is None:
        with runner_for(job) as runner:
            return plan.run(Context(runner, _Nowhere(), stopwatch))
    run = RunDirectory(Place.of(job.out), job, plan)
    if stored := run.stored():
        note = f"{run.place.label} already holds this job's results."
        return replace(stored, notes=[*stored.notes, note])
    try:
        with runner_for(job) as runner:
            outcome = plan.run(Context(runner, run, stopwatch))
        stopwatch.stage("Writing")
        run.finish(outcome, _report(job, outcome, run), stopwatch.seconds)
    except BaseException as error:
        run.fail(error)
        raise
    return outcome


def _report(job: Job, outcome: Outcome, run: RunDirectory) -> bytes | None:
    """The page, if one is wanted. Its figures are also written as files of their own."""
    # An earlier try's figures would show other tables.
    if _FIGURES in (read_manifest(run.place) or {}).get("files", ()):
        for stale in run.place.matching(_FIGURES):
            stale.remove()
    if job.no_report:
        return None
    # Runs without a report do not load its libraries.
    from lci_dask.report.page import render

    page, figures = render(job, outcome)
    for name, svg in figures.items():
        (run.open(_FIGURES) / _FIGURES.replace("*", name)).write(svg)
    return page
