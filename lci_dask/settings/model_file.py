"""What a model file may say. Checks that span its tables are in `io.model_reader`."""

import math
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from lci_dask.errors import listed
from lci_dask.settings.base import Positive, one_or_many
from lci_dask.settings.exam import Scaling
from lci_dask.simulation.recipe import Law, LawName, Value

MODEL_FORMAT_VERSION = 1
MAX_PATTERN_PARENTS = 12
# No parameter of an exam comes near these, and below them nothing overflows.
_LARGEST, _LARGEST_EXPONENT = 1e6, 10


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= _LARGEST:
        raise ValueError(f"{value!r} is not a number between -{_LARGEST:g} and {_LARGEST:g}")
    return float(value)


def _value(value: Any) -> Value:
    if isinstance(value, list | tuple):
        return tuple(map(_number, value))
    if not isinstance(value, dict):
        return _number(value)
    if len(value) != 1 or next(iter(value)) not in get_args(LawName):
        raise ValueError(f"a random value has one key, among {listed(get_args(LawName))}")
    [(name, ends)] = value.items()
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError(f"{name} takes {'[low, high]' if name == 'uniform' else '[mean, sd]'}")
    law = Law(name, *map(_number, ends))
    if law.second < (law.first if name == "uniform" else 0):
        raise ValueError("high is below low" if name == "uniform" else "the sd is negative")
    if name == "log2_normal" and max(abs(law.first), law.second) > _LARGEST_EXPONENT:
        raise ValueError(f"a logarithm's mean and sd are at most {_LARGEST_EXPONENT}")
    return law


def _chance(value: Value) -> Value:
    if isinstance(value, Law):
        if value.name == "logit_normal":
            return value
        ends = (value.first, value.second) if value.name == "uniform" else (math.inf,)
    if not all(0 <= end < 1 for end in (ends if isinstance(value, Law) else one_or_many(value))):
        raise ValueError("guessing lies in [0, 1); a random one is uniform or logit_normal")
    return value


def _fit_for_figures(name: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", name):
        raise ValueError("a model's name has no control characters")
    return name


Number = Annotated[float, PlainValidator(_number)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(one_or_many)]
Parameter = Annotated[Value, PlainValidator(_value)]
# Any text, since a real exam's column names must fit.
Name = Annotated[str, Field(min_length=1)]
NameList = Annotated[tuple[Name, ...], BeforeValidator(one_or_many)]
Selection = Annotated[NameList, Field(min_length=1)]
Share = Annotated[float, Field(gt=0, le=1e12)]


class Table(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    def one_of(self, *keys: str) -> str | None:
        """Which of these alternatives is given, if any."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{listed(given)} exclude each other. Keep one")
        return given[0] if given else None


class Items(Table):
    """One item, or a run of them. With no parameters they are ordinary items."""

    name: Name | None = None
    names: Selection | None = None
    count: Positive | None = None
    slope: Parameter | None = None
    a: Parameter | None = None
    slopes: Numbers | None = None
    ability: Name | None = None
    intercept: Parameter | None = None
    b: Parameter | None = None
    guessing: Annotated[Parameter, AfterValidator(_chance)] = 0.0
    parents: NameList = ()
    shifts: Numbers | None = None
    if_missing: Numbers | None = None
    shift_given: dict[str, Number] | None = None
    b_given: dict[str, Number] | None = None

    @property
    def size(self) -> int:
        return self.count or len(self.names or "1")


class Ability(Table):
    mean: Numbers | None = None
    sd: Annotated[float, Field(ge=1e-3, le=20)] | None = None
    correlation: Annotated[float, Field(gt=-1, lt=1)] | None = None
    covariance: tuple[Numbers, ...] | None = None
    skewness: Annotated[float, Field(ge=-2, le=2)] | None = None
    peak_distance: Annotated[float, Field(gt=0, le=20)] | None = None
    upper_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    nodes: Numbers | None = None
    weights: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    log_weights: tuple[Annotated[float, Field(allow_inf_nan=True, le=_LARGEST)], ...] | None = None


class Group(Ability):
    name: Name
    share: Share = 1.0


class Pairs(Table):
    count: Annotated[int, Field(ge=0)]
    shift: Parameter | None = None
    d: Parameter | None = None
    child_b: Parameter | None = None
    among: Selection | None = None
    placement: Literal["last", "random"] = "last"


class Passage(Table):
    name: Name | None = None
    items: Selection
    sd: Numbers


class Booklet(Table):
    name: Name | None = None
    items: Selection
    share: Share = 1.0
    aim: Number = 0.0


class Schools(Table):
    size: Annotated[int, Field(ge=1, le=16_384)]
    icc: Annotated[float, Field(ge=0, le=1)] = 0.2
    item_sd: Annotated[float, Field(ge=0, le=20)] = 0.0


class Weights(Table):
    sd: Annotated[float, Field(ge=0, le=5)] = 0.0
    aim: Annotated[float, Field(ge=-2, le=2)] = 0.0


class ModelFile(Table):
    format_version: Literal[1] = 1
    name: Annotated[Name, AfterValidator(_fit_for_figures)] | None = None
    scaling: Scaling | None = None
    abilities: Annotated[Selection, Field(max_length=100)] = ("theta",)
    ability: Ability | None = None
    groups: Annotated[tuple[Group, ...], Field(max_length=1000)] = ()
    items: Annotated[tuple[Items, ...], Field(min_length=1)]
    pairs: Pairs | None = None
    passages: Annotated[tuple[Passage, ...], Field(max_length=1000)] = ()
    booklets: Annotated[tuple[Booklet, ...], Field(max_length=1000)] = ()
    missing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    schools: Schools | None = None
    weights: Weights | None = None

    @model_validator(mode="after")
    def _one_population(self) -> Self:
        if self.ability and self.groups:
            raise ValueError("[ability] and [[groups]] exclude each other: each group has its own")
        return self
