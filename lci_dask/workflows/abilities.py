"""The `abilities` table: each examinee's EAP and posterior standard deviation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from lci_dask.io.storage import Place
from lci_dask.io.tables import to_parquet
from lci_dask.irt.calibration import Fit
from lci_dask.irt.contract import Integrand
from lci_dask.responses.chunk import Chunk

FOLDER = "abilities.parquet"
FILES = f"{FOLDER}/part-*.parquet"


def estimate_abilities(
    fit: Fit, dimensions: Sequence[str], id_name: str | None, run: Place | None
) -> dict[str, pd.DataFrame]:
    """With a run directory each worker writes its own chunks; without, the table is returned."""
    names = ["theta"] if len(dimensions) == 1 else [f"theta_{name}" for name in dimensions]
    table = _Table(fit.likelihood.rule.integrand(fit.model, 0), names, id_name or "row", run)
    matrix = fit.likelihood.matrix
    if run is None:
        return {"abilities": pa.concat_tables(matrix.map_rows(table.of)).to_pandas()}
    # An earlier attempt may have cut the rows differently.
    for stale in run.matching(FILES):
        stale.remove()
    matrix.map_rows(table.write)
    return {}


@dataclass(frozen=True)
class _Table:
    integrand: Integrand
    names: Sequence[str]
    id_name: str
    run: Place | None

    def of(self, chunk: Chunk) -> pa.Table:
        rows = chunk.rows
        indexed, places = Chunk.indexed(rows, chunk.n_items)
        means, variances = self.integrand.abilities(indexed)
        empty = places < 0
        if rows.ids is None:
            ids = pa.array(chunk.first_row + 1 + np.arange(len(rows)))
        else:
            ids = (
                pa.array(rows.ids.astype(object), pa.string())
                if rows.ids.dtype.kind == "T"
                else pa.array(rows.ids)
            )
        names, columns = [self.id_name], [ids]
        for name, mean, variance in zip(self.names, means, variances, strict=True):
            names += [name, f"{name}_se"]
            for values in (mean, np.sqrt(np.maximum(variance, 0))):
                columns.append(pa.array(np.append(values, np.nan)[places], mask=empty))
        note = pa.array([None, "no answers"], pa.string()).take(empty.astype(np.int8))
        return pa.table([*columns, note], [*names, "note"])

    def write(self, chunk: Chunk) -> None:
        assert self.run is not None
        (self.run / FOLDER / f"part-{chunk.first_row:012}.parquet").write(
            to_parquet(self.of(chunk))
        )
