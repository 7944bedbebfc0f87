"""Jobs that draw their own responses."""

import os
import posixpath
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from lci_dask.settings.base import (
    MAX_DRAWS,
    Bits,
    Job,
    Level,
    check_draws,
    comma_separated,
    one_or_many,
)
from lci_dask.settings.model_file import Number, Table
from lci_dask.simulation import paper

MAX_SIMULATED_EXAMINEES = 10_000_000_000
# A replicate is held in one worker's memory.
MAX_STUDY_EXAMINEES = 10_000_000
MAX_REPLICATES = 10_000_000


def _model_source(value: Any) -> str | dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, str | os.PathLike) or not (text := str(os.fspath(value)).strip()):
        raise ValueError("a model is a case a to g, the path of a TOML file, or a table")
    return text.lower() if text.lower() in paper.CASES else text


def _several_sources(value: Any) -> Any:
    if isinstance(value, str) and not value.endswith(".toml"):
        return value.split(",")
    return [value] if isinstance(value, str | os.PathLike | Mapping) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _numbers(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else one_or_many(value)


def _relocate(source: Any, beside: Callable[[str], str]) -> Any:
    is_path = isinstance(source, str) and source.strip().lower() not in ("", *paper.CASES)
    return beside(source) if is_path else source


def _title(source: str | dict[str, Any]) -> str:
    """A model wherever it lies; the fingerprint stands for its contents."""
    return posixpath.basename(source) if isinstance(source, str) else str(source.get("name", ""))


ModelSource = Annotated[str | dict[str, Any], PlainValidator(_model_source)]
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Examinees = Annotated[Whole, Field(ge=3, le=MAX_STUDY_EXAMINEES)]
Replicates = Annotated[Whole, Field(ge=1, le=MAX_REPLICATES)]
Cutoff = Annotated[float, Field(gt=0)]
_SOME = (BeforeValidator(_numbers), Field(min_length=1, max_length=100))


class SimulateJob(Job):
    kind: Literal["simulate"] = "simulate"
    model: ModelSource
    examinees: Annotated[Whole, Field(ge=1, le=MAX_SIMULATED_EXAMINEES)] = paper.EXAMINEES
    seed: Seed = 1
    # The data set is this replicate of a study with the same seed and model.
    replicate: Annotated[Whole, Field(ge=0, lt=MAX_REPLICATES)] = 0
    abilities: bool = False

    @classmethod
    def relocated(cls, keys: dict[str, Any], beside: Callable[[str], str]) -> dict[str, Any]:
        model = {"model": _relocate(keys["model"], beside)} if "model" in keys else {}
        return super().relocated(keys, beside) | model

    def essentials(self) -> dict[str, Any]:
        return super().essentials() | {"model": _title(self.model)}


class Grid(Table):
    """Every combination is a case of ordinary items with planted pairs."""

    items: Annotated[tuple[Annotated[Whole, Field(ge=3)], ...], *_SOME]
    examinees: Annotated[tuple[Examinees, ...], *_SOME] | None = None
    pairs: Annotated[tuple[Annotated[Whole, Field(ge=0)], ...], *_SOME] = (1,)
    shift: Annotated[tuple[Number, ...], *_SOME] = (0.5,)


Tests = Annotated[
    tuple[Literal["lci", "q3", "g2", "network", "lci_bootstrap"], ...],
    BeforeValidator(comma_separated),
    Field(min_length=1),
]


class StudyJob(Job):
    incidental_keys = (*Job.incidental_keys, "batch_size")
    adjustable_keys = (
        *Job.adjustable_keys,
        *("replicates", "replicates_by_case", "epsilon", "q3_cutoff", "g2_cutoff"),
    )

    kind: Literal["study"] = "study"
    seed: Seed = 1
    cases: Annotated[tuple[ModelSource, ...], BeforeValidator(_several_sources)] = ()
    grid: Grid | None = None
    replicates: Replicates = 100
    replicates_by_case: dict[str, Replicates] = Field(default_factory=dict)
    examinees: Annotated[tuple[Examinees, ...], *_SOME] = (paper.EXAMINEES,)
    stats: Tests = ("lci", "q3", "g2")
    epsilon: Annotated[tuple[Bits, ...], *_SOME] = (0.01, 0.05, 0.10)
    # Both are 5% tests: two-sided on Fisher's z, and chi-square on one degree of freedom.
    q3_cutoff: Annotated[tuple[Cutoff, ...], *_SOME] = (1.96,)
    g2_cutoff: Annotated[tuple[Cutoff, ...], *_SOME] = (3.84,)
    alpha: Level = 0.05
    min_effect: Bits = 0.002
    bootstrap: Annotated[Whole, Field(ge=1, le=MAX_DRAWS)] = 199
    bootstrap_alpha: Level = 0.01
    batch_size: Replicates | None = None

    def model_post_init(self, _context: Any) -> None:
        if not self.cases and self.grid is None:
            raise ValueError('a study needs cases or a grid. Add, say, cases = ["b", "c"]')
        check_draws(self.bootstrap, self.bootstrap_alpha)

    @classmethod
    def relocated(cls, keys: dict[str, Any], beside: Callable[[str], str]) -> dict[str, Any]:
        cases = _several_sources(keys.get("cases"))
        moved = {"cases": [_relocate(c, beside) for c in cases]} if isinstance(cases, list) else {}
        return super().relocated(keys, beside) | moved

    def essentials(self) -> dict[str, Any]:
        chosen = {"cases": list(map(_title, self.cases)), "stats": sorted(set(self.stats))}
        return super().essentials() | chosen
