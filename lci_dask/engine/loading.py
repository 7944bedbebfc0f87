"""From a source to a chunked matrix: workers read and score pieces, which are then cut to size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lci_dask.engine.matrix import DaskMatrix, Tasks, keys_of
from lci_dask.engine.runner import Runner
from lci_dask.errors import InputError
from lci_dask.io.design import MAX_GROUPS, TEXT, has_answers, too_many_groups
from lci_dask.io.frames import read_frame
from lci_dask.io.inputs import natural_order
from lci_dask.io.long_form import PIECE_ROWS, LongReader, widened
from lci_dask.io.marking import CodeCounts, Tally
from lci_dask.io.scoring import Scored, Scorer
from lci_dask.io.source import Batch, Piece, Source, Wanted
from lci_dask.progress import Progress
from lci_dask.responses.arrays import Integers
from lci_dask.responses.chunk import Chunk, Rows

# Below this many responses a chunk's pass takes less time than handing it to a thread.
_LEAST_CELLS = 1_000_000
_MOST_ROWS = 262_144
MAX_CHUNKS = 20_000


@dataclass(frozen=True)
class _Step:
    """What is done with each piece of a source."""

    stage: str
    wanted: Wanted
    work: Callable[[Iterable[Batch]], Any]
    rows: int  # in a piece, where the format leaves a choice

    def on_piece(self, piece: Piece) -> Any:
        return self.work(piece(self.wanted))

    def on_partition(self, label: str, frame: Any) -> Any:
        return self.work(read_frame(frame, label, 0, self.wanted))


def default_chunk_rows(n_rows: int, n_items: int, workers: int) -> int:
    """Equal chunks that keep every worker busy, unless they would be too small to be worth it."""
    n_chunks = workers * math.ceil(n_rows / (_MOST_ROWS * workers))
    n_chunks = min(n_chunks, max(n_rows * n_items // _LEAST_CELLS, math.ceil(n_rows / _MOST_ROWS)))
    return max(1, math.ceil(n_rows / max(1, n_chunks)))


@dataclass(frozen=True)
class Loaded:
    matrix: DaskMatrix
    groups: tuple[str, ...]  # the label of each code, in natural order; empty without groups


@dataclass(frozen=True)
class _Contents:
    """What must be known of all pieces before any is cut."""

    n_rows: int
    n_read: int
    groups: tuple[str, ...]
    examinees: float  # with any answer
    blank: float  # without
    weight: float  # of the former
    text_ids: bool
    tally: Tally | None


@dataclass(frozen=True)
class Read:
    """The scored pieces, which stay with the workers that read them."""

    scorer: Scorer
    pieces: list[Any]
    contents: list[_Contents]
    runner: Runner
    progress: Progress

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.contents)

    @property
    def n_read(self) -> int:
        return sum(piece.n_read for piece in self.contents)

    @property
    def examinees(self) -> float:
        return sum(piece.examinees for piece in self.contents)

    @property
    def blank(self) -> float:
        return sum(piece.blank for piece in self.contents)

    @property
    def weight(self) -> float:
        return sum(piece.weight for piece in self.contents)

    @property
    def groups(self) -> list[str]:
        labels = {label for piece in self.contents for label in piece.groups}
        return sorted(labels, key=natural_order)

    @property
    def tally(self) -> Tally | None:
        tallies = [piece.tally for piece in self.contents if piece.tally is not None]
        return reduce(add, tallies) if tallies else None

    def as_matrix(self, items: Integers, chunk_rows: int | None) -> Loaded:
        """Of these items, in this order. Sampling weights are scaled to a mean of 1."""
        groups, n_items, contents = self.groups, len(items), self.contents
        chunk_rows = chunk_rows or default_chunk_rows(self.n_rows, n_items, self.runner.workers)
        codes = {label: code for code, label in enumerate(groups)}
        unchanged = np.array_equal(items, np.arange(len(self.scorer.columns.items)))
        scale, text_ids = self.examinees / self.weight, any(piece.text_ids for piece in contents)
        rows_before = [0, *accumulate(piece.n_read for piece in contents)]

        def cutter(at: int) -> _Cutter:
            own_codes = np.array([codes[label] for label in contents[at].groups], np.int32)
            shift = rows_before[at] * self.scorer.numbers_rows
            return _Cutter(None if unchanged else items, own_codes, scale, text_ids, shift)

        chunks = self.in_chunks("Finding patterns", chunk_rows, cutter, partial(_chunk, n_items))
        return Loaded(DaskMatrix(self.runner, chunks, n_items, self.progress), tuple(groups))

    def in_chunks(
        self,
        stage: str,
        chunk_rows: int,
        cutter: Callable[[int], Callable[[slice, Scored], Any]],
        join: Callable[..., Any],
    ) -> list[Any]:
        """Handles to `join(first_row, *parts)`, whose parts each piece's cutter has made."""
        if self.n_rows > chunk_rows * MAX_CHUNKS:
            raise InputError(
                f"--chunk-rows {chunk_rows} would cut {self.n_rows:,} rows into more than "
                f"{MAX_CHUNKS:,} chunks, the limit. Raise it, or leave it out."
            )
        tasks, chunks, alone = Tasks(), [], self.n_rows <= chunk_rows
        for number, cuts in enumerate(_cuts([p.n_rows for p in self.contents], chunk_rows)):
            parts = []
            for at, rows in cuts:
                cut, piece = partial(cutter(at), rows), self.pieces[at]
                # A piece held here is cut here, so that only its part travels.
                here = isinstance(piece, Scored) and (alone or self.runner != self.runner.at_home())
                parts.append(cut(piece) if here else tasks.add("cut", cut, piece))
            chunks.append(tasks.add("chunk", join, number * chunk_rows, *parts))
        self.progress.stage(stage, len(chunks))
        return self.runner.persist(tasks.graph, keys_of(chunks), self.progress.advance)


