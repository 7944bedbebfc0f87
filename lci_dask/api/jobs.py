"""From a Python call to a job."""

import os
from typing import Any

from lci_dask.service.execute import execute
from lci_dask.settings.kinds import build_job
from lci_dask.workflows.contract import Outcome


def run_job(kind: str, data: Any, options: dict[str, Any]) -> Outcome:
    if isinstance(data, str | os.PathLike):
        return execute(build_job({**options, "kind": kind, "input": data}))
    return execute(build_job({**options, "kind": kind}), data)
