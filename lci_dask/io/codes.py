"""What a cell of an item column means."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from lci_dask.responses.arrays import Flags

BLANKS = frozenset({"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def number_in(cell: str) -> float | None:
    text = tidy(cell)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _TRUTH.get(text)


def is_score(cell: str) -> bool:
    return number_in(cell) in (0, 1)


@dataclass(frozen=True)
class Codebook:
    """1 is right, 0 is wrong, and a blank or one of the `missing` codes was not presented."""

    missing: tuple[str, ...] = ()

    def as_number(self, cell: str | None) -> float:
        """NaN for a blank or a missing code, and infinity for text without a meaning."""
        if cell is None or tidy(cell) in BLANKS or tidy(cell) in map(tidy, self.missing):
            return math.nan
        number = number_in(cell)
        return math.inf if number is None else number

    def score(self, values: np.ndarray) -> tuple[Flags, Flags, Flags | None]:
        """Where numbers are answered, correct and, if any is, without a meaning."""
        correct = values == 1
        answered = correct | (values == 0)
        codes = [code for code in map(number_in, self.missing) if code is not None]
        if not codes and answered.all():
            return answered, correct, None
        absent = np.isnan(values) if values.dtype.kind == "f" else np.zeros_like(answered)
        for code in codes:
            absent |= values == code
        unknown = ~(answered | absent)
        return answered & ~absent, correct, unknown if unknown.any() else None