def read(source: Source, scorer: Scorer, runner: Runner, progress: Progress) -> Read:
    reader, tasks = _reader(source, runner), Tasks()
    step = _Step("Reading", scorer.wanted, scorer.score, _piece_rows(source, scorer, reader))
    pieces = _each_piece(step, source, reader, progress)
    contents = reader.compute(tasks.graph, keys_of([tasks.add("look", _look, p) for p in pieces]))
    found = Read(scorer, pieces, contents, runner, progress)
    _check(source.label, found)
    return found


def count_codes(source: Source, scorer: Scorer, runner: Runner, progress: Progress) -> CodeCounts:
    reader, tasks = _reader(source, runner), Tasks()
    rows = _piece_rows(source, scorer, reader)
    step = _Step("Counting codes", scorer.wanted, scorer.count_codes, rows)
    parts = _each_piece(step, source, reader, progress)
    total: CodeCounts = reader.compute(tasks.graph, [tasks.add("add", _total, *parts).key])[0]
    return total


def read_long(source: Source, long: LongReader, runner: Runner, progress: Progress) -> Source:
    """Workers parse and number the rows. Only this process can bring an examinee's together."""
    reader, tasks = _reader(source, runner), Tasks()
    step = _Step("Reading the long form", long.wanted, long.parts, PIECE_ROWS)
    parts = [tasks.add("fetch", list, p) for p in _each_piece(step, source, reader, progress)]
    return widened(source, long, reader.compute(tasks.graph, keys_of(parts)))


def _total(*parts: CodeCounts) -> CodeCounts:
    return sum(parts, CodeCounts())


def _reader(source: Source, runner: Runner) -> Runner:
    return runner.at_home() if source.in_memory else runner


def _check(label: str, found: Read) -> None:
    if not found.n_read:
        raise InputError(f"{label} has no rows. Give it one row for each examinee.")
    if not found.n_rows:
        raise InputError(f"{label}: none of its {found.n_read:,} rows meets --where. Check it.")
    if not found.examinees:
        raise InputError(f"{label} has no rows with an answer, so fewer than three usable items.")
    if not found.weight:
        raise InputError(f"{label}: every examinee's weight is 0. Check --weight.")
    if len(found.groups) > MAX_GROUPS:
        raise too_many_groups(label)


def _look(piece: Scored) -> _Contents:
    rows = piece.rows
    present, patterns = has_answers(rows), rows.as_patterns()
    text_ids = rows.ids is not None and rows.ids.dtype.kind == "T"
    examinees, weight = float(patterns.count @ present), float(patterns.weight @ present)
    blank = float(patterns.count.sum()) - examinees
    return _Contents(
        len(rows), piece.n_read, piece.groups, examinees, blank, weight, text_ids, piece.tally
    )


@dataclass(frozen=True)
class _Cutter:
    """Makes rows of one piece fit those of the others."""

    items: Integers | None
    codes: Integers  # of its own groups
    scale: float
    text_ids: bool
    id_shift: int

    def __call__(self, part: slice, piece: Scored) -> Rows:
        rows = piece.rows[part] if self.items is None else piece.rows[part].select(self.items)
        if (ids := rows.ids) is not None and (self.text_ids or self.id_shift):
            ids = ids.astype(TEXT, copy=False) if self.text_ids else ids + self.id_shift
        return replace(
            rows,
            group=None if rows.group is None else np.append(self.codes, np.int32(0))[rows.group],
            weight=None if rows.weight is None else rows.weight * self.scale,
            ids=ids,
        )


def _piece_rows(source: Source, scorer: Scorer, runner: Runner) -> int:
    n_rows = source.n_rows or _MOST_ROWS
    return default_chunk_rows(n_rows, len(scorer.columns.items), runner.workers)


def _each_piece(step: _Step, source: Source, runner: Runner, progress: Progress) -> list[Any]:
    tasks = Tasks()
    if source.collection is None:
        done = [tasks.add("read", step.on_piece, piece) for piece in source.pieces(step.rows)]
    else:
        frame, done = source.collection.optimize(), []
        tasks.graph.update(frame.__dask_graph__())
        for at, key in enumerate(frame.__dask_keys__()):
            label = f"{source.label}, partition {at}"
            done.append(tasks.add("read", step.on_partition, label, TaskRef(key)))
    progress.stage(step.stage, len(done))
    return runner.persist(tasks.graph, keys_of(done), progress.advance)


def _cuts(sizes: Sequence[int], chunk_rows: int) -> list[list[tuple[int, slice]]]:
    """For each chunk, the pieces and their rows that make it up."""
    chunks: list[list[tuple[int, slice]]] = [[] for _ in range(0, sum(sizes), chunk_rows)]
    for piece, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
        start = end - size
        for chunk in range(start // chunk_rows, math.ceil(end / chunk_rows) if size else 0):
            first = chunk * chunk_rows - start
            chunks[chunk].append((piece, slice(max(first, 0), first + chunk_rows)))
    return chunks


def _chunk(n_items: int, first_row: int, *parts: Rows) -> Chunk:
    return Chunk.of(Rows.join(parts), n_items, first_row)
