import json
import os
import random
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from planning import Yardstick, host_order, plan, random_allocations, run, write_fabric

SOURCE = Path(__file__).parents[3]
NODE = """\
\tGPU0\tGPU1\tmlx5_0\tmlx5_1\tCPU Affinity\tNUMA Affinity
GPU0\t X \tNV12\tPIX\tSYS\t0-1\t0
GPU1\tNV12\t X \tSYS\tPIX\t2-3\t1
mlx5_0\tPIX\tSYS\t X \tSYS
mlx5_1\tSYS\tPIX\tSYS\t X\x20
"""


@pytest.fixture
def job(tmp_path):
    """Eight hosts that interleave over four leaf groups in two pods. n5 is miscabled."""
    fabric = write_fabric(tmp_path / "fabric.txt", [0, 2, 1, 3] * 2, 2, 2, swapped=[5])
    return ["--fabric", fabric, "--nodes", "n[0-7]", "--tasks-per-node", 2]


@pytest.fixture
def node(tmp_path):
    (tmp_path / "node.txt").write_text(NODE)
    return ["--node", tmp_path / "node.txt"]


def test_json_gives_each_rank_its_location(job, node):
    planned = plan(*job, *node)
    assert planned["version"] == 1 and planned["reordered"]
    assert host_order(planned) == ["n0", "n4", "n2", "n6", "n1", "n5", "n3", "n7"]
    assert [rank["rank"] for rank in planned["ranks"]] == list(range(16))
    assert [rank["rail"] for rank in planned["ranks"]] == [0, 1] * 8
    assert planned["ranks"][10] == dict(
        rank=10, host="n5", local_rank=0, gpu=1, nic="mlx5_1", rail=0, cpus="2-3", numa=1
    )
    assert planned["hosts"][5]["nccl_ib_hca"] == "=mlx5_1:1,mlx5_0:1"


def test_figures_match_a_count_by_hand(job):
    _, rings, stages = plan(*job, "--shape", "tp=2,dp=2,pp=4")["axes"]
    keys = ["leaf_crossings", "pod_crossings", "rail_mismatches", "busiest_link_streams"]
    assert [rings["before"][key] for key in keys] == [16, 16, 4, 4.0]
    assert [rings["after"][key] for key in keys] == [0, 0, 0, 0.0]
    assert [stages["after"][key] for key in keys] == [12, 4, 0, 2.0]
    assert stages["after"]["busiest_link"].startswith("the pod of leaf")


def test_the_default_output_explains_the_gain(job):
    result = run(*job)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (0, "")
    assert lines[0] == "16 ranks on 8 hosts, 4 leaf groups, 2 pods; one ring"
    assert {"leaf crossings 8 4", "pod crossings 8 2", "rail mismatches 4 0"} <= set(lines)


def test_hostfile_and_rankfile_follow_the_plan(job, node, tmp_path):
    planned = plan(*job, *node, "--hostfile", tmp_path / "hosts", "--rankfile", tmp_path / "ranks")
    assert (tmp_path / "hosts").read_text().split() == [rank["host"] for rank in planned["ranks"]]
    assert (tmp_path / "ranks").read_text().splitlines() == [
        f"rank {rank['rank']}={rank['host']} slot={rank['cpus']}" for rank in planned["ranks"]
    ]


def test_mpirun_accepts_the_rankfile(tmp_path):
    (tmp_path / "tree.conf").write_text("SwitchName=s Nodes=localhost\n")
    plan("--fabric", tmp_path / "tree.conf", "--rankfile", tmp_path / "ranks")
    command = ["mpirun.openmpi", "--allow-run-as-root", "--rankfile", tmp_path / "ranks", "-n", "1"]
    result = subprocess.run(
        [*command, "--mca", "oob_tcp_if_include", "lo", "printenv", "OMPI_COMM_WORLD_RANK"],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.stdout == "0\n", result.stderr


def test_the_picture_shows_every_host_twice_and_keeps_names_as_text(tmp_path):
    (tmp_path / "tree.conf").write_text(
        "SwitchName=<a&b> Nodes=n[1,3]\nSwitchName=c Nodes=n[2,4]\n"
        "SwitchName=top Switches=<a&b>,c\n"
    )
    picture = ET.fromstring(run("--fabric", tmp_path / "tree.conf", "--svg", "-").stdout)
    texts = [element.text for element in picture.iter()]
    assert [texts.count(f"n{i}") for i in range(1, 5)] == [2] * 4
    assert "<a&b>" in texts
    assert len(picture.findall("{*}path")) == 4 + 2


def test_policy_supplies_fabric_nics_and_weights(job, node, tmp_path):
    policy = {
        "fabric": "fabric.txt",
        "partitions": {"x": {"nics": "^mlx5_0", "weights": {"dp": 7}}},
    }
    (tmp_path / "policy.json").write_text(json.dumps(policy))
    planned = plan("--policy", tmp_path / "policy.json", "--partition", "x", *node, cwd="/")
    assert len(planned["ranks"]) == 16 and planned["axes"][0]["weight"] == 7
    assert {rank["nic"] for rank in planned["ranks"]} == {"mlx5_1"}
    users = os.environ | {"COLL_TOPO_NICS": "mlx5_0"}
    planned = plan("--policy", tmp_path / "policy.json", "--partition", "x", *node, env=users)
    assert {rank["nic"] for rank in planned["ranks"]} == {"mlx5_0"}


def test_the_example_policy_is_valid(job):
    planned = plan(*job, "--policy", SOURCE / "examples/policy.json", "--partition", "train")
    assert planned["reordered"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--shape", "tp=2,dp=3"], 2, "tp=2 x dp=3 = 6, not 16 tasks"),
        (["--shape", "pipeline=2"], 2, "valid are tp=N"),
        (["--tasks-per-node", "0"], 2, "is not a whole number from 1"),
        (["--nodes", "n[0-8]"], 1, "n8 is not in the fabric"),
        (["--nodes", "n1,n2,n1"], 1, "n1 is listed twice"),
        (["--nodes", ""], 1, "--nodes is empty"),
        (["--nodes", "n[1-999999999]"], 1, "--nodes: "),
        (["--node", "/nonexistent"], 1, "/nonexistent"),
        (["--hostfile", "/nonexistent/hosts"], 1, "/nonexistent/hosts"),
        (["--json", "--svg", "-"], 2, "only one output"),
        (["stray"], 2, "unexpected argument"),
    ],
)
def test_bad_input_is_explained(job, arguments, status, message):
    result = run(*job, *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_random_allocations_beat_leaf_order(tmp_path):
    generator = random.Random(1)
    groups = [group for group in range(24) for _ in range(generator.randint(13, 20))]
    fabric = write_fabric(tmp_path / "fabric.txt", groups, 2, 6)
    yardstick = Yardstick(fabric)
    ours = sorted_by_leaf = 0
    for ring, hosts in random_allocations(yardstick, generator, 12):
        shape = f"dp={ring},pp={len(hosts) // ring}"
        order = host_order(plan("--fabric", fabric, "--nodes", ",".join(hosts), "--shape", shape))
        assert order[0] == hosts[0] and sorted(order) == sorted(hosts)
        baseline = yardstick.score(yardstick.leaf_order(hosts), ring)
        assert yardstick.score(order, ring) <= baseline
        ours += yardstick.score(order, ring)
        sorted_by_leaf += baseline
    assert ours <= 0.9 * sorted_by_leaf
