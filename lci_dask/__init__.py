"""Find locally dependent item pairs in exams of any size."""

import importlib
from typing import TYPE_CHECKING, Any

from lci_dask.errors import InputError, JobError
from lci_dask.version import __version__

if TYPE_CHECKING:
    from lci_dask.api.exam import Analysis, DataSet, Latent, analyze, codes, convert, latent
    from lci_dask.api.simulation import Simulation, Study, simulate, study

__all__ = [
    "Analysis",
    "DataSet",
    "InputError",
    "JobError",
    "Latent",
    "Simulation",
    "Study",
    "__version__",
    "analyze",
    "codes",
    "convert",
    "latent",
    "simulate",
    "study",
]

_HOMES = {
    "Analysis": "exam",
    "DataSet": "exam",
    "Latent": "exam",
    "Simulation": "simulation",
    "Study": "simulation",
    "analyze": "exam",
    "codes": "exam",
    "convert": "exam",
    "latent": "exam",
    "simulate": "simulation",
    "study": "simulation",
}


def __getattr__(name: str) -> Any:
    # The numerical libraries load on first use, so that `--help` is instant.
    if name in _HOMES:
        return getattr(importlib.import_module(f"lci_dask.api.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'lci_dask' has no attribute {name!r}")
