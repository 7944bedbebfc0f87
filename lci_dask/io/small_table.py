"""A table that describes items or columns, such as a key, read whole."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NoReturn

import numpy as np

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import as_text
from lci_dask.io.codes import BLANKS, number_in, plain_name, tidy
from lci_dask.io.source import Source, Wanted
from lci_dask.responses.arrays import Floats

MAX_ROWS = 1_000_000


class SmallTable:
    """Headings may be in any case. `headings` gives the table's own name for some of them."""

    def __init__(self, source: Source, kind: str, headings: Mapping[str, str]) -> None:
        self.source, self._spellings, self._cases = source, dict[str, str](), dict[str, str]()
        self.label = source.label if source.files else f"the {kind} table"
        self.names = {tidy(name).replace(" ", "_"): name for name in source.names}
        self.names |= {ours: own for ours, own in headings.items() if own in source.names}
        if (source.n_rows or 0) > MAX_ROWS:
            self._too_long()
        columns: dict[str, list[str]] = {name: [] for name in source.names}
        for piece in source.pieces(MAX_ROWS):
            for batch in piece(Wanted((), source.names)):
                for name, column in batch.columns.items():
                    columns[name] += (as_text(cell).strip() for cell in column.to_pylist())
                if len(columns[source.names[0]]) > MAX_ROWS:
                    self._too_long()
        rows = enumerate(zip(*columns.values(), strict=True), 1)
        self._rows = [(number, row) for number, row in rows if any(row)]

    def _too_long(self) -> NoReturn:
        raise InputError(f"{self.label} has over {MAX_ROWS:,} rows, the limit.")

    def __contains__(self, heading: str) -> bool:
        return heading in self.names

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, *headings: str) -> str | None:
        """The first of these that the table has."""
        return next((heading for heading in headings if heading in self), None)

    def require(self, *headings: str) -> str:
        if (found := self.find(*headings)) is None:
            raise InputError(
                f"{self.label} has no column {headings[0]!r}. It has {listed(self.source.names)}. "
                f"Rename one, or pass --heading {headings[0]}=COLUMN."
            )
        return found

    def keep(self, rows: list[int]) -> None:
        self._rows = [self._rows[at] for at in rows]

    def texts(self, heading: str | None) -> list[str]:
        """All blank, if the table has no such column."""
        if heading not in self.names:
            return [""] * len(self)
        at = self.source.names.index(self.names[heading])
        return [row[at] for _, row in self._rows]

    def spell_like(self, names: Iterable[str]) -> "SmallTable":
        """Let its item names take the exam's own spelling, and its case where that is unique."""
        self._spellings = {plain_name(name): name for name in names}
        folded = Counter(map(str.casefold, self._spellings))
        self._cases = {
            plain.casefold(): name
            for plain, name in self._spellings.items()
            if folded[plain.casefold()] == 1
        }
        return self

    def spelt(self, name: str) -> str:
        """Without the apostrophe that a run's CSV files put before formula-like names."""
        name = plain_name(name[1:] if name[:2] in ("'=", "'+", "'-", "'@") else name)
        return self._spellings.get(name) or self._cases.get(name.casefold(), name)

    def items(self) -> list[str]:
        return list(map(self.spelt, self.texts(self.require("item"))))

    def numbers(self, heading: str) -> Floats:
        """NaN for a blank."""
        numbers = []
        for at, cell in enumerate(self.texts(heading)):
            number = math.nan if tidy(cell) in BLANKS else number_in(cell)
            if number is None or math.isinf(number):
                self.refuse(at, heading, "Give a number.")
            numbers.append(number)
        return np.array(numbers)

    def refuse(self, at: int, heading: str, remedy: str) -> NoReturn:
        item = self.texts("item")[at]
        row = f"item {item!r}" if item else f"row {self._rows[at][0]:,}"
        raise InputError(
            f"{self.label}: {row} has {self.texts(heading)[at]!r} in column "
            f"{self.names[heading]!r}. {remedy}"
        )
