"""What all jobs share."""

import difflib
import math
import os
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def comma_separated(value: Any) -> Any:
    return [part.strip().lower() for part in value.split(",")] if isinstance(value, str) else value


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Location = Annotated[str, BeforeValidator(_path_as_text), Field(min_length=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]
Statistics = Annotated[
    tuple[Literal["lci", "q3", "g2", "network"], ...],
    BeforeValidator(comma_separated),
    Field(min_length=1),
]
Bits = Annotated[float, Field(gt=0, le=1)]
Positive = Annotated[int, Field(ge=1)]
Level = Annotated[float, Field(gt=0, lt=1)]
MAX_DRAWS = 100_000


def check_draws(bootstrap: int, bootstrap_alpha: float) -> None:
    if bootstrap < (least := math.ceil(1 / bootstrap_alpha - 1 - 1e-9)):
        raise ValueError(f"bootstrap must be at least {least} to reach bootstrap_alpha")


# These go into batch scripts as they are, so they hold nothing that a shell would act on.
Word = Annotated[str, Field(pattern=r"^\w[\w.,:@+-]*$")]
Memory = Annotated[str, Field(pattern=r"^[1-9]\d* ?[MGT]i?B$")]
Walltime = Annotated[str, Field(pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")]
Directive = Annotated[str, Field(pattern=r"^-[^\r\n]+$")]


class Cluster(BaseModel):
    """Workers to get from a batch system. Resources are those of one worker job."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    system: Literal["slurm", "pbs", "sge"] = "slurm"
    jobs: Annotated[int, Field(ge=1, le=4096)] = 1
    cores: Positive = 1
    processes: Positive | None = None  # by default one for each core
    memory: Memory = "4GB"
    walltime: Walltime = "04:00:00"
    queue: Word | None = None
    account: Word | None = None
    interface: Word | None = None
    directives: tuple[Directive, ...] = ()
    prologue: tuple[str, ...] = ()  # shell commands, run first in every job
    head_cores: Positive = 1
    head_memory: Memory = "4GB"
    head_walltime: Walltime = "24:00:00"

    def model_post_init(self, _context: Any) -> None:
        if self.processes and self.cores % self.processes:
            raise ValueError("processes must divide cores")


class Job(BaseModel):
    """What every kind of job shares."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )
    # Keys that a job file gives relative to itself.
    path_keys: ClassVar[tuple[str, ...]] = ("out", "cluster", "tls_ca_file", "tls_cert", "tls_key")
    # Keys that change nothing in what a run holds.
    incidental_keys: ClassVar[tuple[str, ...]] = (
        "out",
        "overwrite",
        "scheduler",
        "workers",
        "chunk_rows",
        "cluster",
        "tls_ca_file",
        "tls_cert",
        "tls_key",
        "worker_timeout",
    )
    # Keys that may change on a used run, which is then brought up to date from its checkpoints.
    adjustable_keys: ClassVar[tuple[str, ...]] = ("no_report",)

    kind: str
    out: Location | None = None
    overwrite: bool = False
    no_report: bool = False
    scheduler: str | None = None
    workers: Annotated[int, Field(ge=1, le=4096)] | None = None
    chunk_rows: Positive | None = None
    cluster: Cluster | None = None
    tls_ca_file: Location | None = None
    tls_cert: Location | None = None
    tls_key: Location | None = None
    worker_timeout: Annotated[float, Field(gt=0)] | None = None

    @property
    def patience(self) -> float:
        """The seconds that the job may go without any worker. Batch queues are slow."""
        return self.worker_timeout or (4 * 3600 if self.cluster and not self.scheduler else 120)

    @classmethod
    def relocated(cls, keys: dict[str, Any], beside: Callable[[str], str]) -> dict[str, Any]:
        """A job file's keys, with `beside` applied to each path."""
        paths = (key for key in cls.path_keys if isinstance(keys.get(key), str))
        return keys | {key: beside(keys[key]) for key in paths}

    def essentials(self) -> dict[str, Any]:
        """The settings that make it the same job."""
        return self.model_dump(mode="json", exclude={*self.incidental_keys, *self.adjustable_keys})


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """The first fault, with its place and value."""
    fault = error.errors()[0]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        keys = [*model.model_fields, *(f"cluster.{key}" for key in Cluster.model_fields)]
        close = difflib.get_close_matches(place, keys, 1)
        return f"unknown key {place!r}. " + (
            f"Did you mean {close[0]!r}?" if close else "Remove it."
        )
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    return f"{place} is {fault['input']!r}: {message}." if place else f"{message}."
