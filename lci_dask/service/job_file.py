"""Job files: TOML whose paths are relative to the file."""

import posixpath
import tomllib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from lci_dask.errors import InputError
from lci_dask.io.storage import Place, read_toml
from lci_dask.settings.base import Job
from lci_dask.settings.kinds import build_job, settings_of

JOB_FORMAT_VERSION = 1


def load_job(location: str, assignments: Sequence[str], options: Mapping[str, Any]) -> Job:
    """The file's job, changed by KEY=VALUE `assignments` and then by `options`.

    Paths in those two are relative to the working directory, like any on a command line.
    """
    place = Place.of(location)
    keys = read_toml(place)
    if (found := keys.pop("format_version", JOB_FORMAT_VERSION)) != JOB_FORMAT_VERSION:
        raise InputError(
            f"{place.label} has format_version {found!r}, and this release reads "
            f"{JOB_FORMAT_VERSION}. Upgrade lci-dask."
        )
    changes = dict(map(_assignment, assignments)) | dict(options)
    settings = settings_of(changes.get("kind", keys.get("kind")), place.label)
    return build_job(settings.relocated(keys, partial(_beside, location)) | changes, place.label)


def _beside(file: str, path: str) -> str:
    if "://" in path or path.startswith("~"):
        return path
    return posixpath.join(posixpath.dirname(file), path)


def _assignment(text: str) -> tuple[str, Any]:
    """The value is TOML where it parses as such, else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text!r} has no value. Write KEY=VALUE.")
    key = key.strip().replace("-", "_")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
