"""What a task finds when it starts: its rank, its environment and the injected adapter."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from steps import ADAPTER, assert_leaf_order, by_rank, environments
from support.cluster import Cluster

HERE = Path(__file__).parent


@pytest.mark.parametrize("tasks", [4, 6, 8])
@pytest.mark.parametrize(("library", "pmi"), [("openmpi", "pmix"), ("mpich", "pmi2")])
def test_mpi_agrees_on_ranks_and_on_who_shares_a_host(cluster, library, pmi, tasks):
    subprocess.run([f"mpicc.{library}", "-o", "where", HERE / "where.c"], check=True)
    srun = f"srun -w n[1-4] -n{tasks} --mpi={pmi}"
    if pmi not in cluster.run("srun --mpi=list 2>&1").stdout:
        pytest.skip(f"this build of Slurm has no {pmi}")
    rows = [rest.split() for rest in by_rank(cluster.run(f"{srun} --coll-topo ./where").stdout)]
    tasks_on = Counter(row[0] for row in rows)
    # Debian's MPICH 5 finds no neighbours through PMI2, under plain srun too.
    if {rest.split()[2] for rest in by_rank(cluster.run(f"{srun} ./where").stdout)} == {"1"}:
        tasks_on = dict.fromkeys(tasks_on, 1)
    total = tasks * (tasks - 1) // 2
    assert rows == [
        [row[0], str(i), str(tasks_on[row[0]]), str(total)] for i, row in enumerate(rows)
    ]
    assert_leaf_order("\n".join(f"{rank} {row[0]}" for rank, row in enumerate(rows)))


def test_the_variables_of_torch(cluster):
    tasks = environments(cluster, "srun -N6 --ntasks-per-node=2 --coll-topo")
    for rank, task in enumerate(tasks):
        names = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "NODE_RANK", "MASTER_ADDR")
        expected = [rank, rank % 2, 12, 2, rank // 2, "n1"]
        assert task["SLURM_NODEID"] == task["NODE_RANK"]
        assert [task[name] for name in names] == list(map(str, expected))
    assert len({task["MASTER_PORT"] for task in tasks}) == 1


def test_each_task_is_told_its_location(cluster):
    tasks = environments(cluster, "srun -N6 --coll-topo")
    locations = [json.loads(task["COLL_TOPO_PLAN"]) for task in tasks]
    assert [location["host"] for location in locations] == [
        task["SLURMD_NODENAME"] for task in tasks
    ]
    assert [location["leaf"] for location in locations] == [0, 0, 0, 1, 1, 1]
    assert not [name for name in tasks[0] if "SLURM_COLL_TOPO_PLAN" in name]


def test_the_adapter_goes_ahead_of_the_users_preload(cluster):
    env = {"LD_PRELOAD": "libm.so.6"}
    task = environments(cluster, "srun --coll-topo", env=env)[0]
    assert task["LD_PRELOAD"] == f"{ADAPTER}:libm.so.6"
    task = environments(cluster, "srun --coll-topo=inject=none", env=env)[0]
    assert task["LD_PRELOAD"] == "libm.so.6"


def test_a_program_with_address_sanitizer_still_starts(cluster):
    Path("main.c").write_text("int main(void) { return 0; }\n")
    subprocess.run(["gcc", "-fsanitize=address", "main.c"], check=True)
    cluster.run("srun --coll-topo ./a.out", env={"ASAN_OPTIONS": "detect_leaks=0"})
    cluster.run("srun --coll-topo env ASAN_OPTIONS=detect_leaks=0 ./a.out")
    with open("main.c", "a") as source:
        source.write('const char *__asan_default_options(void) { return "detect_leaks=0"; }')
    subprocess.run(["gcc", "-fsanitize=address", "main.c"], check=True)
    cluster.run("srun --coll-topo ./a.out")


def test_the_secret_is_new_for_each_step_and_shows_nowhere(cluster):
    look = (
        "echo $COLL_TOPO_SECRET; cat /proc/[0-9]*/cmdline /run/cluster/logs/*; scontrol show step"
    )
    result = cluster.run(["srun", "-vvv", "--coll-topo=explain", "sh", "-c", look])
    secret, rest = result.stdout.split("\n", 1)
    assert len(secret) >= 32 and secret not in rest + result.stderr
    assert environments(cluster, "srun --coll-topo")[0]["COLL_TOPO_SECRET"] != secret


def test_a_plain_c_program_finds_its_group(cluster):
    output = cluster.run("srun -N4 -n6 --coll-topo coll-topo bench -b 64K -e 64K").stdout
    assert "ranks 6, hosts 4, rails 2" in output and "0 OK" in output


def test_explain_goes_to_stderr(cluster):
    result = cluster.run("srun -N6 --coll-topo=explain echo mine")
    assert result.stdout == "mine\n" * 6 and "leaf" in result.stderr


def test_the_master_address_is_the_one_that_slurm_dials():
    # The example cluster resolves n1 and n2, but these hosts call themselves something else.
    with Cluster("--hosts", 2, "--rate", "none") as cluster:
        for host in "n1", "n2":
            cluster.control("on", host, "hostname", f"private-{host}")
        assert environments(cluster, "srun -N2 --coll-topo")[1]["MASTER_ADDR"] == "n1"
        address = cluster.run("getent hosts n1").stdout.split()[0]
        cluster.wait_until_idle()
        cluster.run(f"scontrol update NodeName=n1 NodeAddr={address}")
        assert environments(cluster, "srun -N2 --coll-topo")[1]["MASTER_ADDR"] == address


def test_the_rendezvous_port_is_inside_sruns_range():
    with Cluster("--hosts", 2, "--rate", "none", "--conf", "SrunPortRange=61000-61015") as cluster:
        endpoints = environments(cluster, "srun -N2 --coll-topo")[0]["COLL_TOPO_RENDEZVOUS"]
        assert all(61000 <= int(each.split(":")[1]) <= 61015 for each in endpoints.split(","))
        assert "0 OK" in cluster.run("srun -N2 --coll-topo coll-topo bench -b 1K -e 1K").stdout


def test_a_range_with_no_port_to_spare_still_launches():
    with Cluster("--hosts", 2, "--rate", "none", "--conf", "SrunPortRange=61000-61005") as cluster:
        assert cluster.run("srun -N2 echo ran").stdout == "ran\n" * 2
        result = cluster.run("srun -N2 --coll-topo echo ran")
    assert result.stdout == "ran\n" * 2 and "no port to spare" in result.stderr
