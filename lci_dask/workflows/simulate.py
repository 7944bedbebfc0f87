"""A simulated data set: draw the parameters once, then the examinees a chunk at a time."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lci_dask.engine.fanout import fan_out
from lci_dask.errors import InputError, listed
from lci_dask.io.checkpoints import Series, remaining
from lci_dask.io.dataset import chunk_file
from lci_dask.io.model_reader import files_of, fingerprint_of, model_keys, recipe_of
from lci_dask.io.model_writer import to_toml
from lci_dask.io.samples import abilities_table, responses_table
from lci_dask.io.storage import Place
from lci_dask.io.tables import to_parquet
from lci_dask.irt.model import PAPER_SCALING
from lci_dask.settings.simulation import SimulateJob
from lci_dask.simulation.generator import block_rows, samples
from lci_dask.simulation.scenario import Scenario
from lci_dask.simulation.streams import Streams
from lci_dask.workflows.contract import Context, Outcome, Plan

ALGORITHM_VERSION = 1
MODEL_FILE = "model.toml"
MAX_CHUNKS = 100_000
# Responses that one process holds: a chunk, or the whole of a data set that is not written.
MAX_HELD_RESPONSES = 1_000_000_000
_CHUNK_RESPONSES = 12_000_000
_CHUNK_BLOCKS = 16


@dataclass(frozen=True)
class _Exam:
    scenario: Scenario
    streams: Streams
    examinees: int
    with_abilities: bool

    def tables(self, rows: range) -> dict[str, pa.Table]:
        """These rows, by the folder that they go to."""
        names, row = self.scenario.names, rows.start
        parts: dict[str, list[pa.Table]] = {folder: [] for folder in self.folders}
        for sample in samples(self.scenario, self.streams, self.examinees, rows):
            parts["data"].append(responses_table(sample, names))
            if self.with_abilities:
                parts["abilities"].append(abilities_table(sample, names, row))
            row += len(sample.theta)
        return {folder: pa.concat_tables(blocks) for folder, blocks in parts.items()}

    @property
    def folders(self) -> tuple[str, ...]:
        return ("data", "abilities") if self.with_abilities else ("data",)


def plan(job: SimulateJob, data: Any = None) -> Plan:
    keys, label = model_keys(job.model)
    recipe = recipe_of(keys, label)
    streams = Streams(job.seed, recipe.name, job.replicate)
    exam = _Exam(recipe.realise(streams), streams, job.examinees, job.abilities)
    fingerprint = fingerprint_of(keys)
    run = partial(_simulate, exam, _chunk_rows(job, exam.scenario))
    return Plan(run, ALGORITHM_VERSION, lambda: fingerprint, files_of(job.model))


def _chunk_rows(job: SimulateJob, scenario: Scenario) -> int:
    """By default whole blocks, since a block that two chunks share is drawn twice."""
    block, n_items = block_rows(scenario), scenario.model.n_items
    blocks = min(_CHUNK_BLOCKS, max(1, _CHUNK_RESPONSES // (block * n_items)))
    rows = job.chunk_rows or block * max(blocks, math.ceil(job.examinees / (block * MAX_CHUNKS)))
    if job.examinees > rows * MAX_CHUNKS:
        raise InputError(
            f"--chunk-rows {rows} would cut {job.examinees:,} rows into more than {MAX_CHUNKS:,} "
            "chunks, the limit. Raise it, or leave it out."
        )
    held = n_items * (job.examinees if job.out is None else min(rows, job.examinees))
    if held > MAX_HELD_RESPONSES:
        remedy = "Lower --chunk-rows" if job.out else "Give out= a folder to write them to"
        raise InputError(
            f"{held:,} responses would be in memory at once, and the limit is "
            f"{MAX_HELD_RESPONSES:,}. {remedy}."
        )
    return rows


def _simulate(exam: _Exam, chunk_rows: int, context: Context) -> Outcome:
    scenario = exam.scenario
    run = context.store.open(MODEL_FILE, *(f"{name}/part-*.parquet" for name in exam.folders))
    tables = {"items": _items_table(scenario), "arcs": _arcs_table(scenario)}
    if run is None:
        tables |= _hold(exam, chunk_rows, context)
    else:
        (run / MODEL_FILE).write(to_toml(scenario))
        _write(exam, chunk_rows, run, context)
    summary = {
        "examinees": exam.examinees,
        "items": scenario.model.n_items,
        "dependent_pairs": int(scenario.dependent().sum()) // 2,
    }
    notes = [
        f"Drew {exam.examinees:,} examinees on {scenario.model.n_items:,} items with seed "
        f"{exam.streams.seed}. Dependent pairs: {summary['dependent_pairs']:,}."
    ]
    if design := [name for name, used in _design_columns(scenario).items() if used]:
        notes.append(f"Beside the items there are the columns {listed(design)}.")
    return Outcome(tables, notes, summary)


def _design_columns(scenario: Scenario) -> dict[str, object]:
    names, design = scenario.names, scenario.design
    sampling = {"school": design.schools, "weight": design.weights}
    return {"group": names.groups, "booklet": names.booklets, **sampling}


def _hold(exam: _Exam, chunk_rows: int, context: Context) -> dict[str, pd.DataFrame]:
    chunks: dict[range, dict[str, pa.Table]] = {}
    spans = list(remaining((), exam.examinees, chunk_rows))
    fan_out(context.runner, exam.tables, spans, chunks.__setitem__, threads_suffice=True)
    return {
        folder: as_frame(pa.concat_tables(chunks[span][folder] for span in spans))
        for folder in exam.folders
    }


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Scores stay one byte each, even where some are missing."""
    gaps = any(column.null_count for column in table.columns)
    return table.to_pandas(types_mapper={pa.int8(): pd.Int8Dtype()}.get if gaps else None)


