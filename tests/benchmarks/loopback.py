"""A real Dask cluster that only this machine can reach, for tests and benchmarks."""

import os
from contextlib import contextmanager

from dask.system import CPU_COUNT


@contextmanager
def loopback_cluster(n_workers=CPU_COUNT):
    """A scheduler in this process, and single-threaded worker processes."""
    from distributed import LocalCluster

    environment = dict(os.environ)
    with LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=50,
    ) as cluster:
        # Dask sets its workers' thread and allocator limits here, where they would slow the others.
        os.environ.clear()
        os.environ.update(environment)
        yield cluster
