"""From a source to a chunked matrix: workers read and score pieces, which are then cut to size."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from operator import getitem
from typing import Any

from dask.task_spec import TaskRef

from lci_dask.engine.matrix import DaskMatrix, Tasks, keys_of
from lci_dask.engine.runner import Runner
from lci_dask.errors import InputError
from lci_dask.io.frames import read_frame
from lci_dask.io.scoring import Scorer
from lci_dask.io.source import Piece, Source
from lci_dask.progress import Progress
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


def load(
    source: Source, scorer: Scorer, chunk_rows: int | None, runner: Runner, progress: Progress
) -> DaskMatrix:
    n_items = len(scorer.columns.items)
    reader = runner.at_home() if source.in_memory else runner
    piece_rows = default_chunk_rows(source.n_rows or _MOST_ROWS, n_items, reader.workers)
    pieces = _score(source, scorer, piece_rows, reader, progress)
    tasks = Tasks()
    counts = [tasks.add("count", len, piece) for piece in pieces]
    sizes = reader.compute(tasks.graph, keys_of(counts))
    if not any(sizes):
        raise InputError(f"{source.label} has no rows. Give it one row for each examinee.")
    chunk_rows = chunk_rows or default_chunk_rows(sum(sizes), n_items, runner.workers)
    if sum(sizes) > chunk_rows * MAX_CHUNKS:
        raise InputError(
            f"--chunk-rows {chunk_rows} would cut {sum(sizes):,} rows into more than "
            f"{MAX_CHUNKS:,} chunks, the limit. Raise it, or leave it out."
        )
    tasks = Tasks()
    chunks = []
    for number, cuts in enumerate(_cuts(sizes, chunk_rows)):
        parts = [
            pieces[piece][rows]
            if isinstance(pieces[piece], Rows)
            else tasks.add("cut", getitem, pieces[piece], rows)
            for piece, rows in cuts
        ]
        chunks.append(tasks.add("chunk", _chunk, n_items, number * chunk_rows, *parts))
    progress.stage("Finding patterns", len(chunks))
    handles = runner.persist(tasks.graph, keys_of(chunks), progress.advance)
    return DaskMatrix(runner, handles, n_items, progress)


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


def _score_piece(scorer: Scorer, piece: Piece) -> Rows:
    return scorer.score(piece(scorer.wanted))


def _score_partition(scorer: Scorer, label: str, frame: Any) -> Rows:
    return _score_piece(scorer, partial(read_frame, frame, label, 0))


def _cuts(sizes: Sequence[int], chunk_rows: int) -> list[list[tuple[int, slice]]]:
    """For each chunk, the pieces and their rows that make it up."""
    chunks: list[list[tuple[int, slice]]] = [[] for _ in range(0, sum(sizes), chunk_rows)]
    for piece, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
        start = end - size
        for chunk in range(start // chunk_rows, math.ceil(end / chunk_rows)):
            first = chunk * chunk_rows - start
            chunks[chunk].append((piece, slice(max(first, 0), first + chunk_rows)))
    return chunks


def _chunk(n_items: int, first_row: int, *parts: Rows) -> Chunk:
    return Chunk.of(Rows.join(parts), n_items, first_row)
