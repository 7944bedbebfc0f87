"""The run directory: whose it is, what the product wrote there, and its `run.json`."""

import platform
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

from lci_dask.errors import InputError, listed
from lci_dask.io.inputs import FORMAT_VERSION, read_manifest
from lci_dask.io.storage import Place, opening, scrubbed
from lci_dask.io.tables import from_parquet, to_csv, to_parquet
from lci_dask.service.folders import LOGS
from lci_dask.service.job_file import portable
from lci_dask.service.record import now, write_record
from lci_dask.settings.base import Job
from lci_dask.version import __version__
from lci_dask.workflows.contract import Outcome, Plan

REPORT = "report.html"
_PACKAGES = ("dask", "distributed", "numba", "numpy", "pandas", "pyarrow", "scipy")


class RunDirectory:
    """Making one checks that the job may use the folder, and changes nothing in it."""

    def __init__(self, place: Place, job: Job, plan: Plan) -> None:
        self.place, self._job, self._plan = place, job, plan
        if place.fs.isfile(place.path):
            raise InputError(f"{place.label} is a file. Give --out a folder.")
        # Before anything is derived from a URL, such as a model's name from its last part.
        texts = {key: value for key, value in job if isinstance(value, str | tuple)}
        self.identity: dict[str, Any] = {
            "algorithm_version": plan.algorithm_version,
            "fingerprint": plan.fingerprint(),
            "settings": job.model_copy(update=scrubbed(texts)).essentials(),
        }
        self._record: dict[str, Any] = {}
        self.look(place)

    def look(self, place: Place) -> None:
        """Check the folder as it is now. Whoever gains its lease looks again, through the fence."""
        with opening(place):
            self.place, self._before = place, read_manifest(place)
            self._check_free()
        self._refuse_foreign(() if self._job.no_report else (REPORT,))

    @property
    def is_open(self) -> bool:
        return bool(self._record)

    def _check_free(self) -> None:
        place, before = self.place, self._before
        ours = {file.path for file in self._written_before()}
        if any(file.path in ours for file in self._plan.inputs):
            raise InputError(
                f"{place.label} holds this job's own input. Give --out another folder."
            )
        if self._job.overwrite:
            return
        remedy = "Give --out another folder, or pass --overwrite."
        if before is None:
            # Worker jobs leave their log even where the input then proves bad.
            if any(found.name != LOGS for found in place.matching("[!.]*")):
                raise InputError(f"{place.label} is not empty, and is not a run. {remedy}")
        elif before.get("files") and (changes := self._changes(before)):
            raise InputError(f"{place.label} holds a run with another {changes}. {remedy}")

    def _changes(self, before: Mapping[str, Any]) -> str:
        old, new = before.get("settings", {}), self.identity["settings"]
        if keys := [key for key in new if old.get(key) != new[key]]:
            return "kind of job" if "kind" in keys else f"setting of {listed(keys)}"
        names = {"fingerprint": "input", "algorithm_version": "version of the algorithm"}
        return next((names[key] for key in names if before.get(key) != self.identity[key]), "")

    def _written_before(self) -> list[Place]:
        patterns = self._before.get("files", []) if self._before else []
        files = [file for pattern in patterns for file in self.place.matching(pattern)]
        # A record that was edited or copied must not reach outside its folder.
        return [file for file in files if self.place.holds(file)]

    def stored(self) -> Outcome | None:
        """The outcome, if this very job is done and its files are all there."""
        before = self._before
        if self._job.overwrite or before is None or before.get("state") != "done":
            return None
        job = self._described_job()
        if any(before["job"].get(key) != job[key] for key in self._job.adjustable_keys):
            return None
        if before["n_files"] != len(self._written_before()):
            return None
        return read_outcome(self.place, before)

    def queue(self) -> None:
        """Record the job as waiting. A run that it replaces is kept until the input proves good."""
        if self._job.overwrite and self._before:
            self._record = self._before | {"replacing": True, "error": None, "finished": None}
        else:
            self._record = self._new_record()
        self._save(state="queued")

    def open(self, *patterns: str) -> Place:
        self._refuse_foreign(patterns)
        if not self._record:
            self._record = self._new_record()
            if self._job.overwrite and self._before:
                # If this is cut short, what is left belongs to no job and cannot be resumed.
                self._save(fingerprint=None, replacing=True)
                self._remove_previous()
                self._record = self._new_record() | {"files": []}
        elif set(patterns) <= set(self._record["files"]):
            return self.place
        self._save(files=list(dict.fromkeys([*self._record["files"], *patterns])))
        return self.place

    def _new_record(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "state": "running",
            "job": self._described_job(),
            **self.identity,
            "versions": _versions(),
            "started": now(),
            "files": self._before.get("files", []) if self._before else [],
            "notes": [],
        }

    def reopen(self) -> None:
        """Go on with the record as it stands, to add tables to a run that has stopped."""
        self._record = dict(self._before or {})

    def _refuse_foreign(self, patterns: tuple[str, ...]) -> None:
        ours = (self._record or self._before or {}).get("files", [])
        found = [file for new in patterns if new not in ours for file in self.place.matching(new)]
        if found:
            raise InputError(
                f"{found[0].label} was not written by lci-dask, and would be replaced. "
                "Move it, or give --out another folder."
            )

    def _remove_previous(self) -> None:
        files = self._written_before()
        for file in files:
            file.remove()
        for folder in {file.path.rpartition("/")[0] for file in files} - {self.place.path}:
            with suppress(OSError):
                self.place.fs.rmdir(folder)

    def finish(self, timings: Mapping[str, float]) -> None:
        """`run.json` says "done" only after everything else is in place."""
        self._save(
            state="done",
            error=None,
            finished=now(),
            timings=timings,
            n_files=sum(len(self.place.matching(pattern)) for pattern in self._record["files"]),
        )

    def write_tables(self, outcome: Outcome, report: bytes | None) -> None:
        contents = {} if report is None else {REPORT: report}
        for name, table in outcome.tables.items():
            contents |= {f"{name}.parquet": to_parquet(table), f"{name}.csv": to_csv(table)}
        self.open(*contents)
        if report is None and REPORT in self._record["files"]:
            # An earlier report would describe other tables.
            for stale in self.place.matching(REPORT):
                stale.remove()
        for name, content in contents.items():
            (self.place / name).write(content)
        self._save(tables=list(outcome.tables), notes=outcome.notes, summary=outcome.summary)

    def _described_job(self) -> dict[str, Any]:
        keys = portable(self._job)
        if keys["cluster"]:
            # Shell commands are where people export their secrets.
            del keys["cluster"]["prologue"]
        return dict(scrubbed(keys))

    def _save(self, **changes: Any) -> None:
        self._record |= changes
        write_record(self.place, self._record)


def read_outcome(run: Place, record: Mapping[str, Any]) -> Outcome | None:
    """A finished run's tables, unless one is lost or damaged."""
    try:
        tables = {name: from_parquet((run / f"{name}.parquet").read()) for name in record["tables"]}
    except (OSError, ValueError):
        return None
    return Outcome(tables, record["notes"], record["summary"])


@cache
def _versions() -> dict[str, str]:
    ours = {"lci-dask": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _PACKAGES}
