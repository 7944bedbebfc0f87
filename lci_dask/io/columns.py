"""Decide which columns are items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import as_text
from lci_dask.io.codes import BLANKS, tidy
from lci_dask.io.key import Key, as_given, variants_of
from lci_dask.io.source import Source
from lci_dask.settings.exam import ExamJob

MAX_ITEMS = 5000
# With fewer rows, a column of raw answers could be all different by chance.
_LEAST_DISTINCT = 6


@dataclass(frozen=True)
class Columns:
    items: tuple[str, ...]
    roles: dict[str, str]  # the column for each of the options id, group and so on
    set_aside: dict[str, str]  # the other columns and items, with the reason
    # The columns that hold responses, if a key says which item stands where.
    positions: tuple[str, ...] = ()
    in_one: bool = False  # whether that is one column, with a character for each item

    @property
    def cells(self) -> tuple[str, ...]:
        return self.positions or self.items

    @property
    def by_name(self) -> bool:
        return not self.positions

    def without(self, reasons: Mapping[str, str]) -> "Columns":
        leaving = {item: reasons[item] for item in self.items if item in reasons}
        items = tuple(item for item in self.items if item not in leaving)
        return replace(self, items=items, set_aside=self.set_aside | leaving)

    def notes(self) -> list[str]:
        taken = f"{len(self.items):,} columns as items"
        if self.positions:
            kind = "the answer strings in" if self.in_one else "the columns"
            taken = f"{len(self.items):,} items by position from {kind} {listed(self.positions, 3)}"
        return [f"Took {taken}: {listed(self.items) or 'none'}.", *set_aside_notes(self.set_aside)]


def set_aside_notes(reasons: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    return [f"Set aside {listed(names)}: {reason}." for reason, names in by_reason.items()]


def check_roles(source: Source, roles: Mapping[str, str]) -> None:
    for role, name in roles.items():
        if name not in source.names:
            raise InputError(
                f"{source.label} has no column {name!r} for --{role}. "
                f"Choose from {listed(source.names)}."
            )


def check_item_count(label: str, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(
            f"{label} has {count:,} items, and the limit is {MAX_ITEMS:,}. "
            "Choose fewer with --items, and check that examinees are rows."
        )


def choose_columns(
    source: Source, job: ExamJob, key: Key | None, others: Mapping[str, str]
) -> tuple[Columns, Key]:
    """The columns, and a key whose items have their final names.

    `others` are columns that are not items, each with the option that names it.
    """
    roles = job.roles()
    check_roles(source, roles)
    free = [name for name in source.names if name not in (*roles.values(), *others)]
    if job.answers is not None:
        check_roles(source, {"answers": job.answers})
        key = key or _key_of_strings(source, job.answers)
        unused = dict.fromkeys((name for name in free if name != job.answers), "no option names it")
        columns = Columns(key.items, roles, unused, (job.answers,), in_one=True)
        columns = columns.without(_unchosen(key.label or source.label, key.items, job))
    else:
        columns = _of_names(source, job, free)
        if key is None:
            key = Key.of_scores(columns.items)
        else:
            columns, key = _keyed(source, columns, key, job)
    columns = columns.without(dict.fromkeys(key.withdrawn, "withdrawn"))
    used = {name: f"named by {by}" for name, by in others.items() if name not in roles.values()}
    columns = replace(columns, set_aside=columns.set_aside | used)
    check_item_count(source.label, len(columns.items))
    return columns, key


def _of_names(source: Source, job: ExamJob, free: Sequence[str]) -> Columns:
    columns = Columns(tuple(free), job.roles(), {})
    columns = columns.without(_unchosen(source.label, source.names, job))
    if job.items:
        return columns
    columns = columns.without(source.not_items)
    check_item_count(source.label, len(columns.items))
    head = source.head()
    identifiers = (name for name in columns.items if _all_different(head[name]))
    return columns.without(
        dict.fromkeys(identifiers, "its values all differ, like an identifier's")
    )


def _keyed(source: Source, columns: Columns, key: Key, job: ExamJob) -> tuple[Columns, Key]:
    """Columns that bear the key's item names are those items; others go by position."""
    present, keyed = set(source.names), set(key.items)
    if key.has_names and keyed & present and not job.by_position:
        if lacking := [item for item in key.items if item not in present | key.withdrawn]:
            raise InputError(
                f"{source.label} has no column for item {listed(lacking)} of {key.label}. Spell "
                "them alike; if the columns are positions in a booklet, pass --by-position."
            )
        unkeyed = [name for name in columns.items if name not in keyed]
        if unkeyed and job.items:
            raise InputError(
                f"{key.label} lacks item {listed(unkeyed)}. Add it, with a blank key if it is "
                "scored already, or leave it out with --exclude."
            )
        if not key.has_positions:
            places = {name: at for at, name in enumerate(source.names)}
            placed = (replace(e, position=places.get(e.item, -1)) for e in key.entries)
            key = replace(key, entries=tuple(placed))
        return columns.without(dict.fromkeys(unkeyed, "not in the key")), key
    booklets = key.booklets.values()
    longest = max(
        len(as_given(each, variant)) for each in booklets for variant in variants_of(each)
    )
    if len(columns.items) not in (longest, max(map(len, booklets))):
        raise InputError(
            f"{key.label} has {longest} positions, and {source.label} has {len(columns.items)} "
            f"columns for them: {listed(columns.items)}. Choose the columns with --items or "
            "--exclude, or name a column of answer strings with --answers."
        )
    if key.has_names:
        return replace(columns, items=key.items, positions=columns.items), key
    entries = zip(key.entries, columns.items, strict=True)
    return columns, replace(key, entries=tuple(replace(e, item=name) for e, name in entries))


def _key_of_strings(source: Source, name: str) -> Key:
    width = max((len(as_text(cell).strip()) for cell in source.head()[name]), default=0)
    if not width:
        raise InputError(f"{source.label}: column {name!r} starts out blank. Give a --key.")
    check_item_count(source.label, width)
    return Key.of_scores([f"X{number}" for number in range(1, width + 1)])


def _unchosen(label: str, names: Sequence[str], job: ExamJob) -> dict[str, str]:
    reasons = dict.fromkeys(_matches(label, names, job.exclude, "--exclude"), "named by --exclude")
    if job.items:
        chosen = set(_matches(label, names, job.items, "--items"))
        reasons |= {name: "not named by --items" for name in names if name not in chosen}
    return reasons


def _matches(label: str, names: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        # A column's exact name wins, so that names with brackets need no escaping.
        if pattern in names:
            found.append(pattern)
        elif matching := [name for name in names if fnmatchcase(name, pattern)]:
            found += matching
        else:
            raise InputError(
                f"{label} has nothing that matches {option} {pattern!r}. It has {listed(names)}."
            )
    return found


def _all_different(values: Sequence[object]) -> bool:
    seen = set()
    for value in (value for value in values if value is not None):
        cell = tidy(str(value))
        if cell in seen:
            return False
        if cell not in BLANKS:
            seen.add(cell)
    return len(seen) >= _LEAST_DISTINCT
