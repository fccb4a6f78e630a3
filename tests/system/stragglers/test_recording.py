"""Jobs on this machine write their report, however they end."""

import json
import os
import subprocess
import time

import pytest
from commands import diagnosis_of, launch, run

SHORT = ["-n", 12, "-c", 40]
LATE = ["-n", 12, "-c", 100, "-l"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.json"


def record(path, ranks, *words, env=None, status=0):
    launch(ranks, *words, env={"COLL_TOPO_REPORT": path} | (env or {}), status=status)
    assert os.listdir(path.parent) == [path.name]
    return diagnosis_of(path)


def ranks_in(report):
    return [entry["rank"] for entry in report["ranks"]]


def accused(report):
    return [(entry["kind"], entry["rank"]) for entry in report["stragglers"]]


def test_a_healthy_job(job, path):
    report = record(path, 4, job, *SHORT)
    assert (report["state"], report["stragglers"]) == ("finished", [])
    assert ranks_in(report) == [0, 1, 2, 3]
    (row,) = report["operations"]
    assert (row["operation"], row["bytes"], row["calls"]) == ("allreduce", 65536, 12)
    assert 0 < row["p50_seconds"] <= row["p99_seconds"] <= row["max_seconds"] < 1
    assert row["bus_bytes_per_second"] == pytest.approx(1.5 * 65536 * 12 / row["seconds"])


def test_clocks_need_not_agree(job, path):
    shifted = 'exec unshare -Ur --time --monotonic $((COLL_TOPO_RANK * 1000)) "$@"'
    report = record(path, 3, "sh", "-c", shifted, "sh", job, *LATE, 1)
    assert accused(report) == [("late", 1)]
    assert report["stragglers"][0]["cost_seconds"] == pytest.approx(11 * 0.02, rel=0.4)


@pytest.mark.parametrize("grid", ["-g", "-G"])
def test_several_groups_make_one_report_that_blames_only_the_cause(job, path, grid):
    report = record(path, 6, job, grid, *LATE, 3)
    assert ranks_in(report) == list(range(6))
    assert accused(report) == [("late", 3)]
    sums = [row for row in report["operations"] if row["operation"] == "allreduce"]
    assert [(row["ranks"], row["calls"]) for row in sums] == [(2, 12), (3, 12)]


@pytest.mark.parametrize("victim", [0, 2])
def test_survivors_report_a_death_before_they_hear_of_it(job, path, victim):
    report = record(path, 4, job, *SHORT, "-x", "-k", victim, status=None)
    assert report["state"] == "failed" and f"rank {victim} " in report["failure"]
    assert ranks_in(report) == [rank for rank in range(4) if rank != victim]
    assert report["operations"][0]["calls"] == 6


def test_ranks_that_outlive_rank_0_are_added(job, path):
    assert ranks_in(record(path, 4, job, "-n", 2, "-c", 1, "-f", 0)) == [0, 1, 2, 3]


def test_records_pass_through_a_tree(job, path):
    assert ranks_in(record(path, 70, job, "-n", 2, "-c", 1, "-b", 8)) == list(range(70))


def test_an_earlier_jobs_report_is_replaced(job, path):
    record(path, 4, job, "-n", 2, "-c", 1)
    assert ranks_in(record(path, 2, job, "-n", 2, "-c", 1)) == [0, 1]


def test_a_running_job_reports_periodically(job, path):
    env = os.environ | {"COLL_TOPO_REPORT": str(path), "COLL_TOPO_REPORT_INTERVAL": "1"}
    seen = []
    with subprocess.Popen(["coll-topo", "run", "-n", "3", "--", job, "-n", "25"], env=env) as ranks:
        while ranks.poll() is None:
            if path.exists():
                report = json.loads(path.read_text())
                seen.append((report["state"], ranks_in(report)))
            time.sleep(0.05)
    assert ("running", [0, 1, 2]) in seen


# CUDA's second GPU is NVML's first.
DRIVER = """#include <stdio.h>
int cuDeviceGetPCIBusId(char *text, int size, int gpu)
{ return snprintf(text, size, "0000:%d:00.0", 11 - gpu) < 0; }"""


@pytest.mark.parametrize("visible", ["GPU-b,GPU-a", "0,1"])
def test_a_late_ranks_gpu_is_named_with_its_throttling(programs, job, path, visible):
    (source := programs.folder / "driver.c").write_text(DRIVER)
    env = {
        "LD_LIBRARY_PATH": os.path.join(os.environ["CT_BUILD"], "tests/support/nvml/.libs"),
        "LD_PRELOAD": programs.build("cuda.so", "-shared", "-fPIC", "-Wl,-hlibcuda.so.1", source),
        "NVML_STANDIN": "uuid=GPU-a throttle=0x40;uuid=GPU-b",
        "CUDA_VISIBLE_DEVICES": visible,
    }
    (late,) = record(path, 2, job, *LATE, 1, env=env)["stragglers"]
    assert late["gpu"] == visible.split(",")[1] and "thermal" in late["throttling"]
    assert late["throttling"] in late["text"]


@pytest.mark.parametrize("has_reader", [False, True])
def test_a_path_that_blocks_does_not_hold_the_job(job, tmp_path, has_reader):
    os.mkfifo(fifo := tmp_path / "fifo")
    if has_reader:
        reader = os.open(fifo, os.O_RDWR | os.O_NONBLOCK)
        os.write(reader, bytes(1 << 20))
    (warning,) = launch(
        2, job, "-n", 2, "-c", 1, env={"COLL_TOPO_REPORT": fifo}
    ).stderr.splitlines()
    assert ("has blocked" if has_reader else "nobody reads") in warning


def test_groups_are_listed_with_their_members(job, path):
    groups = record(path, 4, job, "-g", "-n", 3, "-c", 1)["groups"]
    pairs = {tuple(group["ranks"]): group["bytes"] for group in groups if group["size"] == 2}
    assert pairs == dict.fromkeys([(0, 1), (2, 3), (0, 2), (1, 3)], {"allreduce": 3 * 65536})


def test_the_runtimes_messages_are_counted(path):
    words = ["coll-topo", "bench", "sendrecv", "-b", "1K", "-e", "1K", "-n", 2, "-w", 1]
    for rank in record(path, 3, *words)["ranks"]:
        ((peer, sent),) = rank["sent"]
        assert peer == (rank["rank"] + 1) % 3 and sent > 0 and sent % 1024 == 0


def test_a_short_job_says_that_it_cannot_tell(job, path):
    assert "Too little evidence" in record(path, 2, job, "-n", 1, "-c", 0)["notes"][0]
    assert "No stragglers" not in run("coll-topo", "report", path).stdout


def test_a_report_that_cannot_be_written_costs_one_warning(job, tmp_path):
    env = {"COLL_TOPO_REPORT": tmp_path / "missing" / "report.json"}
    (warning,) = launch(3, job, "-n", 2, "-c", 1, env=env).stderr.splitlines()
    assert "missing/report.json: No such file" in warning
