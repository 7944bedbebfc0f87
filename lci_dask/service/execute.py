"""Run a job in this process."""

import json
import time
from dataclasses import replace
from importlib import import_module
from typing import Any

from lci_dask.engine.replay import Replay
from lci_dask.io.inputs import read_manifest
from lci_dask.io.passes import PassFiles
from lci_dask.io.storage import Place
from lci_dask.progress import Progress
from lci_dask.service.cluster import Connect, runner_for
from lci_dask.service.heartbeat import Heartbeat
from lci_dask.service.lease import Lease
from lci_dask.service.record import record_failure
from lci_dask.service.roster import Needs
from lci_dask.service.run_directory import RunDirectory
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import module_name
from lci_dask.version import __version__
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


def plan_of(job: Job, data: Any = None) -> Plan:
    plan: Plan = import_module(f"lci_dask.workflows.{module_name(job)}").plan(job, data)
    return plan


def execute(job: Job, data: Any = None, progress: Progress | None = None) -> Outcome:
    """`data` is a Python caller's input, in place of the job's path."""
    progress, plan = progress or Progress(), plan_of(job, data)
    if job.out is None:
        with runner_for(job, Needs(plan.inputs), progress=progress) as runner:
            return plan.run(Context(runner, _Nowhere(), progress))
    run = RunDirectory(Place.of(job.out), job, plan)
    if stored := run.stored():
        note = f"{run.place.label} already holds this job's results."
        return replace(stored, notes=[*stored.notes, note])
    with Lease.claim(run.place) as lease, Heartbeat(lease, progress) as heartbeat:
        try:
            run.look(lease.fenced)
            return carry_out(job, plan, run, heartbeat)
        except BaseException as error:
            if run.is_open:
                record_failure(run.place, error)
            else:
                lease.leave_no_trace()
            raise


def carry_out(
    job: Job, plan: Plan, run: RunDirectory, heartbeat: Heartbeat, connect_to: Connect | None = None
) -> Outcome:
    """Compute the job and write its results, under the heartbeat's lease."""
    stopwatch = _Stopwatch(heartbeat)
    passes = PassFiles(run.place, run.open, lambda: run.is_open, resume=not job.overwrite)
    replay = Replay(passes, json.dumps([__version__, run.identity], sort_keys=True))
    needs = Needs(plan.inputs, heartbeat.lease)
    with runner_for(job, needs, replay, heartbeat.check, connect_to, stopwatch) as runner:
        outcome = plan.run(Context(runner, run, stopwatch))
    stopwatch.stage("Writing")
    run.write_tables(outcome, report_of(job, outcome, run))
    passes.remove()
    run.finish(stopwatch.seconds)
    return outcome


def report_of(job: Job, outcome: Outcome, run: RunDirectory) -> bytes | None:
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
