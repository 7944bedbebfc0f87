"""From the network's verdicts to what the user does next: tables, figures and sentences."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from lci_dask.dependence.network.absent_arcs import score_tests
from lci_dask.dependence.network.consequences import (
    functions_of_others,
    reliability,
    second_dimension,
)
from lci_dask.dependence.network.verdicts import Verdict, Verdicts
from lci_dask.errors import InputError, listed
from lci_dask.io.model_writer import to_toml
from lci_dask.irt.anchoring import standardised
from lci_dask.irt.histogram import Histogram
from lci_dask.irt.model import Model
from lci_dask.responses.arrays import Floats
from lci_dask.responses.units import Design
from lci_dask.simulation.scenario import Design as Sampling
from lci_dask.simulation.scenario import Names, Scenario

TABLES = ("clusters", "arcs", "density")
MODEL_FILE = "network.toml"
# With fewer arcs than this, the last fit's own score tests show a second dimension well enough.
_MANY_ARCS = 6
_FEW_UNITS = 30


@dataclass(frozen=True)
class Advice:
    tables: dict[str, pd.DataFrame]
    item_columns: dict[str, Floats]  # for the `items` table
    notes: list[str]
    summary: dict[str, Any]
    model_file: bytes


def kept_items(names: Sequence[str], patterns: Sequence[str]) -> set[int]:
    kept = set[int]()
    for pattern in patterns:
        found = {
            at for at, name in enumerate(names) if name == pattern or fnmatchcase(name, pattern)
        }
        if not found:
            raise InputError(f"--keep {pattern!r} matches no item. The items are {listed(names)}.")
        kept |= found
    return kept


def advise(
    names: Sequence[str],
    groups: Sequence[str],
    verdicts: Verdicts,
    kept: Collection[int],
    min_effect: float,
) -> Advice:
    network, screening = verdicts.network, verdicts.screening
    base, arcs, fitted = network.base, network.fit.layout.families.arcs, screening.fitted.tolist()
    independent = network.fit
    if arcs:
        independent = network.without_arcs or base.polish(base.refit(network.fit, ()))
    model, plain = (standardised(fit.model, base.census) for fit in (network.fit, independent))
    reliabilities = [reliability(fit) for fit in (network.fit, independent)[: 1 + bool(arcs)]]

    # Each child's intercept at the average of its parents' answers.
    centred = model.intercepts.copy()
    for arc, shifts in zip(arcs, network.fit.layout.families.shifts(model), strict=True):
        centred[arc[1]] += base.mean_shift(arc, shifts)
    columns = {
        f"{name}_{kind}": np.where(screening.usable, values[screening.places], np.nan)
        for kind, own in (("independent", plain), ("network", replace(model, intercepts=centred)))
        for name, values in (
            ("slope", own.slopes[:, 0]),
            ("intercept", own.intercepts),
            ("guessing", own.guessing),
        )
    }

    scores = (
        score_tests(independent, base.census, Design())
        if len(arcs) >= _MANY_ARCS
        else network.scores
    )
    sharing = second_dimension(scores, base.census)
    second = [] if sharing is None else screening.fitted[sharing].tolist()
    sources = {copy: [original] for copy, original in screening.copies().items()}
    sources |= {
        fitted[child]: [fitted[p] for p in parents]
        for child, parents in functions_of_others(network).items()
    }
    remarks = dict.fromkeys(second, "shares what looks like a second dimension")
    remarks |= {
        item: f"a function of {', '.join(names[p] for p in parents)}"
        for item, parents in sources.items()
    }

    clusters = _clusters_table(
        names, verdicts, np.nan_to_num(columns["slope_network"]), kept, remarks
    )
    tables = {
        "clusters": clusters,
        "arcs": _arcs_table(names, verdicts, columns),
        "density": _density_table(groups, model),
    }
    summary = _summary(verdicts, min_effect) | {
        "reliability_network": reliabilities[0],
        "reliability_independent": reliabilities[-1],
        "second_dimension": [names[item] for item in second],
    }
    notes = _notes(summary, clusters) + [f"{names[item]!r} is {remarks[item]}." for item in sources]
    units = network.scores.n_units
    if units is not None and units.max() < _FEW_UNITS:
        notes.append(f"With {units.max():.0f} sampling unit(s), tests are weak and errors rough.")
    if stuck := [pair for pair in verdicts.flagged() if set(pair) <= set(kept)]:
        notes.append(
            f"--keep spares both items of {listed(f'{names[j]} and {names[k]}' for j, k in stuck)}."
        )
    shares = tuple(np.maximum(base.census.group_weight, 1e-9).tolist()) if groups else ()
    scenario = Scenario(
        model, Names(tuple(names[item] for item in fitted), groups=tuple(groups)), Sampling(shares)
    )
    return Advice(tables, columns, notes, summary, to_toml(scenario))


def _clusters_table(
    names: Sequence[str],
    verdicts: Verdicts,
    slopes: Floats,
    kept: Collection[int],
    remarks: dict[int, str],
) -> pd.DataFrame:
    records = []
    if flagged := verdicts.flagged():
        # The solver takes a quarter of a second to import.
        from lci_dask.dependence.network.clusters import clusters_of, removals

        # Of equals, an item that only repeats others goes first, then the least discriminating.
        repeats = np.array(
            [remarks.get(item, "").startswith("a function") for item in range(len(names))]
        )
        removed = removals(flagged, np.where(repeats, -np.inf, slopes.round(3)), kept)
        for number, items in enumerate(clusters_of(flagged, len(names)), 1):
            records += [(number, names[item], item in removed, remarks.get(item)) for item in items]
    types = {"cluster": "int64", "item": "string", "suggest_removal": "bool", "note": "string"}
    return pd.DataFrame(records, columns=list(types)).astype(types)


def _arcs_table(
    names: Sequence[str], verdicts: Verdicts, columns: dict[str, Floats]
) -> pd.DataFrame:
    """The later item's curves after each answer to the earlier, other parents at their average."""
    first, second = np.array(verdicts.flagged(), np.int64).reshape(-1, 2).T
    census, pair = (
        verdicts.network.base.census,
        (verdicts.screening.places[first], verdicts.screening.places[second]),
    )
    shift, labels = verdicts.log_odds[first, second], pd.array(names, "string")
    wrong = (
        columns["intercept_network"][second] - shift * census.right[pair] / census.together[pair]
    )
    return pd.DataFrame(
        {
            "item_a": labels.take(first),
            "item_b": labels.take(second),
            "cmi": verdicts.cmi[first, second],
            "log_odds": shift,
            "slope": columns["slope_network"][second],
            "guessing": columns["guessing_network"][second],
            "intercept_after_wrong": wrong,
            "intercept_after_right": wrong + shift,
            "note": pd.array(
                ["a duplicate: the shift is infinite" if np.isnan(s) else None for s in shift],
                "string",
            ),
        }
    )


