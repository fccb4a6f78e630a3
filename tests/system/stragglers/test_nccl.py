"""The profiler plugin, driven by tests/support/nccl, and by NCCL where there is a GPU."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from commands import diagnosis_of, launch, run
from trials import HERE, PREFIX, SRUN, culprit_of

PLUGIN = PREFIX / "lib/libnccl-profiler-colltopo.so"
COLLECTIVES, MESSAGES, KERNELS = 2, 4, 64


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.json"


@pytest.fixture
def env(path):
    return {"NCCL_PROFILER_PLUGIN": PLUGIN, "COLL_TOPO_REPORT": path}


def accused(path):
    return list(map(culprit_of, diagnosis_of(path)["stragglers"]))


@pytest.mark.parametrize("shape", ["", ",tp=2,pp=2"])
@pytest.mark.heavy
def test_stages_differ_by_design(cluster, programs, path, shape):
    words = [
        programs.player,
        "-n",
        8,
        "-c",
        80,
        "-b",
        65536,
        "-t",
        2,
        "-p",
        2,
        "-l",
        3,
        path.parent,
    ]
    cluster.run([*SRUN, f"--coll-topo=report={path}{shape}", *words])
    report = diagnosis_of(path)
    assert accused(path) == [("late", 3)] and report["in_planned_order"]
    assert report["ranks"][3]["sent"] == [[11, 8 * 65536]] and report["ranks"][11]["sent"] == []
    groups = {tuple(group["ranks"]): group["bytes"] for group in report["groups"]}
    assert len(groups) == 1 + 8 + 4 + 8
    assert groups[1, 3, 5, 7] == {"allreduce": 8 * 65536}
    assert groups[3, 11] == {"sendrecv": 8 * 65536}


def test_processes_that_a_task_spawns_have_their_own_ranks(cluster, programs, path):
    """They are numbered as torchrun might: not in the plan's order of the hosts."""
    spawn = """for LOCAL_RANK in 0 1; do
        export LOCAL_RANK LOCAL_WORLD_SIZE=2 WORLD_SIZE=8
        export RANK=$((6 - 2 * SLURM_PROCID + LOCAL_RANK))
        "$@" & done; wait"""
    words = [programs.player, "-n", 8, "-c", 80, "-l", 5, path.parent]
    cluster.run(["srun", "-N4", f"--coll-topo=report={path}", "sh", "-c", spawn, "sh", *words])
    report = diagnosis_of(path)
    assert accused(path) == [("late", 5)] and len(report["ranks"]) == 8
    assert report["in_planned_order"] is False and "planned order" in report["notes"][-1]
    (row,) = [row for row in report["operations"] if row["bytes"] > 4]
    assert row["bound_seconds"] == pytest.approx(1.5 * 2**20 / 25e6)  # two rails of 100 Mbit/s
    assert row["share_of_bound"] == pytest.approx(row["bound_seconds"] / row["p50_seconds"])


def test_ranks_share_the_file_without_a_collector(programs, path, env):
    launch(3, programs.player, "-n", 8, "-c", 80, "-b", 4096, "-l", 1, path.parent, env=env)
    assert accused(path) == [("late", 1)] and diagnosis_of(path)["state"] == "finished"


@pytest.mark.heavy
def test_nccl_itself(path, env):
    job = [sys.executable, HERE / "nccl_job.py"]
    if run(*job, status=None).returncode:
        pytest.skip("no real GPU with a libnccl.so.2")
    launch(3, *job, path.parent, 1, env=env | {"NCCL_NET": "Socket", "NCCL_SOCKET_IFNAME": "lo"})
    report = diagnosis_of(path)
    assert accused(path) == [("late", 1)] and report["state"] == "finished"
    assert [(row["bytes"], row["calls"]) for row in report["operations"]] == [(4 << 20, 12)]
    assert "used sockets" in report["notes"][0]


