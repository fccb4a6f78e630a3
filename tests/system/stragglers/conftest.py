import pytest
from support.cluster import Cluster
from trials import Programs


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def job(programs):
    return programs.job


@pytest.fixture(scope="session")
def cluster():
    """With only two leaves, every path between them would cross both uplinks."""
    with Cluster("--leaves", 4) as cluster:
        yield cluster
