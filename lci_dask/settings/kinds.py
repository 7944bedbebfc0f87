"""The kinds of job. A kind's modules load only when it is used."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from lci_dask.errors import InputError, listed
from lci_dask.settings.base import Job, explain

# Each kind's settings, and the name of its module in `workflows` and in `report`.
KINDS = {
    "analyze": ("exam:AnalyzeJob", "analysis"),
    "convert": ("exam:ConvertJob", "convert"),
    "latent": ("exam:LatentJob", "latent"),
    "simulate": ("simulation:SimulateJob", "simulate"),
    "study": ("simulation:StudyJob", "study"),
}


def settings_of(kind: object, origin: str = "") -> type[Job]:
    if not isinstance(kind, str) or kind not in KINDS:
        seen = "is missing" if kind is None else f"is {kind!r}"
        raise InputError(f"{_prefix(origin)}kind {seen}. Set it to one of {listed(KINDS)}.")
    model: type[Job] = pkgutil.resolve_name(f"lci_dask.settings.{KINDS[kind][0]}")
    return model


def module_name(job: Job) -> str:
    return KINDS[job.kind][1]


def build_job(options: Mapping[str, Any], origin: str = "") -> Job:
    """The job that `options` describe; `origin` names their file in messages."""
    model = settings_of(options.get("kind"), origin)
    try:
        return model.model_validate(dict(options))
    except ValidationError as error:
        raise InputError(_prefix(origin) + explain(error, model)) from None


def _prefix(origin: str) -> str:
    return f"{origin}: " if origin else ""
