"""Job files: TOML whose paths are relative to the file."""

import os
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
    keys = _versioned(place)
    changes = dict(map(_assignment, assignments)) | dict(options)
    settings = settings_of(changes.get("kind", keys.get("kind")), place.label)
    return job_from(settings.relocated(keys, partial(_beside, location)) | changes, place.label)


def job_from(given: Mapping[str, Any], origin: str = "") -> Job:
    """`cluster` may name a profile, and `cluster.KEY` changes one of its keys."""
    keys = dict(given)
    of_cluster = {key: keys.pop(key) for key in given if key.startswith("cluster.")}
    if isinstance(keys.get("cluster"), str):
        profile = _versioned(Place.of(keys["cluster"]))
        keys["cluster"] = profile.get("cluster", profile)
    if of_cluster and isinstance(table := keys.setdefault("cluster", {}), dict):
        table |= {key.removeprefix("cluster."): value for key, value in of_cluster.items()}
    return build_job(keys, origin)


def portable(job: Job) -> dict[str, Any]:
    """The job's keys, with paths that mean the same from any working directory."""
    keys = job.model_dump(mode="json")
    # A caller's DataFrame is only named, and its name is no path.
    paths = keys.keys() & set(job.path_keys)
    kept = {key: keys[key] for key in paths if not isinstance(getattr(job, key), str)}
    return job.relocated(keys, _absolute) | kept


def _absolute(path: str) -> str:
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))


def _versioned(place: Place) -> dict[str, Any]:
    keys = read_toml(place)
    if (found := keys.pop("format_version", JOB_FORMAT_VERSION)) != JOB_FORMAT_VERSION:
        raise InputError(
            f"{place.label} has format_version {found!r}, and this release reads "
            f"{JOB_FORMAT_VERSION}. Upgrade lci-dask."
        )
    return keys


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
