"""A simulation study: take up the finished batches, run the rest, and tally the decisions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from lci_dask.engine.fanout import fan_out
from lci_dask.errors import InputError
from lci_dask.io.checkpoints import Series, remaining
from lci_dask.io.model_reader import files_of
from lci_dask.io.replicates import Batch, decode, encode
from lci_dask.io.storage import Place
from lci_dask.progress import Progress
from lci_dask.settings.simulation import StudyJob
from lci_dask.simulation.ratios import Tally, tally
from lci_dask.simulation.replicate import Case, replicate
from lci_dask.workflows import analysis
from lci_dask.workflows.contract import Context, Outcome, Plan
from lci_dask.workflows.study_cases import cases_of
from lci_dask.workflows.study_tables import Ledger, outcome_of, tallied_thresholds

# Old replicates must not be mixed with those of a changed generator or a changed core.
ALGORITHM_VERSION = 1000 * analysis.ALGORITHM_VERSION + 1
CHECKPOINTS = "replicates"
# A batch is a second or two of work, and a few megabytes at most.
_BATCH_RESPONSES = 10_000_000
_BATCH_PAIRS = 200_000
_BATCH_REPLICATES = 200
_MOST_BATCH_PAIRS = 10_000_000
_BATCHES_A_WORKER = 8
# About how many plain replicates the network costs.
_NETWORK_EFFORT = 10


@dataclass(frozen=True)
class _Unit:
    case: Case
    span: range


@dataclass(frozen=True)
class _Done:
    tally: Tally
    errors: Mapping[int, str]
    checkpoint: bytes | None


def plan(job: StudyJob, data: Any = None) -> Plan:
    cases, fingerprint = cases_of(job)
    largest = max(min(job.batch_size or 1, case.replicates) * case.n_pairs for case in cases)
    if largest > _MOST_BATCH_PAIRS:
        raise InputError(
            f"batch_size {job.batch_size} would put {largest:,} pairs in a batch, and the limit "
            f"is {_MOST_BATCH_PAIRS:,}. Lower it, or leave it out."
        )
    run = partial(_study, job, cases)
    so_far = partial(_so_far, job, cases)
    return Plan(run, ALGORITHM_VERSION, lambda: fingerprint, files_of(*job.cases), so_far)


def _study(job: StudyJob, cases: list[Case], context: Context) -> Outcome:
    progress, thresholds = context.progress, tallied_thresholds(job)
    run = context.store.open(f"{CHECKPOINTS}/case*.parquet")
    ledgers = {case.name: Ledger(case) for case in cases}
    series = _series(run, cases) if run else {}
    done: dict[str, list[range]] = {}
    if series:
        progress.stage("Reading checkpoints")
        for name, ledger in ledgers.items():
            done[name], unusable = _take_up(series[name], ledger, thresholds, progress)
            for file in unusable:
                file.remove()

    reused = sum(ledger.count for ledger in ledgers.values())
    left = sum(case.replicates for case in cases) - reused
    share = math.ceil(left / (_BATCHES_A_WORKER * context.runner.workers))

    def units() -> Iterator[_Unit]:
        for case in cases:
            size = job.batch_size or _batch_size(case, job.stats, share)
            spans = remaining(done.get(case.name, ()), case.replicates, size)
            yield from (_Unit(case, span) for span in spans)

    def receive(unit: _Unit, result: _Done) -> None:
        # Only the driver writes, so a worker that outlives it cannot touch the run.
        if result.checkpoint is not None:
            series[unit.case.name].file(unit.span).write(result.checkpoint)
        ledgers[unit.case.name].add(result.tally, result.errors)
        progress.advance(len(unit.span))

    progress.stage("Replicates", left)
    work = partial(_run_batch, job.seed, thresholds, bool(run))
    responses = sum(case.replicates * _effort(case, job.stats) for case in cases)
    fan_out(context.runner, work, units(), receive, responses=responses)
    return outcome_of(job, list(ledgers.values()), reused)


def _so_far(job: StudyJob, cases: list[Case], run: Place) -> tuple[Outcome, bool]:
    series, ledgers = _series(run, cases), [Ledger(case) for case in cases]
    for ledger in ledgers:
        _take_up(series[ledger.case.name], ledger, tallied_thresholds(job), Progress())
    held, wanted = sum(each.count for each in ledgers), sum(case.replicates for case in cases)
    outcome = outcome_of(job, ledgers, held)
    if held == wanted:
        return outcome, True
    # The mark goes with the rows, wherever they are copied.
    ratios = outcome.tables["ratios"]
    ratios["note"] = ("partial; " + ratios["note"]).fillna("partial")
    notes = [f"These tables are partial: {held:,} of {wanted:,} replicates.", *outcome.notes]
    return replace(outcome, notes=notes, summary=outcome.summary | {"partial": True}), False


def _series(run: Place, cases: Sequence[Case]) -> dict[str, Series]:
    # Files go by number: a case's name is the user's text, and may not suit a file system.
    return {c.name: Series(run, f"{CHECKPOINTS}/case{n:03d}") for n, c in enumerate(cases, 1)}


def _take_up(
    series: Series, ledger: Ledger, thresholds: Mapping[str, Sequence[float]], progress: Progress
) -> tuple[list[range], list[Place]]:
    """Tally a case's checkpoints: the spans that count, and the files damaged or doubled."""
    case, done, unusable = ledger.case, list[range](), list[Place]()
    for span in series.spans():
        if span.start >= case.replicates:
            break
        file = series.file(span)
        doubled = bool(done) and span.start < done[-1].stop
        try:
            batch = None if doubled else decode(file.read(), case, list(thresholds), span)
        except FileNotFoundError:
            # A live driver has just removed it.
            continue
        if batch is None:
            unusable.append(file)
            continue
        batch = batch.before(case.replicates)
        ledger.add(tally(batch.columns, thresholds), batch.errors)
        done.append(span)
        progress.advance()
    return done, unusable


def _effort(case: Case, stats: Sequence[str]) -> int:
    """Of one replicate, in responses that a plain one would analyse in the time."""
    repeats = 1 + _NETWORK_EFFORT * ("network" in stats)
    repeats += case.rules.n_draws * ("lci_bootstrap" in stats)
    return case.examinees * case.n_items * repeats


def _batch_size(case: Case, stats: Sequence[str], share: int) -> int:
    """At most `share`, so that a small study still occupies every worker."""
    by_work = _BATCH_RESPONSES // _effort(case, stats)
    return max(1, min(share, by_work, _BATCH_PAIRS // case.n_pairs, _BATCH_REPLICATES))


def _run_batch(
    seed: int, thresholds: Mapping[str, Sequence[float]], keep: bool, unit: _Unit
) -> _Done:
    case, stats, results, errors = unit.case, list(thresholds), {}, {}
    for index in unit.span:
        try:
            results[index] = replicate(case, seed, index, stats)
        except (MemoryError, OSError, ImportError):
            # The machine's fault and not the data's: another try could end otherwise.
            raise
        except Exception as error:
            errors[index] = f"{type(error).__name__}: {error}"
    batch = Batch.of(case, stats, results, errors)
    checkpoint = encode(batch, case, seed) if keep else None
    return _Done(tally(batch.columns, thresholds), errors, checkpoint)
