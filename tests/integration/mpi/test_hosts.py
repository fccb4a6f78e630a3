"""Between hosts: the choice of transport, the library's progress, and mpirun."""

import json
import shlex

import pytest
from support.cluster import Cluster
from support.mpis import ADAPTER, INTEL, MPICH4, OPENMPI4, OPENMPI5, SETTINGS, outcomes

SRUN = ["srun", "--coll-topo", "--mpi=pmix", "-N2"]
VERBOSE = {"COLL_TOPO_MPI": "stats", "COLL_TOPO_VERBOSE": 1}
EAGER = VERBOSE | {"COLL_TOPO_MPI": "stats,eager"}


@pytest.fixture(scope="module")
def cluster():
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        yield cluster


def scenario(name, mpi=OPENMPI4):
    return [mpi.build("scenarios.c", "-pthread"), name]


def with_fabric(files):
    """Runs the rest where the kernel seems to have these, each saying that it is active."""
    script = "mount -t tmpfs none /sys/class && cd /sys/class"
    for file in files:
        script += f" && mkdir -p $(dirname {file}) && echo 4: ACTIVE >{file}"
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script + ' && exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("files", "transport"),
    [
        ([], "tcp"),
        (["cxi/cxi0/uevent"], "mpi"),
        (["infiniband/hfi1_0/ports/1/state"], "mpi"),
        (["infiniband/rdmap0/ports/1/state", "infiniband/mlx5_0/ports/1/state"], "mpi"),
    ],
)
def test_any_rdma_fabric_is_left_to_the_librarys_sends(cluster, files, transport):
    env = EAGER | {"COLL_TOPO_NICS": "rail0"}
    result = cluster.run([*SRUN, *with_fabric(files), *scenario("simple")], env=env)
    assert f"2 hosts, over {transport}" in result.stderr
    assert outcomes(result) == {("Allreduce", "served"): 1}


def test_a_tuning_file_overrules_the_model(cluster, tmp_path):
    tuning = tmp_path / "tuning.json"
    command = [*SRUN, *with_fabric(["cxi/cxi0/uevent"]), *scenario("simple")]
    assert outcomes(cluster.run(command, env=VERBOSE)) == {
        ("Allreduce", "the library is faster"): 1
    }
    for least, outcome in (4, "served"), (5, "the library is faster"):
        mpi = {"transport": "tcp", "serve_from": {"allreduce": least}}
        tuning.write_text(json.dumps({"version": 1, "mpi": mpi}))
        result = cluster.run(command, env=VERBOSE | {"COLL_TOPO_TUNING": tuning})
        assert "over tcp" in result.stderr and outcomes(result) == {("Allreduce", outcome): 1}


def test_a_library_with_sharp_keeps_its_reductions(cluster):
    result = cluster.run([*SRUN, *scenario("simple")], env=VERBOSE | {"HCOLL_ENABLE_SHARP": 3})
    assert outcomes(result) == {("Allreduce", "the library is faster"): 1}


@pytest.mark.parametrize("transport", ["tcp", "mpi"])
@pytest.mark.parametrize(
    "name", ["freed_while_pending", "pending", "one_sided", "threads", "callbacks", "short_lived"]
)
def test_no_wait_stops_the_library(cluster, name, transport):
    env = EAGER | {
        "COLL_TOPO_TRANSPORT": transport,
        "OMPI_MCA_osc": "pt2pt" if name == "one_sided" else "",
    }
    result = cluster.run([*SRUN, *scenario(name)], env=env, timeout=30)
    assert any(outcome == "served" for _, outcome in outcomes(result))


def test_freed_communicators_give_their_channels_back(cluster):
    command = ["srun", "--coll-topo", "--mpi=pmi2", "-N2"]
    env = EAGER | {"COLL_TOPO_TRANSPORT": "mpi", "UCX_TLS": "tcp,self"}
    result = cluster.run([*command, *scenario("few_communicators_left", MPICH4)], env=env)
    assert outcomes(result) == {("Allreduce", "served"): 40}


def test_mismatch_on_the_librarys_sends(cluster):
    command = ["srun", "--coll-topo", "--mpi=pmix", "-N3", OPENMPI4.build("faults.c"), "mismatch"]
    result = cluster.run(command, env=EAGER | {"COLL_TOPO_TRANSPORT": "mpi"}, timeout=40)
    assert result.stdout.count("coll-topo: ") == 3


