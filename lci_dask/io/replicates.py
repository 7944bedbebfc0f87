"""A batch of replicates as Parquet: a row for each pair, and one row for a failed replicate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lci_dask.io.tables import to_parquet
from lci_dask.simulation.detectors import DETECTORS
from lci_dask.simulation.replicate import Case


@dataclass(frozen=True)
class Batch:
    indices: NDArray[np.int64]  # (replicates,) those that gave a result
    columns: Mapping[str, NDArray[Any]]  # (replicates, pairs)
    errors: Mapping[int, str]  # the others

    @classmethod
    def of(
        cls,
        case: Case,
        stats: Sequence[str],
        results: Mapping[int, Mapping[str, NDArray[Any]]],
        errors: Mapping[int, str],
    ) -> "Batch":
        columns: dict[str, NDArray[Any]] = {
            name: np.array([each[name] for each in results.values()], kind).reshape(
                -1, case.n_pairs
            )
            for name, kind in _kinds(stats).items()
        }
        return cls(np.array(list(results), np.int64), columns, errors)

    def before(self, stop: int) -> "Batch":
        kept = self.indices < stop
        return Batch(
            self.indices[kept],
            {name: values[kept] for name, values in self.columns.items()},
            {index: error for index, error in self.errors.items() if index < stop},
        )


def _kinds(stats: Sequence[str]) -> dict[str, type]:
    measured = {column: np.float64 for test in stats for column in DETECTORS[test].columns}
    ending = {"slope_at_bound": np.bool_, "converged": np.bool_}
    return {"dependent": np.bool_, "n": np.int64, **measured, **ending}


def encode(batch: Batch, case: Case, seed: int) -> bytes:
    def labelled(indices: NDArray[np.int64], columns: Mapping[str, Any]) -> pa.Table:
        label = {"case": pa.repeat(case.name, len(indices)), "seed": np.full(len(indices), seed)}
        return pa.table({**label, "replicate": indices, **columns})

    names = pa.array(case.recipe.names.items)
    first, second = np.tile(np.triu_indices(case.n_items, 1), len(batch.indices))
    pairs = {"item_a": names.take(first), "item_b": names.take(second)}
    pairs |= {name: pa.array(v.ravel(), from_pandas=True) for name, v in batch.columns.items()}
    errors = {"error": pa.array(batch.errors.values(), pa.string())}
    parts = [
        labelled(np.repeat(batch.indices, case.n_pairs), pairs),
        labelled(np.array(list(batch.errors), np.int64), errors),
    ]
    return to_parquet(pa.concat_tables(parts, promote_options="default"))


def decode(content: bytes, case: Case, stats: Sequence[str], span: range) -> Batch | None:
    """None unless `content` is whole, and holds just these replicates of this case."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        table = file.read(["case", "replicate", "error", *_kinds(stats)], use_threads=False)
        failed = table["error"].is_valid().to_numpy()
        good, bad = table.filter(~failed), table.filter(failed)
        batch = Batch(
            good["replicate"].to_numpy()[:: case.n_pairs],
            {name: good[name].to_numpy().reshape(-1, case.n_pairs) for name in _kinds(stats)},
            dict(zip(bad["replicate"].to_pylist(), bad["error"].to_pylist(), strict=True)),
        )
    except (pa.ArrowException, OSError, KeyError, ValueError):
        return None
    whole = sorted([*batch.indices.tolist(), *batch.errors]) == list(span)
    return batch if whole and table["case"].unique().to_pylist() == [case.name] else None
