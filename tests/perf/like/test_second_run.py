"""A job is recorded once. Then its three placements take turns."""

import re
import statistics
import subprocess
from pathlib import Path

import pytest
from support.cluster import Cluster

HERE = Path(__file__).parent
PLACEMENTS = {"srun": "", "--coll-topo": "--coll-topo", "like=": "--coll-topo=like=job.json"}


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as cluster:
        yield cluster


def compare(cluster, folder, tasks, program):
    """Each placement's median seconds, and its last output."""

    def run(flag):
        srun = f"srun -N8 --ntasks-per-node={tasks} --mpi=pmix {flag} {program}"
        return cluster.run(srun, cwd=folder, timeout=120).stdout

    run("--coll-topo=report=job.json")
    report = cluster.run("coll-topo report job.json", cwd=folder).stdout
    print("\n" + report[report.index("On these hosts") :])
    seconds, outputs = {name: [] for name in PLACEMENTS}, {}
    for name, flag in [*PLACEMENTS.items()] * 3:
        outputs[name] = run(flag)
        seconds[name].append(float(re.search(r"Loop time of (\S+)", outputs[name])[1]))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:12}{median:6.2f} s; like= is {median / medians['like=']:.2f} times as fast")
    return medians, outputs


def test_heavy_pairs(cluster, tmp_path):
    subprocess.run(["mpicc.openmpi", "-o", tmp_path / "pairs", HERE / "pairs.c"], check=True)
    seconds, _ = compare(cluster, tmp_path, 1, "./pairs")
    assert seconds["--coll-topo"] >= 1.8 * seconds["like="]


def test_lammps(cluster, tmp_path):
    seconds, outputs = compare(cluster, tmp_path, 4, f"lmp -log none -in {HERE / 'liquid.lammps'}")
    energies = {re.search(r"^ +100 +(\S+)", text, re.MULTILINE)[1] for text in outputs.values()}
    assert len(energies) == 1 and seconds["like="] < seconds["srun"]
