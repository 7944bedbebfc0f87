"""One row a response (id, item, response), in any order, seen as one row an examinee."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lci_dask.errors import InputError, listed
from lci_dask.io.arrow import coded, coded_quickly
from lci_dask.io.codes import NOT_PRESENTED, is_blank, plain_name, tidy
from lci_dask.io.columns import check_item_count, check_roles
from lci_dask.io.design import text_of
from lci_dask.io.filters import RowFilter
from lci_dask.io.frames import open_table
from lci_dask.io.inputs import natural_order
from lci_dask.io.order import common_order
from lci_dask.io.scoring import joined
from lci_dask.io.source import Batch, Source, Wanted
from lci_dask.responses.arrays import Integers
from lci_dask.settings.exam import ExamJob

MAX_CELLS = 2_000_000_000
MAX_CODES = 255
PIECE_ROWS = 1_000_000


@dataclass(frozen=True)
class LongColumns:
    id: str
    item: str
    response: str


@dataclass(frozen=True)
class _Part:
    """A batch's responses, as places among its own distinct examinees, items and codes."""

    people: pa.Table  # the id, and the examinee's other columns
    items: list[str]
    codes: list[str]
    person_of: Integers
    item_of: Integers
    code_of: Integers


def long_columns(source: Source, job: ExamJob) -> LongColumns | None:
    """None for a file with one row an examinee."""
    usual = {tidy(name): name for name in source.names}
    item = job.item_column or usual.get("item")
    response = job.response_column or usual.get("response") or usual.get("resp")
    if not (job.item_column or job.response_column or (item and response)):
        return None
    named = {"id": job.id or usual.get("id"), "item-column": item, "response-column": response}
    if lacking := [option for option, name in named.items() if name is None]:
        raise InputError(
            f"{source.label} has one row for each response, and needs --{lacking[0]} to name one "
            f"of {listed(source.names)}."
        )
    check_roles(source, {option: str(name) for option, name in named.items()})
    return LongColumns(*map(str, named.values()))


@dataclass(frozen=True)
class LongReader:
    """What a worker does with its piece of the rows. `--where` is applied here."""

    names: LongColumns
    others: tuple[str, ...]  # the columns that describe examinees, but for the id
    where: RowFilter

    @property
    def wanted(self) -> Wanted:
        columns = (*vars(self.names).values(), *self.others, *self.where.columns)
        return Wanted((), tuple(dict.fromkeys(columns)))

    def parts(self, batches: Iterable[Batch]) -> list[_Part]:
        parts = (_part(self.where.apply(batch), self.names, self.others) for batch in batches)
        return [part for part in parts if part is not None]


def widened(source: Source, reader: LongReader, pieces: Iterable[list[_Part]]) -> Source:
    """Examinees come in the order of their first rows."""
    names, others, parts = reader.names, reader.others, list(chain.from_iterable(pieces))
    if not parts:
        chosen = " that meet --where" if reader.where.conditions else ""
        raise InputError(f"{source.label} has no rows{chosen}.")
    items = list(dict.fromkeys(item for part in parts for item in part.items))
    check_item_count(source.label, len(items))
    if clash := set(items) & {names.id, *others}:
        raise InputError(f"{source.label}: item {listed(clash)} has a column's name. Rename it.")
    people, rows = _people(source.label, joined([part.people for part in parts]), names.id)
    codes, matrix = _spread(source.label, names, parts, items, people, rows)
    order = _order(parts, items, len(people))
    ordered = sorted(items, key=natural_order) if order is None else [items[at] for at in order]
    columns = dict(zip(people.column_names, people.columns, strict=True))
    by_item, dictionary = dict(zip(items, matrix, strict=True)), pa.array(codes)
    for item in ordered:
        columns[item] = pa.DictionaryArray.from_arrays(by_item[item], dictionary, safe=False)
    n_rows = sum(len(part.item_of) for part in parts)
    notes = [f"Read {n_rows:,} rows of one response each, by {len(people):,} examinees."]
    if order is None:
        notes.append("The rows give no one test order, so the items are sorted by name.")
    if unused := [n for n in source.names if n not in (*vars(names).values(), *others)]:
        notes.append(f"Set aside {listed(unused)}: not an item, a response or an examinee's role.")
    return replace(
        open_table(pa.table(columns), source.label, source.fingerprint),
        not_items=dict.fromkeys(people.column_names, "it describes the examinee"),
        files=source.files,
        notes=(*source.notes, *notes),
        ordered=order is not None,
    )


def _part(batch: Batch, names: LongColumns, others: Sequence[str]) -> _Part | None:
    items, item_of = coded(batch.columns[names.item])
    codes, code_of = coded_quickly(batch.columns[names.response])
    items, codes = list(map(plain_name, items)), [code.strip() for code in codes]
    (items, item_of), (codes, code_of) = _compact(items, item_of), _compact(codes, code_of)
    if "" in items:
        nameless = np.array([not item for item in items])[item_of]
        if (stray := nameless & np.array([not is_blank(code) for code in codes])[code_of]).any():
            batch.refuse(names.item, int(stray.argmax()), "every response needs an item")
        return _part(batch.take(np.flatnonzero(~nameless)), names, others)
    if not len(batch):
        return None
    ids = batch.columns[names.id]
    if not pa.types.is_integer(ids.type) or ids.null_count:
        ids = pc.utf8_trim_whitespace(text_of(batch, names.id)).fill_null("")
        if (row := pc.index(ids, "").as_py()) >= 0:
            batch.refuse(names.id, row, "every response needs an examinee")
    encoded = ids.dictionary_encode()
    people, person_of = pa.table({names.id: encoded.dictionary}), encoded.indices.to_numpy()
    if others:
        table = pa.table({names.id: ids} | {name: _plain(batch.columns[name]) for name in others})
        people = _people(batch.origin, table, names.id)[0]
    return _Part(people, items, codes, person_of, item_of, code_of)


