"""The fan-out's promises, on processes, threads and a cluster."""

import os
import signal

import pytest
from distributed import Client

from lci_dask import JobError
from lci_dask.engine.fanout import GRAPH_TASKS_A_WORKER, TASKS_A_WORKER, fan_out
from lci_dask.engine.runner import ClusterRunner, local_runner


def squares_and_lead(runner, count, **options):
    """Each unit's result, and the most units that were taken but not yet received."""
    results, leads = [], []

    def units():
        for unit in range(count):
            leads.append(unit + 1 - len(results))
            yield unit

    fan_out(runner, lambda unit: unit**2, units(), lambda *pair: results.append(pair), **options)
    assert sorted(results) == [(unit, unit**2) for unit in range(count)]
    return max(leads, default=0)


@pytest.mark.parametrize(("workers", "threads"), [(1, False), (2, True), (2, False)])
def test_each_unit_arrives_once_through_a_bounded_window(workers, threads):
    with local_runner(workers) as runner:
        lead = squares_and_lead(runner, 400, threads_suffice=threads)
        assert squares_and_lead(runner, 0) == 0
    assert lead <= GRAPH_TASKS_A_WORKER * workers


@pytest.mark.parametrize(("patience", "n_here"), [(1e9, 6), (-1, 1)])
def test_a_small_job_stays_in_this_process_until_it_proves_slow(monkeypatch, patience, n_here):
    monkeypatch.setattr("lci_dask.engine.fanout._BRIEF_SECONDS", patience)
    processes = {}
    with local_runner(2) as runner:
        fan_out(runner, lambda _: os.getpid(), range(6), processes.__setitem__, responses=1)
    assert [processes[unit] == os.getpid() for unit in range(6)] == [u < n_here for u in range(6)]


def test_a_cluster_gets_a_bounded_window_and_passes_errors_on(cluster):
    with local_runner(1) as home, Client(cluster) as client:
        runner = ClusterRunner(client, 2, home)
        assert squares_and_lead(runner, 40) <= TASKS_A_WORKER * 2
        with pytest.raises(ZeroDivisionError):
            fan_out(runner, lambda unit: 1 / unit, range(9), lambda *_: None)


def test_a_killed_process_costs_no_unit_and_blas_has_one_thread(tmp_path):
    def work(unit):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        if unit == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return max(library["num_threads"] for library in threadpool_info())

    results = []
    with local_runner(2) as runner:
        fan_out(runner, work, range(12), lambda *pair: results.append(pair))
    assert (tmp_path / "died").exists()
    assert sorted(results) == [(unit, 1) for unit in range(12)]


def test_processes_that_keep_dying_end_the_job():
    with local_runner(2) as runner, pytest.raises(JobError, match="died again and again"):
        fan_out(runner, os._exit, [1, 1], lambda *_: None)
