"""Faults while ranks join, split and shrink, and rails that go and come back."""

import os
import re
import time

import pytest
from jobs import MATRIX, SURVIVOR, FabricJob, await_traffic, run_local
from support.cluster import Cluster
from survival import check_survival, events

PATHS = pytest.mark.parametrize("layout", ["aaaaaa", "aabbcd"], ids=["shm", "tcp"])
RAILS = ["rail0", "rail1"]


@pytest.fixture
def cluster():
    with Cluster("--hosts", 4, "--rate", "100mbit") as made:
        yield made


def survive(layout, *kills):
    result = run_local(layout, SURVIVOR, len(layout) - len(kills), *kills, check=False, timeout=20)
    output = result.stdout + result.stderr
    check_survival(output, len(layout), {int(kill.split(":")[0]) for kill in kills})
    return output


@PATHS
@pytest.mark.parametrize("second", [0, 4])
@pytest.mark.parametrize("microseconds", [100, 400, 1500, 4000, 10000])
@pytest.mark.heavy
def test_a_second_rank_dies_in_the_shrink(layout, second, microseconds):
    output = survive(layout, "1:sum:1000", f"{second}:shrink:{microseconds}")
    # By the shrink, or by the next call if it died too late for that.
    assert re.search(rf"rank {second}( \(.\)|\)) is gone", output), output


@PATHS
@pytest.mark.parametrize("microseconds", [1, 30, 100, 300, 1000])
def test_a_rank_dies_in_a_split(layout, microseconds):
    output = survive(layout, f"2:split:{microseconds}")
    assert [culprit for _, _, culprit, *_ in events(output, "failed")] == ["2"] * 5, output
    assert [size for _, size in events(output, "shrunk")] == ["5"] * 5


def test_a_rank_dies_in_the_join_under_srun(cluster):
    for microseconds in 1, 2000, 10000:
        command = f"srun -N4 -n6 --kill-on-bad-exit=0 --coll-topo {SURVIVOR} 5"
        result = cluster.run(f"{command} 2:join+1:{microseconds}", check=False)
        check_survival(result.stdout + result.stderr, 6, {2})
        assert len(re.findall(r"^failed .*rank 2 (\(n.\) )?is gone", result.stdout, re.M)) == 5
        assert "RDMA" not in result.stderr


def test_a_rank_dies_before_the_join_under_srun(cluster):
    task = f"((COLL_TOPO_RANK != 2)) || kill -KILL $$; exec {SURVIVOR} 5"
    srun = ["srun", "-N4", "-n6", "--kill-on-bad-exit=0", "--coll-topo"]
    result = cluster.run([*srun, "bash", "-c", task], check=False, timeout=30)
    check_survival(result.stdout + result.stderr, 6, {2})
    assert len(re.findall(r"^failed .*rank 2 is gone", result.stdout, re.M)) == 5
    assert re.findall(r"warning: rank (\d+) .* going on without it", result.stderr) == ["2"]


def test_a_rank_that_never_joins_is_left_out_and_told_so(tmp_path):
    before = "((COLL_TOPO_RANK != 1)) || while ! [ -e $MARK ]; do sleep 0.05; done"
    before += '; ((COLL_TOPO_RANK != 0)) || set -- sh -c \'"$@"; touch $MARK\' - "$@"'
    env = {"COLL_TOPO_TIMEOUT": "2", "MARK": str(tmp_path / "mark")}
    output = run_local("aaa", SURVIVOR, 2, before=before, env=env, check=False).stdout
    check_survival(output, 3, {1})
    assert "the others go on without rank 1" in output
    # The limit is waited out in the join, and not again in the shrink.
    assert events(output, "shrunk")[0][0] - events(output, "failed")[0][0] < 2, output


# The hosts' numbers, the links to cut, the ranks that must go, and the settings.
LOSSES = {
    "host": ("11223344", ["n3 rail0", "n3 rail1"], {4, 5}, {}),
    "no-rail-in-common": ("1223344", ["n1 rail0", "n2 rail1"], {0}, {}),
}
if "CT_SOAK_FAULTS" in os.environ:
    LOSSES |= {
        "first-host": (
            "1111222233334444",
            ["n1 rail0", "n1 rail1"],
            {0, 1, 2, 3},
            {"COLL_TOPO_TIMEOUT": 4},
        ),
        "leaf": ("122344", ["leaf1 rail0", "leaf1 rail1"], {0, 3}, {}),
    }


@pytest.mark.parametrize("hosts, cuts, lost, env", LOSSES.values(), ids=LOSSES)
@pytest.mark.heavy
def test_one_shrink_evicts_the_fewest_ranks_that_have_lost_rails(cluster, hosts, cuts, lost, env):
    size = len(hosts)
    with FabricJob(cluster, [f"n{h}" for h in hosts], SURVIVOR, size - len(lost), env=env) as job:
        job.await_ready()
        for cut in cuts:
            cluster.control("cut", *cut.split())
        when = time.monotonic()
        output = "".join(out + errors for out, errors in job.finish().values())
    check_survival(output, size, lost)
    assert [int(left) for _, left in events(output, "shrunk")] == [size - len(lost)] * (
        size - len(lost)
    )
    assert len(re.findall("^evicted .* has no working rail", output, re.M)) == len(lost), output
    print(f"out after {max(at for at, _ in events(output, 'shrunk')) - when:.1f} s")


@pytest.mark.heavy
def test_a_last_rail_is_not_waited_for_while_its_host_answers(cluster):
    env = {"COLL_TOPO_NICS": "rail0"}
    with FabricJob(cluster, ["n1", "n2", "n3"], SURVIVOR, 2, env=env) as job:
        job.await_ready()
        cluster.control("cut", "n2", "rail0")
        check_survival("".join(out for out, _ in job.finish(timeout=30).values()), 3, {1})


@pytest.mark.heavy
def test_a_rail_that_comes_back_is_used_again(cluster):
    with FabricJob(cluster, ["n1", "n2"], MATRIX, "-n", 10**9, "-b", 1 << 20) as job:
        job.await_ready()
        # The second loss leaves only the rail that came back.
        for how, rail in zip(["cut", "down"], RAILS, strict=True):
            cluster.control(how, "n2", rail)
            job.await_line(f"lost {rail}")
            cluster.control("mend", "n2", rail)
            job.await_line(f"has {rail} to rank")
        await_traffic(cluster, job, RAILS)
