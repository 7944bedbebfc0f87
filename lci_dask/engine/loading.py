"""From a source to a chunked matrix: workers read and score pieces, which are then cut to size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lci_dask.engine.matrix import DaskMatrix, Tasks, keys_of
from lci_dask.engine.runner import Runner
from lci_dask.errors import InputError
from lci_dask.io.design import MAX_GROUPS, TEXT, too_many_groups
from lci_dask.io.frames import read_frame
from lci_dask.io.inputs import natural_order
from lci_dask.io.scoring import Scored, Scorer
from lci_dask.io.source import Piece, Source
from lci_dask.progress import Progress
from lci_dask.responses.arrays import Integers
from lci_dask.responses.chunk import Chunk, Rows

# Below this many responses a chunk's pass takes less time than handing it to a thread.
_LEAST_CELLS = 1_000_000
_MOST_ROWS = 262_144
MAX_CHUNKS = 20_000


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
    groups: tuple[str, ...]
    examinees: float  # with any answer
    weight: float  # theirs
    text_ids: bool


def load(
    source: Source, scorer: Scorer, chunk_rows: int | None, runner: Runner, progress: Progress
) -> Loaded:
    """Sampling weights are scaled to a mean of 1."""
    n_items = len(scorer.columns.items)
    reader = runner.at_home() if source.in_memory else runner
    piece_rows = default_chunk_rows(source.n_rows or _MOST_ROWS, n_items, reader.workers)
    pieces = _score(source, scorer, piece_rows, reader, progress)
    tasks = Tasks()
    contents = reader.compute(tasks.graph, keys_of([tasks.add("look", _look, p) for p in pieces]))
    sizes = [piece.n_rows for piece in contents]
    chunk_rows = chunk_rows or default_chunk_rows(sum(sizes), n_items, runner.workers)
    groups = sorted({label for piece in contents for label in piece.groups}, key=natural_order)
    examinees, weight = sum(p.examinees for p in contents), sum(p.weight for p in contents)
    _check(source.label, sum(sizes), chunk_rows, len(groups), examinees, weight)

    codes = {label: code for code, label in enumerate(groups)}
    text_ids = any(piece.text_ids for piece in contents)
    tasks, chunks = Tasks(), []
    for number, cuts in enumerate(_cuts(sizes, chunk_rows)):
        parts = []
        for at, rows in cuts:
            own_codes = np.array([codes[label] for label in contents[at].groups], np.int32)
            cut = partial(_cut, rows, own_codes, examinees / weight, text_ids)
            # A piece held here is cut here, so that only its part travels.
            here = isinstance(pieces[at], Scored)
            parts.append(cut(pieces[at]) if here else tasks.add("cut", cut, pieces[at]))
        chunks.append(tasks.add("chunk", _chunk, n_items, number * chunk_rows, *parts))
    progress.stage("Finding patterns", len(chunks))
    handles = runner.persist(tasks.graph, keys_of(chunks), progress.advance)
    return Loaded(DaskMatrix(runner, handles, n_items, progress), tuple(groups))


def _check(
    label: str, n_rows: int, chunk_rows: int, n_groups: int, examinees: float, weight: float
) -> None:
    if not n_rows:
        raise InputError(f"{label} has no rows. Give it one row for each examinee.")
    if not examinees:
        raise InputError(f"{label} has no rows with an answer, so fewer than three usable items.")
    if not weight:
        raise InputError(f"{label}: every examinee's weight is 0. Check --weight.")
    if n_groups > MAX_GROUPS:
        raise too_many_groups(label)
    if n_rows > chunk_rows * MAX_CHUNKS:
        raise InputError(
            f"--chunk-rows {chunk_rows} would cut {n_rows:,} rows into more than "
            f"{MAX_CHUNKS:,} chunks, the limit. Raise it, or leave it out."
        )


def _look(piece: Scored) -> _Contents:
    rows = piece.rows
    present, patterns = rows.answered.any(axis=1), rows.as_patterns()
    text_ids = rows.ids is not None and rows.ids.dtype.kind == "T"
    totals = float(patterns.count @ present), float(patterns.weight @ present)
    return _Contents(len(rows), piece.groups, *totals, text_ids)


def _cut(part: slice, codes: Integers, scale: float, text_ids: bool, piece: Scored) -> Rows:
    rows = piece.rows[part]
    return replace(
        rows,
        group=None if rows.group is None else np.append(codes, np.int32(0))[rows.group],
        weight=None if rows.weight is None else rows.weight * scale,
        ids=rows.ids.astype(TEXT, copy=False) if rows.ids is not None and text_ids else rows.ids,
    )


def _score(
    source: Source, scorer: Scorer, piece_rows: int, runner: Runner, progress: Progress
) -> list[Any]:
    tasks = Tasks()
    if source.collection is None:
        scored = [tasks.add("read", _score_piece, scorer, p) for p in source.pieces(piece_rows)]
    else:
        frame = source.collection.optimize()
        tasks.graph.update(frame.__dask_graph__())
        scored = [
            tasks.add(
                "read", _score_partition, scorer, f"{source.label}, partition {at}", TaskRef(key)
            )
            for at, key in enumerate(frame.__dask_keys__())
        ]
    progress.stage("Reading", len(scored))
    return runner.persist(tasks.graph, keys_of(scored), progress.advance)


def _score_piece(scorer: Scorer, piece: Piece) -> Scored:
    return scorer.score(piece(scorer.wanted))


def _score_partition(scorer: Scorer, label: str, frame: Any) -> Scored:
    return _score_piece(scorer, partial(read_frame, frame, label, 0))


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
