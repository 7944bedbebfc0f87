"""Writing `run.json`, and how a bad end is put in words."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from lci_dask.errors import InputError, JobError
from lci_dask.io.inputs import MANIFEST, read_manifest
from lci_dask.io.storage import Place, scrubbed, storage_faults


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write_record(run: Place, record: Mapping[str, Any]) -> None:
    (run / MANIFEST).write(json.dumps(scrubbed(record), indent=2).encode() + b"\n")


def amend(run: Place, **changes: Any) -> None:
    if record := read_manifest(run):
        write_record(run, record | changes)


def explanation(error: BaseException) -> str | None:
    """The message for a user, or None if the error is a fault of this program."""
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer --workers, or a cluster."
    return str(error) if isinstance(error, (InputError, JobError, *storage_faults())) else None


def record_failure(run: Place, error: BaseException) -> None:
    # The first error matters more than a failure to record it.
    with suppress(InputError, JobError, *storage_faults()):
        if isinstance(error, KeyboardInterrupt):
            amend(run, state="cancelled", finished=now())
        else:
            message = explanation(error) or f"{type(error).__name__}: {error}"
            amend(run, state="failed", finished=now(), error=message)
