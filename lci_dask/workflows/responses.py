"""An exam that has been read: the items that anyone was given, their order, and their gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lci_dask.engine.loading import Loaded, Read
from lci_dask.errors import listed
from lci_dask.io.codes import Meaning, tidy
from lci_dask.io.dataset import side_table
from lci_dask.io.key import Key
from lci_dask.io.marking import Tally
from lci_dask.io.order import common_order, precedence
from lci_dask.io.scoring import Scorer
from lci_dask.io.source import Source
from lci_dask.responses.arrays import Flags, Integers
from lci_dask.responses.census import ratio

RATES = {"omitted_rate": Meaning.OMITTED, "not_reached_rate": Meaning.NOT_REACHED}
_SEQUENCE = ["booklet", "variant"]


@dataclass(frozen=True)
class Responses:
    read: Read
    items: Integers  # the scored items in use, in test order
    names: tuple[str, ...]  # theirs
    positions: pd.DataFrame | None  # booklet, variant, position, item; for the booklets in use
    ordered: bool  # False if nothing is known of the order
    rates: pd.DataFrame | None  # by item
    notes: list[str]

    @classmethod
    def of(cls, source: Source, scorer: Scorer, read: Read, key: Key, notes: list[str]) -> Self:
        names, tally = scorer.columns.items, read.tally
        items, positions, ordered = np.arange(len(names)), None, source.ordered
        if key.has_positions and tally is not None:
            positions, ordered = _positions(scorer, tally), True
            items = _test_order(positions, names)
        elif (positions := side_table(source, "positions", "position")) is not None:
            ordered = not positions.empty
        used = tuple(names[item] for item in items.tolist())
        if unseen := sorted(set(names) - set(used)):
            notes = [*notes, f"Set aside {listed(unseen)}: in no booklet that anyone had."]
        if read.n_read > read.n_rows:
            notes = [*notes, f"--where kept {read.n_rows:,} of {read.n_read:,} rows."]
        rates = _rates(source, scorer, tally)
        notes = notes + _gap_notes(scorer, tally) + _group_notes(read.groups)
        return cls(read, items, used, positions, ordered, rates, notes)

    def load(self, chunk_rows: int | None) -> Loaded:
        return self.read.as_matrix(self.items, chunk_rows)

    def undirected(self, names: Sequence[str]) -> Flags:
        """(items, items): some examinees met these two in the opposite order to `names`."""
        if not self.ordered or self.positions is None:
            return ~np.eye(len(names), dtype=np.bool_) & (not self.ordered)
        reversed_pairs = np.tril(precedence(_booklets(self.positions, names), len(names)))
        return reversed_pairs | reversed_pairs.T


def examinee_notes(examinees: int, empty: int) -> list[str]:
    skipped = f", and left out {empty:,} empty rows (blank sheets, with no answer)" if empty else ""
    return [f"Used {examinees:,} examinees{skipped}."]


def _positions(scorer: Scorer, tally: Tally) -> pd.DataFrame:
    assert scorer.marker is not None
    records = [
        (form.booklet or None, form.variant or None, position, scorer.columns.items[item])
        for form, examinees in zip(scorer.marker.forms.forms, tally.forms, strict=True)
        if examinees
        for position, item in zip(form.positions, form.items.tolist(), strict=True)
    ]
    kinds = {"booklet": "string", "variant": "string", "position": "int64", "item": "string"}
    return (
        pd.DataFrame(records, columns=list(kinds)).astype(kinds).drop_duplicates(ignore_index=True)
    )


def _booklets(positions: pd.DataFrame, names: Sequence[str]) -> list[list[int]]:
    places = {name: at for at, name in enumerate(names)}
    booklets = positions.groupby(_SEQUENCE, sort=False, dropna=False)["item"]
    return [[places[item] for item in items if item in places] for _, items in booklets]


def _test_order(positions: pd.DataFrame, names: Sequence[str]) -> Integers:
    """The first booklet's order, as far as the others do not all agree on another."""
    seen = list(positions["item"].unique())
    order = common_order(precedence(_booklets(positions, seen), len(seen)))
    places = {name: at for at, name in enumerate(names)}
    return np.array([places[seen[at]] for at in order.tolist()], np.int64)


def _rates(source: Source, scorer: Scorer, tally: Tally | None) -> pd.DataFrame | None:
    """Shares of the examinees who were given the item, without sampling weights."""
    if tally is not None and scorer.codebook.tells_gaps_apart:
        given = tally.meanings[:, : Meaning.NOT_PRESENTED].sum(axis=1)
        rates = {name: ratio(tally.meanings[:, kind], given) for name, kind in RATES.items()}
        return pd.DataFrame(rates, index=list(scorer.columns.items))
    # A data set's own rates describe all of its rows.
    kept = None if scorer.row_filter.conditions else side_table(source, "items", "omitted_rate")
    return None if kept is None else kept.set_index("item")[list(RATES)]


def _gap_notes(scorer: Scorer, tally: Tally | None) -> list[str]:
    if tally is None or scorer.marker is None:
        return []
    book, totals, notes = scorer.codebook, tally.meanings.sum(axis=0).astype(np.int64), []
    for meaning, words in ((Meaning.OMITTED, "omitted"), (Meaning.NOT_REACHED, "not reached")):
        if totals[meaning]:
            treatment = "left out" if book.scores(meaning) is None else "scored wrong"
            notes.append(f"{totals[meaning]:,} responses were {words}, and are {treatment}.")
    if totals[Meaning.BLANK] and any(rule.keyed for rule in scorer.marker.forms.rules):
        notes.append(
            f"{totals[Meaning.BLANK]:,} blank answers are taken as not presented. If examinees "
            "skipped them, pass --omitted blank."
        )
    return notes


def _group_notes(groups: Sequence[str]) -> list[str]:
    """Such labels may be one group typed in two ways, or two groups."""
    alike: dict[str, list[str]] = {}
    for label in groups:
        alike.setdefault(tidy(label).rstrip("."), []).append(label)
    doubtful = [label for labels in alike.values() if len(labels) > 1 for label in labels]
    note = f"The groups {listed(doubtful)} look alike but are kept apart. Check their spelling."
    return [note] if doubtful else []
