"""Who may write a run directory: the holder of its highest-numbered lease file.

Only one process can create a given number, and every write first checks that no higher one
exists. So a driver that was thought dead, or was cancelled, cannot spoil its successor's work.
"""

import json
import os
import re
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import psutil  # type: ignore[import-untyped]

from lci_dask.errors import InputError, JobError
from lci_dask.io.storage import Place, storage_faults
from lci_dask.service import slurm

LEASE_SECONDS = 30.0


class Superseded(JobError):
    """The run is no longer this process's to write."""


def _new_submission() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def _machine() -> str:
    """Where process ids mean the same. Containers may share a host's name, but not its ids."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


@dataclass(frozen=True)
class Holder:
    """What a lease file says."""

    format_version: int = 1
    # "tending" is `cancel` or `gather` at work.
    phase: Literal["queued", "running", "tending", "released"] = "running"
    submission: str = field(default_factory=_new_submission)  # restarted drivers keep it
    target: Literal["foreground", "local", "scheduler", "slurm"] = "foreground"
    expires: float = field(default_factory=lambda: time.time() + LEASE_SECONDS)
    machine: str = field(default_factory=_machine)
    pid: int | None = field(default_factory=os.getpid)
    batch_job: str | None = None
    log: str | None = None
    stage: str | None = None
    done: int = 0
    total: int | None = None
    seconds_left: float | None = None

    def is_live(self) -> bool:
        if self.phase == "released":
            return False
        if self.phase == "queued" and self.batch_job:
            # Nothing runs that could beat, and a queue may take days.
            return slurm.queued_jobs(self.submission, "head") != set()
        gone = self.pid is not None and self.machine == _machine() and _is_gone(self.pid)
        return not gone and time.time() < self.expires

    def heir(self, phase: Literal["running", "tending"]) -> "Holder":
        """This process, as the next holder for the same submission."""
        kept = ["submission", "target", "batch_job", "log"]
        if phase == "tending":
            # A stopped run still says how far it came.
            kept += ["stage", "done", "total"]
        return Holder(phase=phase, **{name: getattr(self, name) for name in kept})


def _is_gone(pid: int) -> bool:
    with suppress(psutil.Error):
        return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
    return not psutil.pid_exists(pid)


def _file(run: Place, number: int) -> Place:
    return run / f".lease-{number}.json"


def _numbers(run: Place) -> list[int]:
    found = (re.fullmatch(r"\.lease-(\d+)\.json", f.name) for f in run.matching(".lease-*"))
    return sorted(int(each[1]) for each in found if each)


def read_holder(run: Place, number: int) -> Holder | None:
    file = _file(run, number)
    with suppress(FileNotFoundError):
        try:
            return Holder(**json.loads(file.read()))
        except (ValueError, TypeError):
            # Half created, damaged or a later release's: respected for as long as any other.
            return Holder(pid=None, expires=run.fs.modified(file.path).timestamp() + LEASE_SECONDS)
    return None


def latest(run: Place) -> tuple[int, Holder | None]:
    """The highest number, or 0, and its holder."""
    numbers = _numbers(run)
    if numbers and (holder := read_holder(run, numbers[-1])):
        return numbers[-1], holder
    # A file that went while it was being read has a successor.
    numbers = numbers and _numbers(run)
    return (numbers[-1], read_holder(run, numbers[-1])) if numbers else (0, None)


def _require(run: Place, number: int) -> None:
    if _numbers(run)[-1:] != [number]:
        raise Superseded(f"{run.label} was cancelled, removed or taken over by another driver.")


class Lease:
    """Released at the end of a `with` block, unless it was handed on."""

    def __init__(self, run: Place, number: int, holder: Holder) -> None:
        self.run, self.number, self.holder = run, number, holder
        self.file = _file(run, number)
        # Workers get this too, and so their writes are checked like the driver's.
        self.fenced = replace(run, fence=partial(_require, run, number))
        self._made_folder = run.is_local and not run.exists()
        self._end: Literal["release", "withdraw", "hand on"] = "release"
        try:
            self.file.create(self._content())
        except FileExistsError:
            raise Superseded(f"another process has just taken {run.label}.") from None
        except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{run.label} cannot be written: {error.strerror or error}. Check the path."
            ) from None
        self.require()

    @classmethod
    def claim(cls, run: Place, holder: Holder | None = None) -> Self:
        """Take a run that nobody is working on."""
        number, before = latest(run)
        if before and before.is_live():
            raise InputError(
                f"{run.label} is in use: its job is already {before.phase}. Wait for it, or stop "
                f"it with `lci-dask cancel`. A dead driver's hold ends in {LEASE_SECONDS:.0f} s."
            )
        return cls(run, number + 1, holder or Holder())

    @classmethod
    def take_over(cls, run: Place, submission: str) -> Self:
        """Succeed the submitter or an earlier driver of this submission, live or not."""
        number, before = latest(run)
        if before is None or before.submission != submission:
            raise Superseded(f"{run.label} was cancelled or submitted again, or is out of sight.")
        return cls(run, number + 1, before.heir("running"))

    def require(self) -> None:
        _require(self.run, self.number)

    def renew(self, seconds: float = LEASE_SECONDS, **changes: Any) -> None:
        self.require()
        self.holder = replace(self.holder, expires=time.time() + seconds, **changes)
        self.file.write(self._content())

    def hand_on(self, seconds: float, **changes: Any) -> None:
        """Leave the lease standing, for a driver that has `seconds` to start."""
        self._end = "hand on"
        # The driver may have been quicker.
        with suppress(Superseded):
            self.renew(seconds, **changes)

    def leave_no_trace(self) -> None:
        self._end = "withdraw"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A lease that cannot be ended runs out by itself.
        with suppress(*storage_faults()):
            if self._end == "release" and self.file.exists():
                self._release()
            elif self._end == "withdraw":
                self.file.remove()
                if self._made_folder:
                    os.rmdir(self.run.path)

    def _release(self) -> None:
        self.holder = replace(self.holder, phase="released")
        for number in _numbers(self.run):
            if number < self.number:
                _file(self.run, number).remove()
        try:
            self.file.write(self._content())
        except OSError:
            # On a full disk, the old file makes room for the new.
            self.file.remove()
            self.file.create(self._content())

    def _content(self) -> bytes:
        return json.dumps(asdict(self.holder)).encode()
