"""For each booklet, which cell of a row answers which item, and by which rule it is scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lci_dask.io.arrow import coded_quickly
from lci_dask.io.codes import canonical, is_blank
from lci_dask.io.columns import Columns
from lci_dask.io.key import Entry, Key, as_given, variants_of, written_out
from lci_dask.io.rules import NO_ANSWER, ZERO_ONE, Rule, choices_like
from lci_dask.io.source import Batch
from lci_dask.responses.arrays import Integers

# The form of a row whose booklet the key lacks. It may hold no answer.
UNKNOWN_FORM = 0


@dataclass(frozen=True)
class Form:
    """One way in which a row may be laid out."""

    booklet: str
    variant: str
    width: int  # of its answer string
    # (steps, 3): a cell, its item and its rule, in test order. Cells that must hold no answer
    # come last, with item -1.
    steps: Integers
    positions: tuple[int, ...]  # of its items, from 1, counting those left out too

    @property
    def items(self) -> Integers:
        return self.steps[self.steps[:, 1] >= 0, 1]


@dataclass(frozen=True)
class Forms:
    label: str  # of the key
    forms: tuple[Form, ...]
    rules: tuple[Rule, ...]
    # By booklet and variant. The form after it has every variant's cells written out.
    numbers: Mapping[tuple[str, str], int]

    @classmethod
    def of(cls, key: Key, columns: Columns, credit: Mapping[str, Rule]) -> "Forms":
        builder = _Builder(key, columns, credit)
        widest = max(map(len, key.booklets.values())) if columns.in_one else len(columns.cells)
        forms, numbers = [builder.form("", "", [], widest)], {}
        for label, booklet in key.booklets.items():
            for variant in variants_of(booklet):
                numbers[label, variant] = len(forms)
                layouts = [as_given(booklet, variant), written_out(booklet)]
                if not columns.in_one:
                    layouts = [layouts[len(booklet) == widest]] * 2
                for layout in layouts:
                    width = len(layout) if columns.in_one else widest
                    forms.append(builder.form(label, variant, layout, width))
        return cls(key.label, tuple(forms), tuple(builder.rules), numbers)

    @property
    def booklets(self) -> list[str]:
        return list(dict.fromkeys(booklet for booklet, _ in self.numbers))

    def of_rows(self, batch: Batch, roles: Mapping[str, str]) -> Integers:
        (booklets, booklet_of), (variants, variant_of) = (
            _labels(batch, roles.get(role)) for role in ("booklet", "variant")
        )
        if "booklet" not in roles or self.booklets == [""]:
            booklets = self.booklets[:1] * len(booklets)
        known = self.numbers
        table = np.array([[known.get((label, ""), UNKNOWN_FORM)] for label in booklets], np.int32)
        if not any(variant for _, variant in known):
            return np.asarray(table[booklet_of, 0])
        table = table.repeat(len(variants), axis=1)
        for row, label in enumerate(booklets):
            for column, variant in enumerate(variants):
                table[row, column] = known.get((label, variant), table[row, column])
        return np.asarray(table[booklet_of, variant_of])


def _labels(batch: Batch, name: str | None) -> tuple[list[str], Integers]:
    if name is None:
        return [""], np.zeros(len(batch), np.int32)
    cells, places = coded_quickly(batch.columns[name])
    return ["" if is_blank(cell) else canonical(cell) for cell in cells], places


class _Builder:
    def __init__(self, key: Key, columns: Columns, credit: Mapping[str, Rule]) -> None:
        self._items = {name: at for at, name in enumerate(columns.items)}
        self._named = {name: at for at, name in enumerate(columns.cells) if columns.by_name}
        self._credit, self.rules = credit, {NO_ANSWER: 0}
        live = (entry for entry in key.entries if entry.item not in key.withdrawn)
        self._choices = choices_like({answer for entry in live for answer in entry.answers})

    def form(self, booklet: str, variant: str, layout: Sequence[Entry], width: int) -> Form:
        given = [
            (self._named.get(entry.item, -1) if self._named else at, entry)
            for at, entry in enumerate(layout)
            if entry.variant in ("", variant)
        ]
        given.sort(key=lambda pair: pair[1].position)
        used = {at: pair for at, pair in enumerate(given, 1) if pair[1].item in self._items}
        steps = [(cell, self._items[e.item], self._rule(e)) for cell, e in used.values()]
        taken = {cell for cell, _ in given}
        steps += [(cell, -1, 0) for cell in range(width) if cell not in taken]
        return Form(booklet, variant, width, np.array(steps, np.int32).reshape(-1, 3), tuple(used))

    def _rule(self, entry: Entry) -> int:
        if entry.answers:
            rule = Rule(entry.answers, self._choices - entry.answers, keyed=True)
        else:
            rule = self._credit.get(entry.item, ZERO_ONE)
        return self.rules.setdefault(rule, len(self.rules))
