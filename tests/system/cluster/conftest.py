import pytest
from steps import SLURM_SORTS_BY_LEAF
from support.cluster import Cluster


@pytest.fixture(scope="session")
def two_leaves(tmp_path_factory):
    """Options for a cluster whose odd and even hosts are leaves, and that Slurm orders by name."""
    if not SLURM_SORTS_BY_LEAF:
        return ("--rate", "none")
    folder = tmp_path_factory.mktemp("leaves")
    (folder / "policy.json").write_text('{"version": 1, "fabric": "tree"}')
    (folder / "tree").write_text(
        "SwitchName=leaf0 Nodes=n1,n3,n5\nSwitchName=leaf1 Nodes=n2,n4,n6\n"
        "SwitchName=spine Switches=leaf[0-1]\n"
    )
    return ("--rate", "none", "--topology", "none", "--policy", folder / "policy.json")


@pytest.fixture(scope="session")
def six_hosts(two_leaves):
    with Cluster("--hosts", 6, "--gpus", 4, *two_leaves) as cluster:
        yield cluster


@pytest.fixture
def cluster(six_hosts, tmp_path, monkeypatch):
    """Six idle hosts. Commands run in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    yield six_hosts
    six_hosts.wait_until_idle()
