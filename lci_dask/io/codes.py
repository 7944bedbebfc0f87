"""What a cell of an item column means."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.responses.arrays import Flags
from lci_dask.settings.exam import ExamJob

BLANKS = frozenset({"", ".", "na", "n/a", "#n/a", "#null!", "<na>", "nan", "null", "none"})
# What a reader puts where its file has no cell at all, as opposed to a blank one.
NOT_PRESENTED = "(no row)"
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?")


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def plain_name(name: str) -> str:
    """One spelling for names that look alike, whatever their accents' encoding or their spaces."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip("\0").strip()


def number_in(cell: str) -> float | None:
    text = tidy(cell).replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _TRUTH.get(text)


def is_score(cell: str) -> bool:
    return number_in(cell) in (0, 1)


def is_blank(cell: str) -> bool:
    return tidy(cell) in BLANKS


def canonical(cell: str) -> str:
    """One spelling for 'B' and ' b', and for '1', '01', '1.0' and 'TRUE'."""
    text, number = tidy(cell), number_in(cell)
    if text.isdecimal():
        return text.lstrip("0") or "0"
    return text if number is None else f"{number + 0.0:.15g}"


class Meaning(IntEnum):
    WRONG = 0
    RIGHT = 1
    OMITTED = 2
    NOT_REACHED = 3
    NOT_PRESENTED = 4
    BLANK = 5  # no option names it, so it is taken as not presented
    UNKNOWN = 6


@dataclass(frozen=True)
class Codebook:
    """What the scoring options say of codes, whatever the item. Codes are canonical."""

    missing: frozenset[str] = frozenset()
    omitted: frozenset[str] = frozenset()
    not_reached: frozenset[str] = frozenset()
    wrong: frozenset[str] = frozenset()
    trailing: bool = False
    rest_is_wrong: bool = False
    omitted_is_wrong: bool = True
    not_reached_is_wrong: bool = False

    @classmethod
    def of(cls, job: ExamJob) -> "Codebook":
        def spelt(codes: Iterable[str]) -> frozenset[str]:
            return frozenset("" if code == "blank" else code for code in map(canonical, codes))

        named = {
            "--missing": spelt(job.missing),
            "--omitted": spelt(job.omitted),
            "--not-reached": spelt(job.not_reached) - {"trailing"},
            "--wrong": spelt(job.wrong) - {"other"},
        }
        for (one, first), (other, second) in combinations(named.items(), 2):
            if first & second:
                raise InputError(f"{one} and {other} both name {listed(first & second)}. Keep one.")
        if blanks := named["--wrong"] & BLANKS:
            raise InputError(f"--wrong names the blank {listed(blanks)}. Use --omitted for it.")
        missing, omitted, not_reached, wrong = named.values()
        return cls(
            missing,
            omitted,
            not_reached,
            wrong,
            trailing="trailing" in spelt(job.not_reached),
            rest_is_wrong="other" in spelt(job.wrong),
            omitted_is_wrong=job.omitted_as == "wrong",
            not_reached_is_wrong=job.not_reached_as == "wrong",
        )

    @property
    def tells_gaps_apart(self) -> bool:
        return bool(self.omitted or self.not_reached or self.trailing)

    def meaning(self, cell: str) -> Meaning:
        """UNKNOWN for a code that is left to the item's rule."""
        code = canonical(cell)
        for spelling in (code, "") if code in BLANKS else (code,):
            if spelling in self.omitted:
                return Meaning.OMITTED
            if spelling in self.not_reached:
                return Meaning.NOT_REACHED
            if spelling in self.missing or spelling == NOT_PRESENTED:
                return Meaning.NOT_PRESENTED
        return Meaning.BLANK if code in BLANKS else Meaning.UNKNOWN

    def at_end(self, meaning: Meaning) -> Meaning:
        """What a cell means if no answer follows it."""
        skipped = Meaning.OMITTED if self.omitted else Meaning.BLANK
        return Meaning.NOT_REACHED if self.trailing and meaning is skipped else meaning

    def scores(self, meaning: Meaning) -> int | None:
        """None for a response that is left out."""
        return {
            Meaning.WRONG: 0,
            Meaning.RIGHT: 1,
            Meaning.OMITTED: 0 if self.omitted_is_wrong else None,
            Meaning.NOT_REACHED: 0 if self.not_reached_is_wrong else None,
        }.get(meaning)

    def as_number(self, cell: str) -> float:
        """NaN for a blank or a missing code, and infinity for text without a meaning."""
        if self.meaning(cell) is not Meaning.UNKNOWN:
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
