"""A scenario as a model file, which reads back to the last bit."""

from dataclasses import asdict
from typing import Any

import numpy as np
import tomli_w

from lci_dask.io.model_parts import pattern_keys
from lci_dask.irt.distributions import Distribution
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import ParentTerm
from lci_dask.settings.model_file import MODEL_FORMAT_VERSION
from lci_dask.simulation.scenario import Scenario


def to_toml(scenario: Scenario) -> bytes:
    return tomli_w.dumps(to_keys(scenario)).encode()


def to_keys(scenario: Scenario) -> dict[str, Any]:
    model, names, design = scenario.model, scenario.names, scenario.design
    keys: dict[str, Any] = {"format_version": MODEL_FORMAT_VERSION}
    if names.abilities != ("theta",):
        keys["abilities"] = list(names.abilities)
    if design.missing:
        keys["missing"] = design.missing
    keys["items"] = _items(scenario)
    if names.groups:
        shares = design.group_shares or (1.0,) * len(names.groups)
        keys["groups"] = [
            {"name": name, "share": float(share), **_ability(ability)}
            for name, share, ability in zip(names.groups, shares, model.abilities, strict=True)
        ]
    else:
        keys["ability"] = _ability(model.abilities[0])
    labels = np.array(names.items, object)
    for name, loadings in zip(names.passages, scenario.passage_loadings.T, strict=True):
        members = np.flatnonzero(loadings) if loadings.any() else [0]
        passage = {"items": labels[members].tolist(), "sd": loadings[members].tolist()}
        keys.setdefault("passages", []).append({"name": name, **passage})
    if booklets := design.booklets:
        rows = zip(names.booklets, booklets.items, booklets.shares, booklets.aims, strict=True)
        keys["booklets"] = [
            {"name": name, "items": labels[held].tolist(), "share": float(share), "aim": float(aim)}
            for name, held, share, aim in rows
        ]
    sampling = {"schools": design.schools, "weights": design.weights}
    return keys | {key: asdict(part) for key, part in sampling.items() if part}


def _items(scenario: Scenario) -> list[dict[str, Any]]:
    model, names = scenario.model, scenario.names
    tables = []
    for item, name in enumerate(names.items):
        slopes = model.slopes[item, : len(names.abilities)].tolist()
        table: dict[str, Any] = {"name": name}
        table |= {"slope": slopes[0]} if len(slopes) == 1 else {"slopes": slopes}
        table["intercept"] = float(model.intercepts[item])
        if model.guessing[item]:
            table["guessing"] = float(model.guessing[item])
        tables.append(table)
    for term in model.parent_terms:
        tables[term.child] |= {"parents": [names.items[p] for p in term.parents], **_effect(term)}
    return tables


def _effect(term: ParentTerm) -> dict[str, Any]:
    shifts = term.shifts.tolist()
    if not term.additive:
        return {"shift_given": dict(zip(pattern_keys(len(term.parents)), shifts, strict=True))}
    absent = {} if term.if_missing is None else {"if_missing": term.if_missing.tolist()}
    return {"shifts": shifts, **absent}


def _ability(ability: Distribution) -> dict[str, Any]:
    if isinstance(ability, Histogram):
        return {"nodes": ability.nodes.tolist(), "log_weights": ability.log_masses.tolist()}
    return {"mean": ability.mean.tolist(), "covariance": ability.covariance.tolist()}
