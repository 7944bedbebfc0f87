"""At what coverage does LCI go blind? python tests/benchmarks/coverage_cut.py

Exams of many sizes get pairs with the paper's own, very strong, dependence. The table gives the
share of those pairs that the paper's test finds, by their coverage.
"""

import itertools

import numpy as np
import pandas as pd
from common import ordinary_items
from scipy.special import expit

from lci_dask.dependence.core import Exam, examine
from lci_dask.responses.chunk import Chunk, Rows
from lci_dask.responses.matrix import MemoryMatrix

EDGES = [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.8, 1]


def planted_pairs(generator, n_rows, n_items):
    slopes, intercepts = ordinary_items(generator, n_items)
    theta = generator.normal(size=(n_rows, 1))
    x = generator.random((n_rows, n_items)) < expit(slopes * theta + intercepts)
    for child in (1, 3):
        gap = generator.normal(1.85, 0.5) * np.where(x[:, child - 1], -1, 1)
        logit = slopes[child] * (theta[:, 0] - generator.normal(0, 0.5) - gap)
        x[:, child] = generator.random(n_rows) < expit(logit)
    chunk = Chunk.of(Rows.from_flags(np.ones_like(x), x), n_items)
    lci = examine(Exam.of(MemoryMatrix(chunk)), ["lci"]).lci
    return [(lci.coverage[child - 1, child], lci.value[child - 1, child]) for child in (1, 3)]


if __name__ == "__main__":
    generator = np.random.default_rng(1)
    designs = itertools.product([300, 1000, 10_000, 50_000], range(8, 52, 2), range(20))
    found = [pair for rows, items, _ in designs for pair in planted_pairs(generator, rows, items)]
    pairs = pd.DataFrame(found, columns=["coverage", "lci"])
    seen = pd.DataFrame({epsilon: pairs.lci >= epsilon for epsilon in (0.01, 0.05, 0.1)})
    bands = seen.groupby(pd.cut(pairs.coverage, EDGES, include_lowest=True), observed=True)
    print(bands.mean().round(2).assign(pairs=bands.size()))
