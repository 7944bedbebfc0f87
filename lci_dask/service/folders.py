"""Where a submission keeps what cannot go to an object store: process output, and TLS keys."""

import os
from pathlib import Path

from lci_dask.io.storage import Place

LOGS = "logs"


def disk_folder(run: Place | None) -> Path:
    """The run directory if it is on disk, else a folder in the user's home."""
    if run and run.is_local:
        return Path(run.path)
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "lci-dask"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def log_file(run: Place | None, name: str) -> Path:
    folder = disk_folder(run) / LOGS
    folder.mkdir(exist_ok=True)
    return folder / f"{name}.log"
