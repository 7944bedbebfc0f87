"""An analysis's result in plain words."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lci_dask.workflows.contract import Outcome
from lci_dask.workflows.pairs_table import flagged, most_suspect

_NAMED_PAIRS = 6
_NAMED_ITEMS = 20


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Iterable[str]) -> str:
    *first, last = names
    if len(first) >= _NAMED_ITEMS:
        first, last = first[: _NAMED_ITEMS - 1], f"{len(first) - _NAMED_ITEMS + 2:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def headline(outcome: Outcome) -> str:
    pairs, summary = outcome.tables["pairs"], outcome.summary
    n_items = len(outcome.tables["items"])
    exam = f"{counted(summary['examinees'], 'examinee')} answered {n_items:,} items."
    if "verdict" not in pairs:
        top, order = most_suspect(pairs, 1)
        leader = "".join(
            f" By {order}, {pair.item_a} with {pair.item_b} is the most suspect pair."
            for pair in top.itertuples()
        )
        return f"No verdict was asked for: add network to --stats to get one.{leader} {exam}"
    found, tested = flagged(pairs), counted(pairs["verdict"].count(), "item pair")
    if found.empty:
        return f"None of the {tested} tested was shown to be dependent. {exam}"
    items = len({*found["item_a"], *found["item_b"]})
    return (
        f"{len(found):,} of the {tested} tested {'is' if len(found) == 1 else 'are'} dependent: "
        f"their answers are tied by more than ability. This involves {items:,} items. {exam}"
    )


def strongest(outcome: Outcome) -> list[str]:
    pairs = outcome.tables["pairs"]
    if "verdict" not in pairs:
        return []
    found = flagged(pairs)
    sentences = list(map(_pair, found.head(_NAMED_PAIRS).to_dict("records")))
    if len(found) > _NAMED_PAIRS:
        sentences.append(f"The tables below have the {len(found) - _NAMED_PAIRS:,} weaker ones.")
    return sentences


def _pair(pair: Mapping[str, Any]) -> str:
    first, second, shift = pair["item_a"], pair["item_b"], pair["log_odds"]
    size = f"{pair['cmi']:.3f} bits"
    if pair.get("same_passage") is False:
        size += "; they share no passage"
    if pd.isna(shift):
        return f"{first} and {second} get the same answer from everyone ({size})."
    factor = math.exp(min(abs(shift), 20))
    times = "over 1,000" if factor > 1000 else f"{factor:.{0 if factor >= 10 else 1}f}"
    change = f"{times} times {'higher' if shift > 0 else 'lower'}"
    if pair.get("order_varies"):
        return (
            f"{first} and {second}, whose order varies: at equal ability, the odds of getting one "
            f"right are {change} for those who get the other right ({size})."
        )
    return (
        f"{second} depends on {first}. After a right answer to {first}, its odds are {change} "
        f"than after a wrong one, at equal ability ({size})."
    )


def consequences(outcome: Outcome) -> list[str]:
    """What it does to reliability, what to do, and what could have been missed."""
    pairs, summary = outcome.tables["pairs"], outcome.summary
    if "verdict" not in pairs:
        return []
    sentences = []
    for name, own in summary.get("parts", {"": summary}).items():
        sentences += [f"{name}: {sentence}" if name else sentence for sentence in _of_scale(own)]
    clusters = outcome.tables["clusters"]
    derived = clusters[clusters["note"].str.startswith("a function").fillna(False)]
    sentences += [f"{row.item} is {row.note}." for row in derived[:_NAMED_PAIRS].itertuples()]
    if len(removed := clusters["item"][clusters["suggest_removal"]]):
        sentences.append(
            f"Removing {joined(removed)} would break up the dependent pairs. The alternative is to "
            "score each linked set of items as one."
        )
    return [*sentences, _missed(pairs, summary)]


def _of_scale(summary: Mapping[str, Any]) -> list[str]:
    real, seeming = (
        round(summary[f"reliability_{kind}"], 3) for kind in ("network", "independent")
    )
    sentences = [f"Reliability is {real:.3f}."]
    if summary["dependent"]:
        effect = f"{'over' if seeming > real else 'under'}states it by {abs(seeming - real):.3f}"
        sentences = [
            f"Reliability is {real:.3f} with the dependence modelled. Ignoring it gives "
            f"{seeming:.3f}, which {effect if seeming != real else 'is no different'}."
        ]
    if summary["second_dimension"]:
        sentences.append(
            f"{joined(summary['second_dimension'])} seem to share a second dimension, such as a "
            "passage or a subject."
        )
    if not summary["network_converged"]:
        sentences.append("The fit did not converge, so these verdicts are incomplete.")
    return sentences


def _missed(pairs: pd.DataFrame, summary: Mapping[str, Any]) -> str:
    least = next(iter(summary.get("parts", {"": summary}).values()))["min_effect"]
    cleared = counted(summary["negligible"], "pair") if summary["negligible"] else "no pair"
    sentence = (
        f"A pair that is not flagged may still be dependent: {cleared} proved negligible "
        f"(under {least:g} bits)"
    )
    unclear = pairs.loc[pairs["verdict"].eq("inconclusive").fillna(False), "detectable_cmi"]
    if unclear.empty:
        sentence += ", and none is inconclusive."
    else:
        sentence += f", and {len(unclear):,} stayed inconclusive."
        if unclear.count() and (typical := unclear.median()) > least:
            # The correlation at which two normal variables share that many bits.
            correlation = math.sqrt(1 - 4**-typical)
            sentence += (
                f" For a typical one this sample would often miss a dependence under {typical:.2g} "
                f"bits, about a correlation of {correlation:.2f} at equal ability."
            )
    if untested := int(pairs["verdict"].isna().sum()):
        sentence += f" {counted(untested, 'pair')} had no test, as when nobody saw both items."
    return sentence
