import pytest
from support.cluster import Cluster


@pytest.fixture(scope="session")
def eight_hosts():
    with Cluster("--rate", "none") as cluster:
        yield cluster


@pytest.fixture
def cluster(eight_hosts, tmp_path, monkeypatch):
    """Eight idle hosts. Commands run in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(eight_hosts.environment, "XDG_STATE_HOME", str(tmp_path))
    yield eight_hosts
    eight_hosts.wait_until_idle()
