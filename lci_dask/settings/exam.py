"""Jobs that read an exam's responses."""

import math
import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from lci_dask.settings.base import Bits, Job, Location, Statistics, Texts


def _known_scaling(value: float) -> float:
    if value not in (1, 1.7):
        raise ValueError("it should be 1 or 1.7")
    return value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Scaling = Annotated[float, AfterValidator(_known_scaling)]

# A file, or a Python caller's DataFrame, which run.json only names.
Parameters = Annotated[
    Any,
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
    PlainSerializer(lambda value: value if isinstance(value, str | None) else "a DataFrame"),
]


class ExamJob(Job):
    """A job that reads responses."""

    path_keys = (*Job.path_keys, "input", "parameters")
    # Fingerprints stand for these paths.
    incidental_keys = (*Job.incidental_keys, "input", "parameters")
    adjustable_keys = (*Job.adjustable_keys, "abilities")

    input: Location | None = None
    items: Texts = ()
    exclude: Texts = ()
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    count: str | None = None
    psu: str | None = None
    missing: Texts = ()
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    parameters: Parameters = None
    scaling: Scaling | None = None
    max_passes: Annotated[int, Field(ge=1, le=100_000)] = 500
    abilities: bool = False

    def roles(self) -> dict[str, str]:
        """The column for each of these options that is set."""
        options = ("id", "group", "weight", "count", "psu")
        return {role: name for role in options if (name := getattr(self, role)) is not None}


class AnalyzeJob(ExamJob):
    kind: Literal["analyze"] = "analyze"
    stats: Statistics = ("lci", "q3", "g2", "network")
    model: Annotated[Literal["rasch", "2pl", "3pl"], BeforeValidator(_lower)] = "2pl"
    epsilon: Bits | None = None
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    min_effect: Bits = 0.002
    keep: Texts = ()
    bootstrap: Annotated[int, Field(ge=1, le=100_000)] | None = None
    bootstrap_alpha: Annotated[float, Field(gt=0, lt=1)] = 0.01
    seed: Annotated[int, Field(ge=0)] = 0

    def model_post_init(self, _context: Any) -> None:
        if self.epsilon is not None and "lci" not in self.stats:
            raise ValueError("epsilon is LCI's threshold: add lci to stats, or drop epsilon")
        if self.bootstrap is not None and self.epsilon is not None:
            raise ValueError("bootstrap sets each pair's threshold: drop it, or epsilon")
        if self.bootstrap is not None and (self.bootstrap + 1) * self.bootstrap_alpha < 1 - 1e-9:
            least = math.ceil(1 / self.bootstrap_alpha - 1 - 1e-9)
            raise ValueError(f"bootstrap must be at least {least} to reach bootstrap_alpha")
        if self.bootstrap is not None and set(self.stats) == {"network"}:
            raise ValueError("bootstrap is for lci, q3 and g2: add one of them to stats")
        if self.parameters is not None and self.model != "2pl":
            raise ValueError("model is for items that are to be fitted: drop it, or parameters")


class LatentJob(ExamJob):
    kind: Literal["latent"] = "latent"
    distribution: Literal["normal", "histogram", "standard"] = "normal"
    nodes: Annotated[int, Field(ge=3, le=101)] | None = None

    def model_post_init(self, _context: Any) -> None:
        if self.parameters is None:
            raise ValueError("parameters is missing: name the table of the items' parameters")
