import json
import re

import pytest
from jobs import MATRIX, SCENARIOS, TRANSPORT, run_local

PATHS = pytest.mark.parametrize("layout", ["aaaa", "abab"], ids=["shm", "tcp"])


@pytest.mark.parametrize(
    "layout",
    ["a", "aa", "aaa", "a" * 5, "a" * 8, "a" * 16]
    + ["ab", "aabb", "abc", "aaabcc", "abcabca", "abcdefgh", "aabbccddeeffgghh"],
)
def test_every_operation_type_and_size(layout):
    result = run_local(layout, MATRIX, "-g", "-n", 240, "-s", len(layout), "-b", 1 << 19)
    assert result.stdout.count("done") == len(layout)


@pytest.mark.parametrize("layout", ["aa", "aaa", "aab"])
@pytest.mark.heavy
def test_long_messages(layout):
    assert run_local(layout, MATRIX, "-n", 60, "-b", 24 << 20).stdout.count("done") == len(layout)


def algorithms():
    refusal = run_local("a", MATRIX, env={"COLL_TOPO_ALGORITHM": "?"}, check=False).stdout
    names = re.findall(r"[a-z][-\w]+", refusal.split("one of")[1])
    assert "ring" in names, refusal
    return names


@pytest.mark.parametrize("algorithm", algorithms())
@pytest.mark.parametrize("layout", ["aaa", "aabbbcd"])
@pytest.mark.heavy
def test_every_algorithm(layout, algorithm):
    result = run_local(layout, MATRIX, "-n", 120, env={"COLL_TOPO_ALGORITHM": algorithm})
    assert result.stdout.count("done") == len(layout)


@PATHS
@pytest.mark.parametrize("scenario", ["arguments", "threads", "half-average", "leave-early"])
def test_scenario_ends_well(layout, scenario):
    assert run_local(layout, SCENARIOS, scenario).stdout == ""


@PATHS
def test_operations_go_on_in_the_background(layout, tmp_path):
    run_local(layout, SCENARIOS, "background", tmp_path / "done")
    assert (tmp_path / "done").exists()


@pytest.mark.parametrize("layout", ["aa", "a" * 7, "aabbbcd"])
@pytest.mark.parametrize("bucket", [100, 60000])
def test_all_ranks_get_identical_bits(layout, bucket):
    lines = run_local(layout, SCENARIOS, "rounding", bucket).stdout.splitlines()
    assert lines == [lines[0]] * len(layout)


def test_reproducible_mode_gives_the_pairwise_tree_under_any_placement():
    outputs = {
        run_local(layout, SCENARIOS, "rounding", bucket, env={"COLL_TOPO_REPRODUCIBLE": "1"}).stdout
        for layout in ["a" * 7, "aaaabbb", "abcabca", "abbbccd"]
        for bucket in [100, 60000]
    }
    assert len(outputs) == 1
    assert outputs.pop().split()[1] == "0"
    assert run_local("abbbccd", SCENARIOS, "rounding", 60000).stdout.split()[1] != "0"


def test_the_choice_can_be_seen():
    env = {"COLL_TOPO_VERBOSE": "1", "COLL_TOPO_ALGORITHM": "ring"}
    errors = run_local("aabb", SCENARIOS, "rounding", 60000, env=env).stderr
    assert f"4 ranks on 2 hosts, over {TRANSPORT} on 1 rails" in errors
    assert "allreduce of 240000 bytes uses ring" in errors


@pytest.mark.parametrize("algorithm", ["direct", "rail-direct"])
def test_an_uneven_alltoall_is_right_whether_relayed_or_not(algorithm):
    command = ["coll-topo", "bench", "alltoallv", "-e", "24M", "-f", 64, "-n", 1, "-w", 0, "--json"]
    output = run_local("abacaab", *command, env={"COLL_TOPO_ALGORITHM": algorithm}).stdout
    rows = json.loads(output)["results"]
    assert {(row["algorithm"], row["wrong"]) for row in rows} == {(algorithm, 0)}
