"""From a case's letter, a model file or the same keys in a mapping, to a recipe."""

import hashlib
import json
import posixpath
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError
from typing import Any

import numpy as np
from pydantic import ValidationError

from lci_dask.errors import InputError, listed
from lci_dask.io import model_parts as parts
from lci_dask.io.columns import MAX_ITEMS
from lci_dask.io.storage import Place, read_toml
from lci_dask.irt.distributions import Distribution
from lci_dask.irt.histogram import Histogram
from lci_dask.responses.arrays import Floats
from lci_dask.settings import model_file as spec
from lci_dask.settings.base import explain
from lci_dask.simulation import paper
from lci_dask.simulation.recipe import ItemBlock, Link, Recipe
from lci_dask.simulation.scenario import Booklets, Design, Names, Schools, Weights, parents_first

Source = str | Mapping[str, Any]


def read_model(source: Source, label: str = "the model") -> Recipe:
    """`label` names a mapping in messages."""
    return recipe_of(*model_keys(source, label))


def model_keys(source: Source, label: str = "the model") -> tuple[dict[str, Any], str]:
    """A model's keys, always with a name; and what messages call it."""
    if not isinstance(source, str):
        return {"name": "model", **source}, label
    if source in paper.CASES:
        return {"name": source, **tomllib.loads(paper.model_text(source))}, f"case {source}"
    place = Place.of(source)
    if not place.exists():
        raise InputError(
            f"{place.label}: no such model file, and no such case. Give a TOML file, or one of "
            f"{listed(paper.CASES)}."
        )
    return {"name": posixpath.splitext(place.name)[0], **read_toml(place)}, place.label


def files_of(*sources: Source) -> tuple[Place, ...]:
    return tuple(Place.of(s) for s in sources if isinstance(s, str) and s not in paper.CASES)


def fingerprint_of(*models: Mapping[str, Any]) -> str:
    """Of their keys, so that a new comment or a copied file does not spoil a run."""
    return hashlib.sha256(json.dumps(models, sort_keys=True, default=str).encode()).hexdigest()


def recipe_of(keys: Mapping[str, Any], label: str) -> Recipe:
    found = keys.get("format_version")
    if isinstance(found, int) and found > spec.MODEL_FORMAT_VERSION:
        raise InputError(
            f"{label} has format_version {found!r}, and this release reads "
            f"{spec.MODEL_FORMAT_VERSION}. Upgrade lci-dask."
        )
    if "kind" in keys:
        raise InputError(f"{label} is a job file, not a model. Start it with `lci-dask run`.")
    try:
        file = spec.ModelFile.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{label}: {explain(error, spec.ModelFile)}") from None
    with _at(label):
        return _recipe(file)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{place}: {str(error).rstrip('.')}.") from None


def _recipe(file: spec.ModelFile) -> Recipe:
    names = Names(
        _item_names(file),
        parts.distinct(file.abilities, "ability"),
        parts.distinct(
            (p.name or f"passage{n}" for n, p in enumerate(file.passages, 1)), "passage"
        ),
        parts.distinct((group.name for group in file.groups), "group"),
        parts.distinct((b.name or str(n) for n, b in enumerate(file.booklets, 1)), "booklet"),
    )
    parts.distinct((*names.abilities, *names.passages), "the ability or passage")
    for column in ("group", "booklet", "school", "weight"):
        if getattr(file, f"{column}s") and column in names.items:
            raise ValueError(f"the data set needs the name {column!r} itself. Rename that item")
    places = {name: place for place, name in enumerate(names.items)}
    blocks, links = _items(file, places)
    linked = {item for link in links for item in (link.term.child, *link.term.parents)}
    with _at("pairs"):
        pairs = parts.planted_pairs(file.pairs, file, places, linked) if file.pairs else None
    abilities = _abilities(file)
    tilted = file.schools and file.weights and file.weights.aim
    if tilted and any(isinstance(ability, Histogram) for ability in abilities):
        raise ValueError("weights.aim with schools needs normal abilities. Drop one of the three")
    design = Design(
        tuple(group.share for group in file.groups),
        _booklets(file, places),
        file.missing,
        Schools(**dict(file.schools)) if file.schools else None,
        Weights(**dict(file.weights)) if file.weights else None,
    )
    loadings = _passage_loadings(file, places)
    return Recipe(file.name or "model", names, blocks, abilities, loadings, links, pairs, design)


def _item_names(file: spec.ModelFile) -> tuple[str, ...]:
    if (total := sum(table.size for table in file.items)) > MAX_ITEMS:
        raise ValueError(f"it has {total:,} items, and the limit is {MAX_ITEMS:,}")
    names: list[str] = []
    for number, table in enumerate(file.items, 1):
        with _at(f"items.{number}"):
            table.one_of("name", "names", "count")
        numbered = [f"X{len(names) + 1 + offset}" for offset in range(table.size)]
        names += [table.name] if table.name else table.names or numbered
    return parts.distinct(names, "item")


def _items(
    file: spec.ModelFile, places: Mapping[str, int]
) -> tuple[tuple[ItemBlock, ...], tuple[Link, ...]]:
    names, blocks, links, first = list(places), [], [], 0
    for number, table in enumerate(file.items, 1):
        with _at(f"items.{number} ({names[first]!r})"):
            if link := parts.link(table, first, places):
                links.append(link)
            blocks.append(parts.item_block(table, file))
        first += table.size
    try:
        parents_first(tuple(link.term for link in links), len(names))
    except CycleError as error:
        cycle = " -> ".join(names[item] for item in error.args[1])
        raise ValueError(f"the parents form a cycle, {cycle}. Remove one of these arcs") from None
    return tuple(blocks), tuple(links)


def _abilities(file: spec.ModelFile) -> tuple[Distribution, ...]:
    tables: dict[str, spec.Ability] = {f"groups.{n}": g for n, g in enumerate(file.groups, 1)}
    found = []
    for place, table in (tables or {"ability": file.ability or spec.Ability()}).items():
        with _at(place):
            found.append(parts.distribution(table, len(file.abilities)))
    return tuple(found)


def _passage_loadings(file: spec.ModelFile, places: Mapping[str, int]) -> Floats:
    loadings = np.zeros((len(places), len(file.passages)))
    for column, passage in enumerate(file.passages):
        with _at(f"passages.{column + 1}"):
            items = parts.select(passage.items, places)
            if len(passage.sd) != 1:
                parts.require_length(passage.sd, len(items), "sd", "item")
        loadings[items, column] = passage.sd
    return loadings


def _booklets(file: spec.ModelFile, places: Mapping[str, int]) -> Booklets | None:
    if not file.booklets:
        return None
    items = np.zeros((len(file.booklets), len(places)), np.bool_)
    for row, booklet in enumerate(file.booklets):
        with _at(f"booklets.{row + 1}"):
            items[row, parts.select(booklet.items, places)] = True
    if unused := [name for name, place in places.items() if not items[:, place].any()]:
        raise ValueError(f"no booklet holds {listed(unused)}. Add each item to one")
    shares, aims = np.array([(booklet.share, booklet.aim) for booklet in file.booklets]).T
    return Booklets(items, shares, aims)
