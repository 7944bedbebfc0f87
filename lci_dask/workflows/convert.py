"""Any input as a DATASET: scored, in test order, and in Parquet chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from lci_dask.io.checkpoints import Series
from lci_dask.io.codes import Codebook, Meaning
from lci_dask.io.dataset import chunk_file, item_columns
from lci_dask.io.scoring import Scored, joined
from lci_dask.io.tables import table_files
from lci_dask.responses.arrays import Integers
from lci_dask.responses.census import ratio
from lci_dask.settings.exam import ConvertJob
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.exam_files import long_form_on_workers
from lci_dask.workflows.exam_input import ExamInput
from lci_dask.workflows.responses import Responses, examinee_notes

ALGORITHM_VERSION = 1
_FILES = "data/part-*.parquet"
_CHUNK_ROWS = 262_144
_CHUNK_RESPONSES = 12_000_000


@long_form_on_workers(ALGORITHM_VERSION)
def plan(job: ConvertJob, data: Any = None) -> Plan:
    given = ExamInput.of(job, data)
    return given.plan(partial(_convert, job, given), ALGORITHM_VERSION)


def _convert(job: ConvertJob, given: ExamInput, context: Context) -> Outcome:
    """All is scored first, at two bits a response, so that bad input leaves nothing behind."""
    responses = given.read(context)
    read, tables = responses.read, {"items": _items_table(responses, Codebook.of(job))}
    if responses.positions is not None:
        tables["positions"] = responses.positions
    elif not responses.ordered:
        tables["positions"] = pd.DataFrame(columns=["booklet", "variant", "position", "item"])
    run = context.store.open(_FILES, *table_files(*tables))
    assert run is not None
    # An earlier attempt may have cut the rows differently.
    for stale in run.matching(_FILES):
        stale.remove()
    writer = _Writer(Series(run, "data/part"), responses.items, responses.names, job.roles())
    chunk_rows = job.chunk_rows or min(_CHUNK_ROWS, _CHUNK_RESPONSES // len(responses.names))
    written = read.in_chunks("Writing", chunk_rows, lambda _: writer.cut, writer.write)
    if len(writer.series.spans()) != len(written):
        raise OSError(f"{run.label} lacks chunks that workers wrote. Use a folder that all share.")
    notes = responses.notes + examinee_notes(int(read.examinees), int(read.blank))
    summary = {"rows": read.n_rows, "examinees": int(read.examinees), "items": len(responses.names)}
    return Outcome(tables, notes, summary)


@dataclass(frozen=True)
class _Writer:
    series: Series
    items: Integers
    names: Sequence[str]
    roles: Mapping[str, str]

    def cut(self, part: slice, piece: Scored) -> pa.Table:
        rows, design = piece.rows[part], {}
        if piece.carried is not None:
            design = {name: piece.carried[name][part] for name in piece.carried.column_names}
        for role, numbers in (("weight", rows.weight), ("count", rows.count)):
            if numbers is not None:
                design[self.roles[role]] = numbers
        return pa.table(design | item_columns(rows, self.items, self.names))

    def write(self, first_row: int, *parts: pa.Table) -> None:
        table = joined(list(parts))
        self.series.file(range(first_row, first_row + len(table))).write(
            chunk_file(table, self.names)
        )


def _items_table(responses: Responses, codebook: Codebook) -> pd.DataFrame:
    assert responses.read.tally is not None
    tally = responses.read.tally.meanings[responses.items]
    n = tally[:, [meaning for meaning in Meaning if codebook.scores(meaning) is not None]].sum(
        axis=1
    )
    table = pd.DataFrame(
        {
            "item": pd.array(responses.names, "string"),
            "n": n.astype("int64"),
            "proportion_correct": ratio(tally[:, Meaning.RIGHT], n),
        }
    )
    return table if responses.rates is None else table.join(responses.rates, on="item")