def _compact(cells: list[str], places: Integers) -> tuple[list[str], Integers]:
    """Only the cells in use, in order of first appearance, and places in the fewest bytes."""
    used = pc.unique(pa.array(places)).to_numpy()
    renumbered = np.zeros(len(cells), np.min_scalar_type(len(used)))
    renumbered[used] = np.arange(len(used))
    return [cells[at] for at in used.tolist()], renumbered.take(places)


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _people(label: str, table: pa.Table, id_name: str) -> tuple[pa.Table, Integers]:
    """One row for each id, and the place of each of the table's rows among those."""
    encoded = table[id_name].dictionary_encode()
    places = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    if table.num_columns == 1:
        return pa.table({id_name: encoded.chunks[-1].dictionary}), places
    # Places are given out in order, so an id's first row is where their running maximum rises.
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=np.int32(-1)))
    for name in set(table.column_names) - {id_name}:
        cells, own = coded(table[name].combine_chunks())
        if (differs := own != own[firsts][places]).any():
            row = int(differs.argmax())
            raise InputError(
                f"{label}: examinee {table[id_name][row].as_py()!r} has both "
                f"{listed([cells[own[firsts[places[row]]]], cells[own[row]]])} in column "
                f"{name!r}. Give each examinee one value, and an id that no other has."
            )
    return table.take(firsts), places


def _spread(
    label: str,
    names: LongColumns,
    parts: list[_Part],
    items: list[str],
    people: pa.Table,
    rows: Integers,
) -> tuple[list[str], np.ndarray]:
    """The codes, and their places by (items, examinees). The first is for 'no row'."""
    codes = [NOT_PRESENTED, *dict.fromkeys(code for part in parts for code in part.codes)]
    if len(codes) > MAX_CODES + 1:
        raise InputError(
            f"{label}: column {names.response!r} has more than {MAX_CODES} different values, the "
            "limit. Check --response-column."
        )
    if len(items) * len(people) > MAX_CELLS:
        raise InputError(
            f"{label} has {len(people):,} examinees and {len(items):,} items, and in long form "
            f"the limit for their product is {MAX_CELLS:,}. Choose rows with --where."
        )
    matrix = np.zeros((len(items), len(people)), np.uint8)
    for part, cells in _cells(parts, items, len(people), rows):
        own = np.array([codes.index(code, 1) for code in part.codes], np.uint8)
        matrix.ravel()[cells] = own.take(part.code_of)
    if np.count_nonzero(matrix) < sum(len(part.code_of) for part in parts):
        twice = _first_repeat(_cells(parts, items, len(people), rows), matrix.size)
        item, row = divmod(twice, len(people))
        raise InputError(
            f"{label}: examinee {people[names.id][row].as_py()!r} has several rows for item "
            f"{items[item]!r}. Keep one, or choose a sitting with --where."
        )
    return codes, matrix


def _cells(
    parts: list[_Part], items: list[str], n_people: int, rows: Integers
) -> Iterator[tuple[_Part, Integers]]:
    """Where each part's responses lie in the flattened (items, examinees) matrix."""
    start, starts = 0, {item: at * n_people for at, item in enumerate(items)}
    for part in parts:
        own_rows, start = rows[start : start + len(part.people)], start + len(part.people)
        offsets = np.array([starts[item] for item in part.items])
        yield part, offsets.take(part.item_of) + own_rows.take(part.person_of)


def _first_repeat(placed: Iterable[tuple[_Part, Integers]], size: int) -> int:
    seen = np.zeros(size, np.bool_)
    for _, cells in placed:
        ordered = np.sort(cells)
        if len(twice := np.append(cells[seen[cells]], ordered[1:][ordered[1:] == ordered[:-1]])):
            break
        seen[cells] = True
    return int(twice[0])


def _order(parts: list[_Part], items: list[str], n_people: int) -> list[int] | None:
    """The order that the rows agree on, if they are grouped by examinee or by item."""
    before, places = (
        np.zeros((len(items), len(items)), np.bool_),
        {n: at for at, n in enumerate(items)},
    )
    new_person = new_item = 0
    for part in parts:
        own = np.array([places[item] for item in part.items], np.int16)[part.item_of]
        same = part.person_of[1:] == part.person_of[:-1]
        before[own[:-1][same], own[1:][same]] = True
        new_person += int(np.count_nonzero(~same))
        new_item += int(np.count_nonzero(own[1:] != own[:-1]))
    order = common_order(before)
    agreed = not np.tril(before[np.ix_(order, order)]).any()
    return order.tolist() if agreed and (new_person < n_people or new_item < len(items)) else None
