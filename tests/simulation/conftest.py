import pytest


@pytest.fixture
def dask_executor():
    """A real cluster of two processes with two threads each, on the loopback interface alone."""
    from distributed import Client, LocalCluster

    # Even with no dashboard the scheduler serves a status page, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", scheduler_kwargs=scheduler) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()
