"""like=REPORT through srun."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from steps import WHERE, by_rank, environments, host_order, our_lines

PAIRS = [(rank, 11 - rank) for rank in range(6)]
SRUN = "srun -N6 --ntasks-per-node=2"


def write_report(path, pairs):
    peers = dict(pairs) | {b: a for a, b in pairs}
    empty = {"pid": 1, "leaf": -1, "elapsed_seconds": 1, "operations": [], "links": []}
    ranks = [
        empty | {"rank": rank, "host": "n1", "timelines": [], "sent": [[peer, 1000]]}
        for rank, peer in peers.items()
    ]
    Path(path).write_text(json.dumps({"version": 1, "state": "finished", "ranks": ranks}))


@pytest.fixture(autouse=True)
def last_run(cluster):
    write_report("last.json", PAIRS)


def test_heavy_pairs_share_a_host(cluster):
    tasks = environments(cluster, f"{SRUN} --coll-topo=like=last.json")
    hosts = [task["SLURMD_NODENAME"] for task in tasks]
    assert hosts[0] == "n1" and len(set(hosts)) == 6 and hosts == hosts[::-1]
    for rank, task in enumerate(tasks):
        assert task["RANK"] == task["SLURM_PROCID"] == str(rank)
        assert task["LOCAL_RANK"] == task["SLURM_LOCALID"] == str(rank // 6)
        assert task["NODE_RANK"] == task["SLURM_NODEID"] == str(min(rank, 11 - rank))


@pytest.mark.parametrize(("library", "pmi"), [("openmpi", "pmix"), ("mpich", "pmi2")])
def test_mpi_knows_which_ranks_share_a_host(cluster, library, pmi):
    source = Path(__file__).with_name("where.c")
    subprocess.run([f"mpicc.{library}", "-o", "where", source], check=True)
    plain = cluster.run(f"{SRUN} --mpi={pmi} ./where").stdout
    rows = by_rank(cluster.run(f"{SRUN} --mpi={pmi} --coll-topo=like=last.json ./where").stdout)
    hosts, neighbours = [row.split()[0] for row in rows], plain.split()[3]
    assert hosts == hosts[::-1]
    assert rows == [f"{host} {rank} {neighbours} 66" for rank, host in enumerate(hosts)]


def test_a_report_that_does_not_fit_is_refused_if_typed_and_else_ignored(cluster):
    for name, cause in ("last.json", "a job of 12 ranks, not of 6"), ("none", "No such file"):
        result = cluster.run(f"srun -N6 --coll-topo=like={name} touch ran", check=False)
        assert result.returncode == 1 and cause in result.stderr and not Path("ran").exists()
        inherited = cluster.run(f"salloc -Q -N6 --coll-topo=like={name} srun {WHERE}")
        assert by_rank(inherited.stdout) == "n1 n3 n5 n2 n4 n6".split()


def test_the_first_of_runs_that_learn_from_each_other_needs_no_report(cluster):
    result = cluster.run(f"{SRUN} --coll-topo=like=new.json,report=new.json true")
    assert "yet to be written" in our_lines(result)[0]


def test_ranks_stay_consecutive_where_pmi2_could_not_describe_them(cluster):
    ranks = random.Random(1).sample(range(360), 360)
    write_report("last.json", list(zip(ranks[::2], ranks[1::2], strict=True)))
    result = cluster.run(f"srun -N6 -n360 -O --mpi=pmi2 --coll-topo=like=last.json {WHERE}")
    assert "give --mpi=pmix" in our_lines(result)[0] and len(host_order(result.stdout)) == 6
