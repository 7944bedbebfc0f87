"""Simulated examinees as Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa

from lci_dask.io.dataset import chunk_table
from lci_dask.simulation.generator import Sample
from lci_dask.simulation.scenario import Names


def responses_table(sample: Sample, names: Names) -> pa.Table:
    """1 is right, 0 is wrong, and null was not presented."""
    design: dict[str, Any] = {}
    if sample.group is not None:
        design["group"] = pa.array(names.groups).take(sample.group)
    if sample.booklet is not None:
        design["booklet"] = pa.array(names.booklets).take(sample.booklet)
    if sample.school is not None:
        design["school"] = sample.school + 1
    if sample.weight is not None:
        design["weight"] = sample.weight
    items = {
        name: pa.array(right.view(np.int8), mask=None if shown.all() else ~shown)
        for name, right, shown in zip(names.items, sample.correct.T, sample.answered.T, strict=True)
    }
    return chunk_table(design, items)


def abilities_table(sample: Sample, names: Names, first_row: int) -> pa.Table:
    """The true abilities, and each passage's standard normal effect."""
    labels = [f"theta_{name}" for name in (*names.abilities, *names.passages)]
    if len(names.abilities) == 1:
        labels[0] = "theta"
    rows = np.arange(first_row, first_row + len(sample.theta))
    return pa.table({"row": rows, **dict(zip(labels, sample.theta.T, strict=True))})