@pytest.mark.parametrize(
    ("transport", "outcome"),
    [("tcp", "served"), ("mpi", "only the library can advance it in the background")],
)
def test_large_non_blocking_calls_by_default(cluster, transport, outcome):
    env = VERBOSE | {"COLL_TOPO_TRANSPORT": transport}
    result = cluster.run([*SRUN, OPENMPI4.build("requests.c"), "mixed"], env=env)
    assert outcomes(result)["Iallreduce", outcome] == 18


def batch(cluster, tmp_path, options, lines, env=None):
    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/sh -e\n{lines}\ntouch {tmp_path}/done\n")
    root = {name: value for name, value in SETTINGS.items() if "ALLOW_RUN_AS_ROOT" in name}
    command = f"sbatch {options} -o {tmp_path}/out -e {tmp_path}/err {script}"
    result = cluster.run(command, env=VERBOSE | root | (env or {}))
    cluster.wait_until_idle()
    result.stdout, result.stderr = ((tmp_path / name).read_text() for name in ("out", "err"))
    assert (tmp_path / "done").exists(), result.stderr
    (tmp_path / "done").unlink()
    return result


def mpirun(mpi, *options):
    return shlex.join(map(str, [mpi.tool("mpirun"), *options, *scenario("simple", mpi)]))


@pytest.mark.parametrize("hosts", [1, 4])
@pytest.mark.parametrize(
    "mpi", [OPENMPI4, OPENMPI5, MPICH4, INTEL], ids=lambda mpi: mpi.name, indirect=True
)
def test_mpirun_in_a_flagged_job(cluster, tmp_path, mpi, hosts):
    env = {
        "I_MPI_ROOT": INTEL.env["I_MPI_ROOT"],
        "FI_PROVIDER": "tcp",
        "OMPI_MCA_btl": "^openib,uct",
    }
    # Open MPI 5's mpirun can hang after a program that ends at once, so there is no second one.
    show = ["sh", "-c", 'echo $COLL_TOPO_PLAN/$RANK/$COLL_TOPO_RANK && exec "$@"', "sh"]
    # Intel MPI cannot share memory on several of these hosts at once, with or without the flag.
    per_host = 1 if mpi is INTEL and hosts > 1 else 2
    options = f"--coll-topo -N{hosts} --ntasks-per-node={per_host}"
    result = batch(cluster, tmp_path, options, mpirun(mpi, *show), env)
    assert outcomes(result) == {("Allreduce", "served"): 1}
    assert f"{per_host * hosts} ranks on {hosts} hosts" in result.stderr
    plans = [line.removesuffix("//") for line in result.stdout.splitlines()]
    assert hosts == 1 or {json.loads(plan)["host"] for plan in plans} == {"n1", "n2", "n3", "n4"}


@pytest.mark.parametrize("options", ["-n 1", "-n 3 --map-by node", "--host n1,n3", "--host n2,n4"])
def test_mpirun_on_part_of_a_job(cluster, tmp_path, options):
    line = f"{OPENMPI4.tool('mpirun')} {options} hostname | sort"
    plain, flagged = (batch(cluster, tmp_path, f"{flag} -N4", line) for flag in ("", "--coll-topo"))
    assert flagged.stdout == plain.stdout != ""


@pytest.mark.parametrize(
    "options", ["-N1", "-N2", "-N1 --coll-topo=inject=none", "-N2 --coll-topo=inject=none"]
)
def test_mpirun_without_injection(cluster, tmp_path, options):
    result = batch(cluster, tmp_path, f"{options} --ntasks-per-node=2", mpirun(OPENMPI4))
    assert "coll-topo" not in result.stderr


def test_mpirun_beside_a_step_that_holds_its_host(cluster, tmp_path):
    lines = f"srun -N1 -n2 -w n1 --coll-topo=off sleep 60 &\nsleep 1\n{mpirun(OPENMPI4)}"
    result = batch(cluster, tmp_path, "--coll-topo -N2 --ntasks-per-node=2", lines)
    assert "may leave a step running, so nothing is injected" in result.stderr
    assert not outcomes(result)


def test_steps_beside_mpirun_keep_their_own_choice(cluster, tmp_path):
    lines = "\n".join(
        f"{launch} sh -c 'echo $LD_PRELOAD.'"
        for launch in (f"{OPENMPI4.tool('mpirun')} -n 1", "srun --coll-topo=off", "srun")
    )
    result = batch(cluster, tmp_path, "--coll-topo -N1 -n1", lines)
    assert result.stdout.split() == [f"{ADAPTER}.", ".", f"{ADAPTER}."]