def test_one_process_may_be_several_ranks(programs, path, env):
    run(programs.solo, "gpus", env=env)
    (late,) = diagnosis_of(path)["stragglers"]
    assert (late["rank"], late["cost_seconds"]) == (2, pytest.approx(19 * 0.03))


STALLS = {"-A": "absent", "-S": "stuck", "-M": "mismatch", "-O": "mismatch", "-Z": "silent"}


def status_of(cluster, job):
    result = cluster.run(["coll-topo", "status", "--json", job], check=False)
    return json.loads(result.stdout or "{}")


@pytest.mark.heavy
def test_each_kind_of_stall_is_told(cluster, programs, tmp_path):
    """They run side by side, as steps of one batch job, since each takes seconds."""
    script = ["#!/bin/sh"]
    for option in STALLS:
        (folder := tmp_path / option[1]).mkdir()
        play = f"{programs.player} -n 4 -c 1 -b 2097152 {option} 2 {folder}"
        script += [f"srun --overlap --coll-topo=report={folder}/report.json {play} &"]
    batch = ["sbatch", "--parsable", "-N4", "-o", tmp_path / "output"]
    notice = {"COLL_TOPO_STALL_NOTICE": 7}
    job = cluster.run(batch, input="\n".join([*script, "wait"]), env=notice).stdout.strip()
    try:
        deadline, lines = time.monotonic() + 60, []
        while len(lines) < len(STALLS) and time.monotonic() < deadline:
            time.sleep(0.5)
            with contextlib.suppress(FileNotFoundError):
                lines = (tmp_path / "output").read_text().splitlines()
        assert len(lines) == len(STALLS)
        assert [line for line in lines if not re.search(r"stalled for \d+ s: rank 2 ", line)] == []
        words = " ".join(cluster.run(["coll-topo", "status", job]).stdout.split())
        assert words.count("It has stalled") == len(STALLS) and "Pace:" not in words
        assert "never arrived at collective #3 (AllReduce of 524288 x Float32)" in words
        for option, kind in STALLS.items():
            report = diagnosis_of(tmp_path / option[1] / "report.json")
            for stall in report["stall"], status_of(cluster, report["job"])["stall"]:
                assert (stall["kind"], stall["ranks"]) == (kind, [2])
    finally:
        cluster.run(["scancel", "--signal=KILL", "--full", job], check=False)
        cluster.run(["scancel", job], check=False)
        cluster.wait_until_idle()


@pytest.mark.heavy
def test_a_stall_is_announced_once_without_a_collector(programs, path, env):
    """Rank 0 waits for rank 1, which waits for rank 3 in another communicator."""
    env = os.environ | {name: str(value) for name, value in env.items()}
    words = ["coll-topo", "run", "-n", "4", "--", programs.player, "-n", "4", "-t", "2", "-A", "3"]
    with subprocess.Popen(
        ["timeout", "30", *words, path.parent],
        env=env | {"COLL_TOPO_STALL_NOTICE": "7"},
        stderr=subprocess.PIPE,
        text=True,
    ) as ranks:
        line = ranks.stderr.readline()
        time.sleep(0.5)
        stall = diagnosis_of(path)["stall"]
        ranks.send_signal(signal.SIGTERM)
        assert "stalled" not in ranks.stderr.read()
    assert "rank 3 (" in line and (stall["kind"], stall["ranks"]) == ("absent", [3])


def test_steps_are_sampled_and_the_heap_stays_put(programs, path, env):
    _, sampled, growth = map(float, run(programs.solo, "cost", 2, 300000, env=env).stdout.split())
    assert 0 < sampled < 0.03 and growth < 65536
    assert diagnosis_of(path)["operations"][0]["calls"] == 300001


def test_many_communicators_leave_a_bounded_record(programs, path, env):
    run(programs.solo, "churn", 2000, env=env)
    report = diagnosis_of(path)
    assert report["operations"][0]["calls"] == 2000 and len(report["groups"]) < 200


