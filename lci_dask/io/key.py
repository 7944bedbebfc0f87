"""The key: each item's right answer, and where in which booklet the item stands."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lci_dask.errors import InputError, listed
from lci_dask.io.codes import canonical, is_blank
from lci_dask.io.small_table import SmallTable
from lci_dask.settings.exam import ExamJob

MAX_BOOKLETS = 2000
_ANSWER_HEADINGS = ("key", "answer", "correct", "correct_answer")
_YES, _NO = {"1", "yes", "y", "x"}, {"0", "no", "n"}


@dataclass(frozen=True)
class Entry:
    item: str
    answers: frozenset[str] = frozenset()  # none for an item that is scored already
    booklet: str = ""
    variant: str = ""  # blank for an item that all who had the booklet were given
    position: float = 0
    withdrawn: bool = False


@dataclass(frozen=True)
class Key:
    label: str
    entries: tuple[Entry, ...]  # by booklet, then by position
    has_names: bool = True
    has_positions: bool = False

    @classmethod
    def of_scores(cls, items: Sequence[str]) -> "Key":
        return cls("", tuple(Entry(item, position=at) for at, item in enumerate(items)))

    @cached_property
    def items(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.item for entry in self.entries))

    @cached_property
    def withdrawn(self) -> frozenset[str]:
        return frozenset(entry.item for entry in self.entries if entry.withdrawn)

    @cached_property
    def booklets(self) -> dict[str, list[Entry]]:
        booklets: dict[str, list[Entry]] = {}
        for entry in self.entries:
            booklets.setdefault(entry.booklet, []).append(entry)
        return booklets


def variants_of(booklet: Sequence[Entry]) -> list[str]:
    return sorted({entry.variant for entry in booklet} - {""}) or [""]


def as_given(booklet: Sequence[Entry], variant: str) -> list[Entry]:
    return [entry for entry in booklet if entry.variant in ("", variant)]


def written_out(booklet: Sequence[Entry]) -> list[Entry]:
    """Every variant's items, one variant after the other, where the first of them stands."""
    first = min((entry.position for entry in booklet if entry.variant), default=0)
    return sorted(booklet, key=lambda e: (first if e.variant else e.position, e.variant))


def read_key(table: SmallTable, job: ExamJob) -> Key:
    names = table.source.names
    if not table.find("item", "position", *_ANSWER_HEADINGS):
        if len(names) == 1 and not len(table):
            return _of_answers(table.label, _numbered(len(names[0])), names[0], has_names=False)
        if len(table) == 1:
            own = {name: ours for ours, name in table.names.items()}
            named = [name for name in names if name not in table.source.not_items]
            cells = [table.texts(own.get(name))[0] for name in named]
            return _of_answers(table.label, list(map(table.spelt, named)), cells)
    if job.subject is not None and "subject" in table:
        table.keep(rows_of_subject(table, job.subject))
    answers = table.find(*_ANSWER_HEADINGS)
    if not table.find("position", "withdrawn"):
        answers = table.require(*_ANSWER_HEADINGS)
    if "booklet" in table:
        table.require("item")
    items = table.items() if "item" in table else _numbered(len(table))
    entries = list(
        map(
            Entry,
            items,
            map(_answers_in, table.texts(answers)),
            _labels(table, "booklet"),
            _labels(table, "variant"),
            _positions(table),
            _withdrawn(table),
        )
    )
    if "" in items:
        table.refuse(items.index(""), "item", "Name the item.")
    rank = {label: at for at, label in enumerate(dict.fromkeys(e.booklet for e in entries))}
    entries = sorted(dict.fromkeys(entries), key=lambda e: (rank[e.booklet], e.position))
    key = Key(table.label, tuple(entries), "item" in table, bool(table.find("position", "booklet")))
    _check(key, job)
    return key


def rows_of_subject(table: SmallTable, subject: str) -> list[int]:
    subjects = table.texts("subject")
    if rows := [at for at, cell in enumerate(subjects) if canonical(cell) == canonical(subject)]:
        return rows
    raise InputError(
        f"{table.label} has no --subject {subject!r}. Choose from {listed(sorted(set(subjects)))}."
    )


def _numbered(count: int) -> list[str]:
    return [f"X{number}" for number in range(1, count + 1)]


def _of_answers(
    label: str, items: Sequence[str], answers: Sequence[str], has_names: bool = True
) -> Key:
    entries = (Entry(items[at], _answers_in(cell), position=at) for at, cell in enumerate(answers))
    return Key(label, tuple(entries), has_names)


def _answers_in(cell: str) -> frozenset[str]:
    return frozenset() if is_blank(cell) else frozenset(map(canonical, cell.split("|")))


def _labels(table: SmallTable, heading: str) -> list[str]:
    return ["" if is_blank(cell) else canonical(cell) for cell in table.texts(heading)]


def _positions(table: SmallTable) -> list[float]:
    if "position" not in table:
        return list(range(len(table)))
    positions: list[float] = table.numbers("position").tolist()
    for at, position in enumerate(positions):
        if math.isnan(position):
            table.refuse(at, "position", "Give its place in the booklet.")
    return positions


def _withdrawn(table: SmallTable) -> list[bool]:
    cells = _labels(table, "withdrawn")
    for at, cell in enumerate(cells):
        if cell and cell not in _YES | _NO:
            table.refuse(at, "withdrawn", "Give 1 for a withdrawn item, and else 0 or nothing.")
    return [cell in _YES for cell in cells]


def _check(key: Key, job: ExamJob) -> None:
    if not key.entries:
        raise InputError(f"{key.label} has no rows. Give it one for each item.")
    if len(key.booklets) > MAX_BOOKLETS:
        raise InputError(f"{key.label} has more than {MAX_BOOKLETS:,} booklets, the limit.")
    if len(key.booklets) > 1 and job.booklet is None:
        raise InputError(
            f"{key.label} describes the booklets {listed(key.booklets)}. Name the column that "
            "holds each examinee's with --booklet."
        )
    if len(key.booklets) > 1 and "" in key.booklets:
        item = key.booklets[""][0].item
        raise InputError(f"{key.label}: item {item!r} has a blank booklet. Fill it in.")
    for label, booklet in key.booklets.items():
        if variants_of(booklet) != [""] and job.variant is None:
            raise InputError(
                f"{key.label} has the variants {listed(variants_of(booklet))}. Name the column "
                "that holds each examinee's with --variant."
            )
        for variant in variants_of(booklet):
            given = as_given(booklet, variant)
            for kind, counts in (
                ("item", Counter(entry.item for entry in given)),
                ("position", Counter(f"{entry.position:g}" for entry in given)),
            ):
                if twice := [name for name, count in counts.items() if count > 1]:
                    within = f" in booklet {label!r}" if label else ""
                    raise InputError(
                        f"{key.label} has several rows for {kind} {listed(twice)}{within}. Keep "
                        "one, or tell them apart with a 'booklet' or 'variant' column."
                    )
