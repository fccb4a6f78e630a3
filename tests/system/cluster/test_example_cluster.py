"""Other suites trust examples/cluster for their figures, and users trust it to clean up."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.cluster import SCRIPT, Cluster


def reaches(cluster, address):
    connect = f"timeout 1 bash -c ': </dev/tcp/{address}/6818'"
    return cluster.run(connect, host="n1", check=False).returncode == 0


def test_links_are_shaped_counted_cut_and_mended():
    with Cluster("--hosts", 2) as cluster:
        cluster.control("rate", "n1", "rail1", "10mbit")
        shaping = cluster.run("tc qdisc", host="n1").stdout
        assert "rate 100Mbit" in shaping and "rate 10Mbit" in shaping

        assert reaches(cluster, "10.100.0.2")
        sent = cluster.bytes_sent()
        assert sent["n1", "rail0"] > 0 and sent["n1", "rail1"] == 0

        cluster.control("cut", "leaf0", "rail0")
        assert not reaches(cluster, "10.100.0.2") and reaches(cluster, "10.101.0.2")
        cluster.control("mend", "leaf0", "rail0")
        assert any(reaches(cluster, "10.100.0.2") for _ in range(5))


def processes_in(namespace):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "ns" / "pid") == namespace and (process / "exe").exists():
                found.append(process.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_nothing_outlives_it(send, number):
    job = "readlink /proc/self/ns/pid; exec sleep 100"
    with subprocess.Popen(
        ["env", "--default-signal", SCRIPT, "--hosts=2", "sh", "-c", job],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as cluster:
        namespace = cluster.stdout.readline().strip()
        assert len(processes_in(namespace)) >= 5
        send(cluster.pid, number)
    deadline = time.monotonic() + 20
    while processes_in(namespace) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not processes_in(namespace)


def test_it_exits_as_its_command_does():
    assert subprocess.run([SCRIPT, "--hosts", "1", "srun", "sh", "-c", "exit 9"]).returncode == 9


@pytest.mark.parametrize("options", ["--hosts 0", "--rate fast", "--frobnicate", "--gpus"])
def test_usage_errors(options):
    result = subprocess.run([SCRIPT, *options.split()], capture_output=True, text=True)
    assert result.returncode == 2 and result.stderr.startswith("cluster: ")


def test_the_demo_has_a_pmix_fence_that_waits_for_all_hosts(tmp_path):
    """Open MPI counts on that in MPI_Init, where it is harder to hold a rank back."""
    (tmp_path / "late.c").write_text("""
        #include <mpi.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            MPI_Init(NULL, NULL);
            if (atoi(getenv("SLURM_PROCID")) == 0 && system("sleep 1; touch arrived"))
                return 2;
            MPI_Finalize();
            return access("arrived", F_OK) != 0;
        }""")
    subprocess.run(["mpicc.openmpi", "late.c"], cwd=tmp_path, check=True)
    with Cluster("--hosts", 2) as cluster:
        cluster.run("srun -N2 --mpi=pmix ./a.out", cwd=tmp_path)


def run_demo(runs, **env):
    demo = SCRIPT.with_name("demo")
    result = subprocess.run([demo], env=os.environ | env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("all sums right") == runs
    return result


@pytest.mark.heavy
def test_the_demo_shows_both_orders_the_fault_and_the_bounds():
    output = run_demo(5).stdout
    assert "n1 n3 n5 n7 n2 n4 n6 n8" in output and "293.6 ms" in output
    assert "n1 n3 n5 n7\n" in output and "503.3 ms" in output
    assert "NIC rail1 of n6 (rail 1) is slow" in output
    picture = Path(os.environ["CT_BUILD"], "report.svg").read_text()
    assert "NIC rail1 of n6 (rail 1) is slow" in picture


def test_the_demo_stays_on_one_host_where_namespaces_are_forbidden(tmp_path):
    (tmp_path / "unshare").symlink_to("/bin/false")
    result = run_demo(2, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "forbids" in result.stderr and "shared memory" in result.stdout