def _write(exam: _Exam, chunk_rows: int, run: Place, context: Context) -> None:
    series = {folder: Series(run, f"{folder}/part") for folder in exam.folders}
    done = _whole_chunks(list(series.values()))
    spans = list(remaining(done, exam.examinees, chunk_rows))
    context.progress.stage("Drawing", len(spans))
    fan_out(
        context.runner,
        partial(_write_chunk, exam, series),
        spans,
        lambda *_: context.progress.advance(),
        threads_suffice=True,
    )
    if series["data"].spans() != sorted([*done, *spans], key=lambda span: span.start):
        raise OSError(f"{run.label} lacks chunks that workers wrote. Use a folder that all share.")


def _write_chunk(exam: _Exam, series: dict[str, Series], rows: range) -> None:
    for folder, table in exam.tables(rows).items():
        items = exam.scenario.names.items
        content = chunk_file(table, items) if folder == "data" else to_parquet(table)
        series[folder].file(rows).write(content)


def _whole_chunks(series: list[Series]) -> list[range]:
    """The chunks that an earlier try finished. What else it left is removed."""
    done: list[range] = []
    for span in series[0].spans():
        doubled = bool(done) and span.start < done[-1].stop
        if not doubled and all(_rows_in(each.file(span)) == len(span) for each in series):
            done.append(span)
    for each in series:
        for span in set(each.spans()) - set(done):
            each.file(span).remove()
    return done


def _rows_in(file: Place) -> int | None:
    try:
        with file.fs.open(file.path, "rb") as content:
            return int(pq.read_metadata(content).num_rows)
    except (OSError, pa.ArrowException):
        return None


def _items_table(scenario: Scenario) -> pd.DataFrame:
    """The true parameters, in the layout of a parameter file."""
    model, names = scenario.model, scenario.names
    table: dict[str, Any] = {"item": pd.array(names.items, "string")}
    if len(names.abilities) == 1:
        table["slope"] = model.slopes[:, 0]
    else:
        table |= {f"slope_{name}": model.slopes[:, at] for at, name in enumerate(names.abilities)}
    table |= {"intercept": model.intercepts, "guessing": model.guessing}
    if "slope" in table:
        slope = table["slope"]
        table["a"] = slope / PAPER_SCALING
        table["b"] = -model.intercepts / np.where(slope == 0, np.nan, slope)
    if names.passages:
        members = (np.flatnonzero(row) for row in scenario.passage_loadings)
        passages = ["; ".join(names.passages[at] for at in held) or None for held in members]
        table["passage"] = pd.array(passages, "string")
    return pd.DataFrame(table)


def _arcs_table(scenario: Scenario) -> pd.DataFrame:
    names = scenario.names.items
    arcs = [
        (names[parent], names[child], shift) for parent, child, shift in sorted(scenario.arcs())
    ]
    kinds = {"parent": "string", "child": "string", "log_odds": "float64"}
    return pd.DataFrame(arcs, columns=list(kinds)).astype(kinds)
