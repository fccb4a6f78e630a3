"""like=REPORT in `coll-topo plan`, and what `coll-topo report` says of the next run."""

import collections
import itertools
import json
import random
import subprocess
import xml.etree.ElementTree as ET

import pytest
import traffic
from planning import Yardstick, plan, run, write_fabric

PAIRS = {pair: 10**9 for a, b in [(0, 5), (1, 6), (2, 7), (3, 4)] for pair in [(a, b), (b, a)]}
IN_LEAF_ORDER = [(f"n{2 * i % 8 + i // 4}", i // 4) for i in range(8)]


@pytest.fixture
def fabric(tmp_path):
    return write_fabric(tmp_path / "fabric.txt", [0, 1] * 4, 1, 2)


@pytest.fixture
def pairs(tmp_path):
    return traffic.write_report(tmp_path / "pairs.json", 8, PAIRS, IN_LEAF_ORDER)


def report(path, *words):
    command = ["coll-topo", "report", path, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def next_run(path):
    return json.loads(report(path, "--json"))["next_run"]


def test_heavy_pairs_share_a_leaf(fabric, pairs):
    planned = plan("--fabric", fabric, "--shape", f"like={pairs}")
    leaves = [int(rank["host"][1:]) % 2 for rank in planned["ranks"]]
    assert all(leaves[a] == leaves[b] for a, b in PAIRS)
    figures = planned["traffic"]
    assert (figures["before"]["between_leaves"], figures["after"]["between_leaves"]) == (8e9, 0)
    text = run("--fabric", fabric, "--shape", f"like={pairs}").stdout
    assert "between leaves 8 GB 0 B" in " ".join(text.split())


def test_every_output_follows_ranks_that_change_hosts(fabric, pairs, tmp_path):
    files = [f"--{name}={tmp_path / name}" for name in ("hostfile", "rankfile", "svg")]
    job = ["--fabric", fabric, "--nodes", "n[4-7]", "--tasks-per-node", 2]
    ranks = plan(*job, "--shape", f"like={pairs}", *files)["ranks"]
    hosts = [rank["host"] for rank in ranks]
    assert hosts[0] == "n4" and all(hosts[a] == hosts[b] for a, b in PAIRS)
    assert [rank["local_rank"] for rank in ranks] == [0] * 4 + [1] * 4
    assert (tmp_path / "hostfile").read_text().split() == hosts
    lines = [f"rank {rank}={host} slot={rank // 4}" for rank, host in enumerate(hosts)]
    assert (tmp_path / "rankfile").read_text().splitlines() == lines
    texts = [element.text for element in ET.parse(tmp_path / "svg").iter()]
    assert "0 B between hosts, 0 B between leaves" in texts


def test_a_shuffled_stencil_is_put_together_again(tmp_path):
    """Cubes of 2 x 2 x 2 are the best that 8 ranks can be, and keep half of their traffic."""
    fabric = write_fabric(tmp_path / "fabric.txt", [i % 5 for i in range(64)], 1, 2)
    flows = traffic.shuffled(traffic.stencil((8, 8, 8)), 512, random.Random(1))
    path = traffic.write_report(tmp_path / "job.json", 512, flows)
    planned = plan("--fabric", fabric, "--tasks-per-node", 8, "--shape", f"like={path}")
    hosts, after = [rank["host"] for rank in planned["ranks"]], planned["traffic"]["after"]
    assert set(collections.Counter(hosts).values()) == {8}
    assert after["cost"] == traffic.cost(flows, hosts, Yardstick(fabric).tiers)
    assert after["between_hosts"] <= 0.52 * sum(flows.values())


@pytest.mark.parametrize("operation", ["allreduce", "alltoall"])
def test_the_members_of_a_group_come_together(fabric, tmp_path, operation):
    groups = [(range(first, 32, 8), {operation: 1000}) for first in range(8)]
    path = traffic.write_report(tmp_path / "job.json", 32, {}, groups=groups)
    planned = plan("--fabric", fabric, "--tasks-per-node", 4, "--shape", f"like={path}")
    assert planned["traffic"]["after"]["between_hosts"] == 0


def test_heavy_collectives_of_the_whole_job_keep_ranks_consecutive(fabric, tmp_path):
    world = [(range(16), {"allreduce": 10**9})]
    path = traffic.write_report(tmp_path / "job.json", 16, {(0, 9): 1000}, groups=world)
    planned = plan("--fabric", fabric, "--tasks-per-node", 2, "--shape", f"like={path}")
    assert [rank["local_rank"] for rank in planned["ranks"]] == [0, 1] * 8


def test_bad_reports_are_explained(fabric, pairs, tmp_path):
    def refusal(spec, status=1, *job):
        result = run("--fabric", fabric, "--shape", spec, *job)
        assert (result.returncode, result.stdout) == (status, "")
        return result.stderr

    assert "a job of 8 ranks, not of 16" in refusal(f"like={pairs}", 2, "--tasks-per-node", 2)
    assert "only one of them" in refusal(f"tp=2,like={pairs}", 2)
    assert "No such file" in refusal(f"like={tmp_path}/none")
    assert "fabric.txt:1: " in refusal(f"like={fabric}")
    assert "no rank has reported" in refusal(f"like={traffic.write_report(pairs, 0, {})}")
    assert "limit of" in refusal(f"like={traffic.write_report(pairs, 1, {(0, 2**31 - 1): 1})}")
    silent = plan("--fabric", fabric, "--shape", f"like={traffic.write_report(pairs, 8, {})}")
    assert "no traffic" in silent["warnings"][0] and silent["reordered"]


def test_the_report_predicts_the_gain(pairs):
    assert next_run(pairs) == {
        "like": {
            "between_hosts": [8e9, 8e9],
            "between_leaves": [8e9, 0],
            "gain_narrow": 4,
            "gain_wide": 1,
        }
    }
    assert f"--coll-topo=like={pairs} would move less" in report(pairs)
    together = [(f"n{i}", int(i in (2, 3, 4, 7))) for i in range(8)]
    assert "no better placement" in report(traffic.write_report(pairs, 8, PAIRS, together))


def lines(sizes, axis):
    """The groups along one axis of a grid, whose first axis is the fastest."""
    ranks = collections.defaultdict(list)
    for rank, cell in enumerate(itertools.product(*map(range, reversed(sizes)))):
        at = len(sizes) - 1 - axis
        ranks[cell[:at] + cell[at + 1 :]].append(rank)
    return list(ranks.values())


def training_job(path, sizes, kinds, more=()):
    """`kinds` has for each axis "pipeline", "ring" (of sends) or a collective, and its bytes."""
    ranks, sent, groups = len(lines(sizes, 0)) * sizes[0], collections.Counter(), list(more)
    for axis, (kind, size) in enumerate(kinds):
        for line in lines(sizes, axis):
            if kind == "pipeline":  # PyTorch makes a communicator for each two stages.
                for pair in itertools.pairwise(line):
                    sent.update({pair: size, pair[::-1]: size})
                    groups.append((pair, {"sendrecv": size}))
            elif kind == "ring":
                sent.update({pair: size for pair in itertools.pairwise([*line, line[0]])})
            else:
                groups.append((line, {kind: size}))
    for line, volumes in more:
        for pair in itertools.permutations(line if "sendrecv" in volumes else [], 2):
            sent[pair] += volumes["sendrecv"] // (len(line) - 1)
    groups.append((range(ranks), {"allreduce": 8, "broadcast": 8}))
    hosts = [(f"n{rank // 4}", 0) for rank in range(ranks)]
    return traffic.write_report(path, ranks, sent, hosts, groups, nccl=True)


EXPERTS = [(range(first, first + 8), {"sendrecv": 7 * 10**6}) for first in range(0, 32, 8)]


@pytest.mark.parametrize(
    ("sizes", "kinds", "more", "spec"),
    [
        ([32], [("allreduce", 10**6)], [], "dp=32"),
        (
            [4, 2, 4],
            [("allreduce", 8 * 10**7), ("allreduce", 10**7), ("pipeline", 10**6)],
            [],
            "tp=4,dp=2,pp=4,tp-weight=600,dp-weight=50,pp-weight=10",
        ),
        (
            [4, 8],
            [("pipeline", 10**6), ("broadcast", 4 * 10**6)],
            [],
            "pp=4,dp=8,pp-weight=10,dp-weight=20",
        ),
        (
            [2, 4, 2, 2],
            [("allreduce", 10**8), ("ring", 10**7), ("allgather", 4 * 10**6), ("pipeline", 10**6)],
            [],
            "tp=2,cp=4,dp=2,pp=2,tp-weight=500,cp-weight=50,dp-weight=10,pp-weight=10",
        ),
        (
            [16, 2],
            [("broadcast", 10**6), ("pipeline", 10**6)],
            EXPERTS,
            "dp=16,pp=2,ep=8,dp-weight=10,pp-weight=20,ep-weight=70",
        ),
    ],
)
def test_communicators_give_the_spec(fabric, tmp_path, sizes, kinds, more, spec):
    path = training_job(tmp_path / "job.json", sizes, kinds, more)
    assert next_run(path)["spec"] == spec and f"  --coll-topo={spec}\n" in report(path)
    assert len(plan("--fabric", fabric, "--tasks-per-node", 4, "--shape", spec)["ranks"]) == 32


def test_irregular_traffic_is_given_no_shape(tmp_path):
    flows = traffic.irregular_mesh(64, random.Random(1))
    assert "spec" not in next_run(traffic.write_report(tmp_path / "job.json", 64, flows, nccl=True))
