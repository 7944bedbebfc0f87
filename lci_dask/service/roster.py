"""Which workers may take part in a job."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from lci_dask.errors import JobError, listed
from lci_dask.io.storage import Place, storage_faults
from lci_dask.service.lease import Lease
from lci_dask.version import __version__

# A worker answers from its event loop, so it is shown only some of a large input's files.
_MOST_FILES = 8


@dataclass(frozen=True)
class Needs:
    """What every worker must see."""

    inputs: tuple[Place, ...]
    lease: Lease | None = None


class Roster:
    def __init__(self, client: Any, needs: Needs, patience: float) -> None:
        self._client, self._patience, self._lease = client, patience, needs.lease
        files = needs.inputs[:: len(needs.inputs) // _MOST_FILES + 1]
        self._sizes = [(file, file.stamp()[0]) for file in files]
        self._admitted: set[str] = set()
        self._staffed_at = time.monotonic()
        self.names: list[str] = []

    def call(self) -> list[str]:
        """Check the workers that are new, and return their addresses."""
        present = self._client.nthreads()
        if present:
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > self._patience:
            raise JobError(
                f"the cluster had no worker for {self._patience:g} s. Start one or raise "
                "worker_timeout, and run the job again."
            )
        if set(present) == self._admitted:
            return []
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        names = {address: str(worker["name"]) for address, worker in workers.items()}
        self.names = list(names.values())
        self._admitted &= set(names)
        admitted = self._examine({at: names[at] for at in names if at not in self._admitted})
        self._admitted.update(admitted)
        return admitted

    def _examine(self, names: dict[str, str]) -> list[str]:
        if not names:
            return []
        lease_file = self._lease.file if self._lease else None
        answers = self._client.run(
            _fault, __version__, self._sizes, lease_file, workers=list(names), on_error="return"
        )
        refused = defaultdict(list)
        for address, answer in answers.items():
            if isinstance(answer, str):
                refused[answer].append(names[address])
            # A broken connection is a worker that has left, which is no fault of the job's.
            elif answer is not None and not isinstance(answer, OSError):
                refused[f"cannot load lci-dask {__version__} ({answer})"].append(names[address])
        if refused:
            if self._lease:
                # A lease that was lost would be out of sight for all.
                self._lease.require()
            faults = (f"worker {listed(sorted(who))} {fault}" for fault, who in refused.items())
            raise JobError(
                f"{'; '.join(faults)}. Every worker needs this release, and the same paths to "
                "the input and the run directory."
            )
        return [address for address, answer in answers.items() if answer is None]


def _fault(version: str, sizes: list[tuple[Place, int]], lease_file: Place | None) -> str | None:
    """Runs on a worker."""
    if version != __version__:
        return f"has lci-dask {__version__}, not {version}"
    for file, size in sizes:
        if (seen := _size(file)) != size:
            return f"{'cannot see' if seen is None else 'sees another file as'} {file.label}"
    if lease_file and _size(lease_file) is None:
        return f"cannot see the run directory {lease_file.label.rpartition('/')[0]}"
    return None


def _size(file: Place) -> int | None:
    try:
        return file.stamp()[0]
    except storage_faults():
        return None