def _density_table(groups: Sequence[str], model: Model) -> pd.DataFrame:
    records = [
        (label, theta, weight)
        for label, ability in zip(groups or ["all"], model.abilities, strict=True)
        if isinstance(ability, Histogram)
        for theta, weight in zip(ability.nodes, ability.weights, strict=True)
    ]
    types = {"group": "string", "theta": "float64", "weight": "float64"}
    return pd.DataFrame(records, columns=list(types)).astype(types)


def _summary(verdicts: Verdicts, min_effect: float) -> dict[str, Any]:
    counts = np.bincount(np.triu(verdicts.verdict).ravel(), minlength=len(Verdict))
    detectable = verdicts.detectable_cmi[~np.isnan(verdicts.detectable_cmi)]
    return {
        **{verdict.name.lower(): int(counts[verdict]) for verdict in Verdict if verdict},
        "min_effect": min_effect,
        "detectable_cmi": float(np.median(detectable)) if len(detectable) else None,
        "network_converged": verdicts.network.fit.converged and verdicts.network.settled,
    }


def _notes(summary: dict[str, Any], clusters: pd.DataFrame) -> list[str]:
    notes = [
        f"Pairs: {summary['dependent']:,} dependent, {summary['negligible']:,} negligible (shown "
        f"to be under {summary['min_effect']:g} bits), {summary['inconclusive']:,} inconclusive."
    ]
    if summary["inconclusive"]:
        missed = summary["detectable_cmi"] or 0
        reason = (
            f"for a typical pair this sample would often miss an effect under {missed:.2g} bits"
        )
        if missed < summary["min_effect"]:
            reason = "they lie near the least effect, or few examinees tell them apart"
        notes.append(f"Inconclusive pairs are not cleared: {reason}.")
    if not summary["network_converged"]:
        notes.append(
            "The network did not converge, so its verdicts are incomplete. Raise --max-passes."
        )
    if summary["dependent"]:
        notes.append(
            f"Reliability is {summary['reliability_network']:.3f} with the dependence modelled, "
            f"and seems {summary['reliability_independent']:.3f} without."
        )
    if len(removed := clusters["item"][clusters["suggest_removal"]]):
        notes.append(f"Removing {listed(removed, 20)} would leave no dependent pair.")
    if summary["second_dimension"]:
        notes.append(
            f"{listed(summary['second_dimension'], 20)} seem to share a second dimension, such as "
            "a passage or a subject. Modelling it may serve better than removing items."
        )
    return notes
