import pytest


@pytest.fixture
def loopback_client():
    """Two workers behind a real scheduler. It is the current client meanwhile."""
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback)
    with cluster, Client(cluster) as client:
        yield client
