"""Plans on real sites' files, from the folder that CT_CORPUS names."""

import itertools
import re

import pytest
from planning import CORPUS, SELENE, Yardstick, host_order, plan, selene_allocations

pytestmark = pytest.mark.skipif(not SELENE.exists(), reason="CT_CORPUS names no corpus")


def test_selene_allocations_score_no_worse_than_long_annealing():
    yardstick = Yardstick(SELENE)
    ours = annealed = 0
    for case in selene_allocations():
        assert yardstick.score(case.hosts, case.ring) == case.name_order
        order = host_order(
            plan(
                "--fabric",
                SELENE,
                "--nodes",
                case.nodes,
                "--tasks-per-node",
                8,
                "--shape",
                case.shape,
            )
        )
        assert order[0] == case.hosts[0] and sorted(order) == case.hosts
        ours += yardstick.score(order, case.ring)
        annealed += case.annealed
    assert ours <= annealed


def test_a_ring_through_selene_enters_each_group_and_pod_once():
    hosts = sorted(host for host in Yardstick(SELENE).leaf if host.startswith("luna"))
    after = plan("--fabric", SELENE, "--nodes", ",".join(hosts))["axes"][0]["after"]
    assert (len(hosts), after["leaf_crossings"], after["pod_crossings"]) == (458, 25, 4)


@pytest.mark.parametrize("shape", ["tp=8", "ep=72", "tp=8,ep=72", "tp=8,pp=2,ep=72", "tp=8,pp=9"])
def test_groups_never_straddle_an_nvl72_rack(shape):
    path = CORPUS / "slurm-topology/azure-nvl72-blocks-interleaved.conf"
    racks = re.findall(r"Nodes=(\S+)", path.read_text())
    rack_of = {host: rack for rack in racks for host in rack.split(",")}
    ranks = plan("--fabric", path, "--tasks-per-node", 4, "--shape", shape)["ranks"]
    for size in map(int, re.findall(r"[te]p=(\d+)", shape)):
        assert len({(rank["rank"] // size, rack_of[rank["host"]]) for rank in ranks}) == 288 // size


@pytest.mark.parametrize("name", ["v100-cube-mesh-1nic.txt", "v100-cube-mesh-ragged-tabs.txt"])
def test_gpus_follow_a_ring_of_a_cube_mesh(name):
    path = CORPUS / "nvidia-smi" / name
    rows = [line.split() for line in path.read_text().splitlines() if "X" in line.split()]
    ranks = plan("--fabric", SELENE, "--nodes", "luna-0071", "--node", path)["ranks"]
    gpus = [rank["gpu"] for rank in ranks]
    assert sorted(gpus) == list(range(8))
    assert all(rows[a][1 + b].startswith("NV") for a, b in itertools.pairwise(gpus + gpus[:1]))
