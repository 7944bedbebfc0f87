"""An analysis's bootstrap, fanned out and checkpointed like a study."""

import math
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd

from lci_dask.dependence.core import Exam, Findings
from lci_dask.io.checkpoints import Series, remaining
from lci_dask.io.storage import Place
from lci_dask.io.tables import from_parquet, to_parquet
from lci_dask.settings.exam import AnalyzeJob
from lci_dask.simulation.bootstrap import Bootstrap, Calibrated, Null, Tails, nulls
from lci_dask.simulation.streams import Streams
from lci_dask.workflows.contract import Context

FILES = "bootstrap/null*.parquet"
# A batch is a few seconds of work.
_BATCH_RESPONSES = 30_000_000
_BATCH_PAIRS = 1_000_000

_Unit = tuple[int, Null, range]


def bootstrap(
    job: AnalyzeJob, exam: Exam, findings: Findings, context: Context, run: Place | None
) -> Calibrated:
    # Its process pool is slow to import, and most analyses have no bootstrap.
    from lci_dask.engine.fanout import fan_out

    verdicts = findings.network
    assert job.bootstrap is not None
    assert verdicts is not None
    n_draws, progress = job.bootstrap, context.progress
    progress.stage("Bootstrap: refitting without each arc")
    plan = Bootstrap.of(
        exam, verdicts, job.stats, n_draws, job.bootstrap_alpha, Streams(job.seed), job.model
    )
    sets, totals = list(nulls(findings, verdicts)), dict[int, Tails]()
    series = [Series(run, f"bootstrap/null{at:04d}") for at in range(len(sets))] if run else []
    n_items = len(verdicts.screening.fitted)
    responses = int(exam.census.group_n.sum() * n_items)
    size = min(_BATCH_RESPONSES // responses, _BATCH_PAIRS // n_items**2)
    size = max(1, min(size, math.ceil(n_draws * len(sets) / (4 * context.runner.workers))))

    def add(at: int, span: range, tails: Tails) -> None:
        totals[at] = totals[at] + tails if at in totals else tails
        progress.advance(len(span))

    def units() -> Iterator[_Unit]:
        for at, null in enumerate(sets):
            done = []
            for span, tails in _kept(series[at], null, plan.rank) if series else ():
                add(at, span, tails)
                done.append(span)
            yield from ((at, null, span) for span in remaining(done, n_draws, size))

    def receive(unit: _Unit, tails: Tails) -> None:
        at, _, span = unit
        if series:
            series[at].file(span).write(
                to_parquet(pd.DataFrame(np.concatenate(astuple(tails)).T).add_prefix("c"))
            )
        add(at, span, tails)

    progress.stage("Bootstrap", n_draws * len(sets))
    fan_out(
        context.runner,
        partial(_draw, plan),
        units(),
        receive,
        responses=responses * n_draws * len(sets),
    )
    return Calibrated.of(verdicts, [(null, totals[at]) for at, null in enumerate(sets)])


def _draw(plan: Bootstrap, unit: _Unit) -> Tails:
    return plan.tails(*unit[1:])


def _kept(series: Series, null: Null, rank: int) -> Iterator[tuple[range, Tails]]:
    """The sound checkpoints. One that is damaged or doubled goes, and is drawn again."""
    stop = 0
    for span in series.spans():
        try:
            rows = from_parquet(series.file(span).read()).to_numpy().T
        except (OSError, ValueError):
            rows = np.empty(0)
        if span.start < stop or rows.shape != (9 + rank, len(null.pairs[0])):
            series.file(span).remove()
            continue
        stop = span.stop
        yield span, Tails(*np.split(rows, [3, 6, 9]))
