"""Items that do not belong on one scale are analysed apart: subjects, and unlinked sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lci_dask.errors import listed
from lci_dask.irt.screening import LEAST_ITEMS, Screening
from lci_dask.responses.arrays import Integers
from lci_dask.responses.census import Census
from lci_dask.workflows.contract import Outcome

# An item is seen by a handful if fewer than this many answered it, and under a tenth of those who
# answered the most seen item. In a small class every item stays.
HANDFUL = 20
_TOTALS = ("log_likelihood", "passes", "dependent", "negligible", "inconclusive")


@dataclass(frozen=True)
class Part:
    name: str  # blank for the only one
    items: Integers
    share: float  # of all pairs, and so of the family-wise error rate


@dataclass(frozen=True)
class Division:
    parts: list[Part]
    set_aside: dict[int, str]  # the items in no part, with the reason
    notes: list[str]


def divide(
    names: Sequence[str], census: Census, subjects: Sequence[str], *, calibrated: bool
) -> Division:
    """Items with known parameters are on one scale, however few examinees link them."""
    n, labels = census.n.diagonal(), np.array(subjects, object)
    few = (n > 0) & (n < HANDFUL) & (10 * n < n.max()) & (not calibrated)
    aside = dict.fromkeys(
        np.flatnonzero(few).tolist(), f"fewer than {HANDFUL} examinees answered it"
    )
    sets: dict[str, Integers] = {}
    notes = []
    for subject in dict.fromkeys(subjects):
        items = np.flatnonzero((labels == subject) & ~few)
        linked = [items] if calibrated else _linked(items, census)
        if len(set(subjects)) > 1 and (not linked or len(items) < LEAST_ITEMS):
            aside |= dict.fromkeys(items.tolist(), "its subject has fewer than three usable items")
        elif len(linked) <= 1:
            sets[subject] = items
        else:
            notes.append(
                f"The items{f' of {subject!r}' * bool(subject)} form {len(linked)} sets that no "
                "examinee links; each has its own scale."
            )
            sets |= {f"{subject} set {at}".strip(): own for at, own in enumerate(linked, 1)}
    if len(sets) > 1:
        notes += [
            f"Analysed {name!r} apart: {listed(names[item] for item in items)}."
            for name, items in sets.items()
        ]
    pairs = [max(1, np.triu(census.n[np.ix_(own, own)] > 0, 1).sum()) for own in sets.values()]
    parts = [
        Part(name * (len(sets) > 1), items, float(count / sum(pairs)))
        for (name, items), count in zip(sets.items(), pairs, strict=True)
    ]
    return Division(parts, aside, notes)


def _linked(items: Integers, census: Census) -> list[Integers]:
    """An item that cannot be fitted joins the set that it was most seen with."""
    screening = Screening.of(census.select(items)) if len(items) else None
    if screening is None or not len(screening.fitted):
        return []
    labels = screening.linked_sets[census.n[np.ix_(items, items[screening.fitted])].argmax(axis=1)]
    return [items[labels == label] for label in dict.fromkeys(labels.tolist())]


def merged(
    names: Sequence[str], census: Census, division: Division, outcomes: Sequence[Outcome]
) -> Outcome:
    """Every item and every pair has a row; what no part covers is null, with the reason."""
    parts = division.parts
    if len(parts) == 1 and not division.set_aside:
        return outcomes[0]
    tables: dict[str, list[pd.DataFrame]] = {}
    notes, n_clusters = list[str](), 0
    for part, outcome in zip(parts, outcomes, strict=True):
        notes += [f"{part.name}: {note}" if part.name else note for note in outcome.notes]
        for name, table in outcome.tables.items():
            if "p_adjusted" in table:
                table = table.assign(p_adjusted=(table["p_adjusted"] / part.share).clip(upper=1))
            if name == "clusters" and len(table):
                table = table.assign(cluster=table["cluster"] + n_clusters)
                n_clusters = table["cluster"].max()
            if part.name:
                table = table.assign(part=pd.array([part.name] * len(table), "string"))
            tables.setdefault(name, []).append(table)
    whole = {name: pd.concat(each, ignore_index=True) for name, each in tables.items()}
    whole["items"] = _all_items(names, census, division, whole["items"])
    whole["pairs"] = _all_pairs(names, census, division, whole["pairs"])
    return Outcome(whole, notes, _summary(parts, census, [each.summary for each in outcomes]))


def _all_items(
    names: Sequence[str], census: Census, division: Division, items: pd.DataFrame
) -> pd.DataFrame:
    items = pd.DataFrame({"item": pd.array(names, "string")}).merge(items, how="left")
    items.loc[list(division.set_aside), "note"] = list(division.set_aside.values())
    n = census.n.diagonal().astype(np.int64)
    return items.assign(n=n, proportion_correct=census.proportion_correct())


def _all_pairs(
    names: Sequence[str], census: Census, division: Division, pairs: pd.DataFrame
) -> pd.DataFrame:
    (first, second), labels = np.triu_indices(len(names), 1), pd.array(names, "string")
    keys = pd.DataFrame({"item_a": labels.take(first), "item_b": labels.take(second)})
    pairs, n = keys.merge(pairs, how="left"), census.n[first, second].astype(np.int64)
    aside = np.isin(np.arange(len(names)), list(division.set_aside))
    reasons = ["never answered together", "an item was set aside", "the items were analysed apart"]
    reason = np.select([n == 0, aside[first] | aside[second]], [0, 1], 2)
    note = pairs["note"].where(pairs["n"].notna(), pd.array(reasons, "string").take(reason))
    return pairs.assign(n=n, note=note)


def _summary(parts: Sequence[Part], census: Census, own: list[dict[str, Any]]) -> dict[str, Any]:

    if len(parts) == 1:
        return own[0]
    return {
        "examinees": int(census.group_n.sum()),
        "items": len(census.n),
        **{key: sum(each[key] for each in own) for key in _TOTALS if key in own[0]},
        "converged": all(each["converged"] for each in own),
        "parts": {part.name: each for part, each in zip(parts, own, strict=True)},
    }
