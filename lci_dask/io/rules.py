"""Which codes are right and which are wrong, item by item."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import filterfalse, pairwise

from lci_dask.errors import InputError, listed
from lci_dask.io.codes import canonical
from lci_dask.io.small_table import SmallTable

MAX_SCORE = 100
# Scores such as 0 and 2 occur; a wider jump, as from 2 to 9, is how missing codes look.
_WIDEST_STEP = 2
_USUAL_CHOICES = 5


@dataclass(frozen=True)
class Rule:
    """Codes in their canonical spelling."""

    right: frozenset[str]
    wrong: frozenset[str]
    keyed: bool = False

    @classmethod
    def of_scores(cls, least: int, most: int) -> "Rule":
        """Whole scores from `least` to `most` are right, and lower ones wrong."""
        return cls(frozenset(map(str, range(least, most + 1))), frozenset(map(str, range(least))))


ZERO_ONE = Rule.of_scores(1, 1)
# For a cell outside the examinee's booklet.
NO_ANSWER = Rule(frozenset(), frozenset())


def choices_like(answers: Collection[str]) -> frozenset[str]:
    """The options on offer: the key's own answers, and A to E or 1 to 5 if it has any of those."""
    choices = set(answers)
    for usual in ("abcdefghij", "123456789"):
        if any(option in answers for option in usual[:_USUAL_CHOICES]):
            last = max(at for at, option in enumerate(usual, 1) if option in answers)
            choices.update(usual[: max(last, _USUAL_CHOICES)])
    return frozenset(choices)


def read_credit(table: SmallTable) -> dict[str, Rule]:
    """Either each item's least score for full credit, or the score of each of its codes."""
    items = table.items()
    if "code" in table:
        return _by_code(table, items)
    heading = table.require("full_credit", "max", "max_score", "score")
    least = table.numbers(heading)
    most = table.numbers("max") if "max" in table else least
    rules: dict[str, Rule] = {}
    for at, item in enumerate(items):
        if least[at] not in range(1, MAX_SCORE + 1):
            table.refuse(at, heading, f"Give a whole number from 1 to {MAX_SCORE}.")
        top = least[at] if math.isnan(most[at]) else most[at]
        if top not in range(int(least[at]), MAX_SCORE + 1):
            table.refuse(at, "max", f"Give a whole number from its full credit to {MAX_SCORE}.")
        rule = Rule.of_scores(int(least[at]), int(top))
        if rules.setdefault(item, rule) != rule:
            table.refuse(at, heading, "An earlier row says otherwise: keep one.")
    return rules


def _by_code(table: SmallTable, items: list[str]) -> dict[str, Rule]:
    scores: dict[str, dict[str, float]] = {}
    cells = zip(items, table.texts("code"), table.numbers(table.require("score")), strict=True)
    for at, (item, code, score) in enumerate(cells):
        if score not in (0, 1):
            table.refuse(at, "score", "Give 1 for right or 0 for wrong.")
        if scores.setdefault(item, {}).setdefault(canonical(code), score) != score:
            table.refuse(at, "code", "An earlier row scores it otherwise: keep one.")
    return {
        item: Rule(frozenset(filter(codes.get, codes)), frozenset(filterfalse(codes.get, codes)))
        for item, codes in scores.items()
    }


def highest_scores(label: str, codes: Mapping[str, Iterable[str]]) -> dict[str, Rule]:
    """For each item, the rule that only the highest of its `codes` is right."""
    rules = {}
    for item, seen in codes.items():
        scores = sorted({0, 1, *(int(code) for code in seen if code.isdecimal())})
        for lower, higher in pairwise(scores):
            if higher - lower > _WIDEST_STEP or higher > MAX_SCORE:
                raise InputError(
                    f"{label}: item {item!r} has the codes {listed(sorted(seen))}, and {higher} "
                    "does not look like a score. Name it with --missing, --omitted or "
                    "--not-reached, or give --full-credit a table."
                )
        rules[item] = Rule.of_scores(scores[-1], scores[-1])
    return rules
