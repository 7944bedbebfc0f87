"""Jobs that read an exam's responses."""

import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    field_validator,
    model_validator,
)

from lci_dask.settings.base import (
    MAX_DRAWS,
    Bits,
    Job,
    Level,
    Location,
    Statistics,
    Texts,
    check_draws,
    one_or_many,
)


def _known_scaling(value: float) -> float:
    if value not in (1, 1.7):
        raise ValueError("it should be 1 or 1.7")
    return value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Scaling = Annotated[float, AfterValidator(_known_scaling)]


def _assignments(value: Any) -> Any:
    """NAME=VALUE texts, or a table of them."""
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, all_ in value.items() for each in one_or_many(all_)]
    return one_or_many(value)


def _assignment(text: str) -> str:
    if "=" not in text[1:]:
        raise ValueError("write it as NAME=VALUE")
    return text


# A file, or a Python caller's DataFrame, which run.json only names.
Table = Annotated[
    Any,
    BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
    PlainSerializer(lambda value: value if isinstance(value, str | None) else "a DataFrame"),
]
Assignments = Annotated[
    tuple[Annotated[str, AfterValidator(_assignment)], ...], BeforeValidator(_assignments)
]
Delimiter = Annotated[
    str,
    Field(pattern=r"^[\t -!#-~]$"),
    BeforeValidator(lambda value: "\t" if value in ("tab", r"\t") else value),
]
Treatment = Annotated[Literal["wrong", "missing"], BeforeValidator(_lower)]

_ROLES = ("id", "group", "weight", "count", "psu", "booklet", "variant")
_TABLES = ("input", "parameters", "key", "layout", "item_info", "full_credit")
HEADINGS = (
    *("item", "key", "booklet", "position", "variant", "withdrawn", "label", "passage", "subject"),
    *("a", "b", "c", "slope", "intercept", "guessing", "full_credit", "max", "code", "score"),
    *("name", "start", "end", "width"),
)


class ExamJob(Job):
    """A job that reads responses."""

    path_keys = (*Job.path_keys, *_TABLES)
    # Fingerprints stand for these paths.
    incidental_keys = (*Job.incidental_keys, *_TABLES)

    input: Location | None = None
    encoding: str | None = None
    delimiter: Delimiter | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    layout: Table = None
    item_column: str | None = None
    response_column: str | None = None

    items: Texts = ()
    exclude: Texts = ()
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    count: str | None = None
    psu: str | None = None
    item_info: Table = None
    subject: str | None = None
    heading: Assignments = ()

    where: Assignments = ()
    missing: Texts = ()
    omitted: Texts = ()
    not_reached: Texts = ()
    wrong: Texts = ()
    omitted_as: Treatment = "wrong"
    not_reached_as: Treatment = "missing"
    key: Table = None
    answers: str | None = None
    booklet: str | None = None
    variant: str | None = None
    by_position: bool = False
    full_credit: Table = None
    dry_run: bool = False

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, keys: dict[str, Any]) -> dict[str, Any]:
        def filled(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return list(map(filled, value))
            return value.replace("{subject}", subject) if isinstance(value, str) else value

        if (subject := str(keys.get("subject") or "")) != "":
            keys = keys | {"where": _assignments(keys.get("where", ()))}
            named = (*_ROLES, "answers", "items", "exclude", "where", "carry")
            keys |= {key: filled(keys[key]) for key in named if key in keys}
        return keys | {"out": None} if keys.get("dry_run") is True else keys

    @field_validator("heading")
    @classmethod
    def _known_headings(cls, assignments: tuple[str, ...]) -> tuple[str, ...]:
        for name in (text.partition("=")[0] for text in assignments):
            if name not in HEADINGS:
                raise ValueError(f"{name!r} is none of {', '.join(HEADINGS)}")
        return assignments

    @classmethod
    def relocated(cls, keys: dict[str, Any], beside: Callable[[str], str]) -> dict[str, Any]:
        moved = super().relocated(keys, beside)
        return moved | {"full_credit": "max"} if keys.get("full_credit") == "max" else moved

    @property
    def credits_highest(self) -> bool:
        return isinstance(self.full_credit, str) and self.full_credit == "max"

    def essentials(self) -> dict[str, Any]:
        return super().essentials() | {"full_credit": "max" if self.credits_highest else None}

    def headings(self) -> dict[str, str]:
        """The name that the user's tables have for each of ours."""
        return {ours: own for ours, _, own in (text.partition("=") for text in self.heading)}

    def roles(self) -> dict[str, str]:
        """The column for each of these options that is set."""
        return {role: name for role in _ROLES if (name := getattr(self, role)) is not None}


class ConvertJob(ExamJob):
    kind: Literal["convert"] = "convert"
    carry: Texts = ()


class FittingJob(ExamJob):
    """A job that fits a model to the responses."""

    adjustable_keys = (*Job.adjustable_keys, "abilities")

    parameters: Table = None
    scaling: Scaling | None = None
    max_passes: Annotated[int, Field(ge=1, le=100_000)] = 500
    abilities: bool = False


class AnalyzeJob(FittingJob):
    kind: Literal["analyze"] = "analyze"
    stats: Statistics = ("lci", "q3", "g2", "network")
    model: Annotated[Literal["rasch", "2pl", "3pl"], BeforeValidator(_lower)] = "2pl"
    epsilon: Bits | None = None
    alpha: Level = 0.05
    min_effect: Bits = 0.002
    keep: Texts = ()
    bootstrap: Annotated[int, Field(ge=1, le=MAX_DRAWS)] | None = None
    bootstrap_alpha: Level = 0.01
    seed: Annotated[int, Field(ge=0)] = 0

    def model_post_init(self, _context: Any) -> None:
        if self.epsilon is not None and "lci" not in self.stats:
            raise ValueError("epsilon is LCI's threshold: add lci to stats, or drop epsilon")
        if self.bootstrap is not None and self.epsilon is not None:
            raise ValueError("bootstrap sets each pair's threshold: drop it, or epsilon")
        if self.bootstrap is not None:
            check_draws(self.bootstrap, self.bootstrap_alpha)
        if self.bootstrap is not None and set(self.stats) == {"network"}:
            raise ValueError("bootstrap is for lci, q3 and g2: add one of them to stats")
        if self.parameters is not None and self.model != "2pl":
            raise ValueError("model is for items that are to be fitted: drop it, or parameters")


class LatentJob(FittingJob):
    kind: Literal["latent"] = "latent"
    distribution: Literal["normal", "histogram", "standard"] = "normal"
    nodes: Annotated[int, Field(ge=3, le=101)] | None = None

    def model_post_init(self, _context: Any) -> None:
        if self.parameters is None:
            raise ValueError("parameters is missing: name the table of the items' parameters")
