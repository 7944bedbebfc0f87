"""Decide which columns are items."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from lci_dask.errors import InputError, listed
from lci_dask.io.codes import BLANKS, tidy
from lci_dask.io.source import Source
from lci_dask.settings.exam import ExamJob

MAX_ITEMS = 5000
# With fewer rows, a column of raw answers could be all different by chance.
_LEAST_DISTINCT = 6


@dataclass(frozen=True)
class Columns:
    items: tuple[str, ...]  # in test order
    roles: dict[str, str]  # the column for each of the options id, group and so on
    set_aside: dict[str, str]  # the other columns, with the reason

    def notes(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.set_aside.items():
            by_reason.setdefault(reason, []).append(name)
        return [f"Took {len(self.items):,} columns as items: {listed(self.items)}."] + [
            f"Set aside {listed(names)}: {reason}." for reason, names in by_reason.items()
        ]


def choose_columns(source: Source, job: ExamJob) -> Columns:
    roles = job.roles()
    for role, name in roles.items():
        if name not in source.names:
            raise InputError(
                f"{source.label} has no column {name!r} for --{role}. "
                f"Choose from {listed(source.names)}."
            )
    excluded = _matches(source, job.exclude, "--exclude")
    set_aside = dict.fromkeys(excluded, "named by --exclude")
    if job.items:
        chosen = set(_matches(source, job.items, "--items"))
        set_aside |= {name: "not named by --items" for name in source.names if name not in chosen}
    else:
        set_aside |= source.not_items
    set_aside = {name: why for name, why in set_aside.items() if name not in roles.values()}
    items = [name for name in source.names if name not in set_aside and name not in roles.values()]
    if len(items) > MAX_ITEMS:
        raise InputError(
            f"{source.label} has {len(items):,} item columns, and the limit is {MAX_ITEMS:,}. "
            "Choose fewer with --items, and check that examinees are rows."
        )
    if not job.items:
        head = source.head()
        identifiers = [name for name in items if _all_different(head[name])]
        set_aside |= dict.fromkeys(identifiers, "its values all differ, like an identifier's")
        items = [name for name in items if name not in set_aside]
    return Columns(tuple(items), roles, set_aside)


def _matches(source: Source, patterns: tuple[str, ...], option: str) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        # A column's exact name wins, so that names with brackets need no escaping.
        if pattern in source.names:
            found.append(pattern)
        elif names := [name for name in source.names if fnmatchcase(name, pattern)]:
            found += names
        else:
            raise InputError(
                f"{source.label} has no column that matches {option} {pattern!r}. "
                f"Its columns are {listed(source.names)}."
            )
    return found


def _all_different(values: Sequence[object]) -> bool:
    seen = set()
    for value in values:
        cell = tidy(str(value))
        if cell in seen:
            return False
        if cell not in BLANKS:
            seen.add(cell)
    return len(seen) >= _LEAST_DISTINCT
