import pytest
from lib.cluster import Cluster


@pytest.fixture(scope="session")
def six_hosts():
    with Cluster("--hosts", 6, "--rate", "none", "--gpus", 4) as cluster:
        yield cluster


@pytest.fixture
def cluster(six_hosts, tmp_path, monkeypatch):
    """Six idle hosts. Commands run in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    yield six_hosts
    six_hosts.wait_until_idle()