def test_events_in_disorder_leave_a_readable_report(programs, path, env):
    run(programs.solo, "disorder", env=env)
    assert diagnosis_of(path)["stragglers"] == []


def test_a_rank_that_is_aborted_shows_where_it_waited(programs, path, env):
    run(programs.solo, "abort", env=env)
    (rank,) = diagnosis_of(path)["ranks"]
    assert [group["group"][-1] for group in rank["memberships"] if "inside" in group] == ["2"]


def test_without_a_report_it_asks_for_nothing(programs):
    assert (
        run(programs.solo, "name", env={"NCCL_PROFILER_PLUGIN": PLUGIN}).stdout == "coll-topo 0\n"
    )


def test_a_small_dev_shm_goes_without_kernel_events(programs, path, env):
    script = 'mount -t tmpfs -o size=64m tmpfs /dev/shm && exec "$0" name'
    mask = int(run("unshare", "-Urm", "sh", "-c", script, programs.solo, env=env).stdout.split()[1])
    assert mask & (COLLECTIVES | MESSAGES | KERNELS) == COLLECTIVES | MESSAGES
    assert any("not timed" in note for note in diagnosis_of(path)["notes"])


def as_release(programs, release):
    source = programs.folder / "version.c"
    source.write_text(f"int ncclGetVersion(int *v) {{ *v = {release}; return 0; }}")
    return {"LD_PRELOAD": programs.build(f"nccl-{release}.so", "-shared", "-fPIC", source)}


def test_the_release_that_crashes_is_left_alone(programs, env):
    assert (
        run(programs.solo, "name", env=env | as_release(programs, 23003)).stdout == "coll-topo 0\n"
    )


@pytest.mark.parametrize(
    "device, setting, is_timed",
    [
        ("infiniband/uverbs0", {}, True),
        ("nvidia0", {}, False),
        ("infiniband/uverbs0", {"NCCL_NET": "Socket"}, False),
        ("infiniband/uverbs0", {"NCCL_IB_DISABLE": 1}, False),
    ],
)
def test_sends_to_sockets_are_not_timed(programs, path, env, device, setting, is_timed):
    script = 'mount -t tmpfs tmpfs /dev && mkdir /dev/infiniband && exec "$0" cost 2 9 9>"/dev/$1"'
    env |= setting | as_release(programs, 22809)
    run("unshare", "-Urm", "sh", "-c", script, programs.solo, device, env=env)
    report = diagnosis_of(path)
    assert ("links" in report["ranks"][0]["memberships"][0]) == is_timed
    assert any("used sockets" in note for note in report["notes"]) != is_timed


@pytest.mark.parametrize("name", ["libnccl-profiler.so", "libnccl-net.so"])
def test_it_gives_way_to_a_profiler_that_nccl_would_have_found(programs, tmp_path, env, name):
    source = 'static int init(void) { return 0; } void *ncclProfiler_v4[6] = {"theirs", init};'
    (tmp_path / "theirs.c").write_text(source)
    run("cc", "-shared", "-fPIC", tmp_path / "theirs.c", "-o", tmp_path / name)
    found = {"LD_PRELOAD": tmp_path / name} if "net" in name else {"LD_LIBRARY_PATH": tmp_path}
    assert run(programs.solo, "name", env=env | found).stdout == "theirs 0\n"


def test_only_a_report_names_it_and_never_over_another(cluster, path):
    def named(spec, **env):
        words = ["srun", f"--coll-topo={spec}", "printenv", "NCCL_PROFILER_PLUGIN"]
        return cluster.run(words, env=env, check=False).stdout.strip()

    (configuration := path.parent / "nccl.conf").write_text("NCCL_PROFILER_PLUGIN=inspector\n")
    assert named(f"report={path}") == str(PLUGIN)
    assert named(f"report={path}", NCCL_PROFILER_PLUGIN="none") == "none"
    assert named(f"report={path}", NCCL_CONF_FILE=configuration) == named("order=auto") == ""
