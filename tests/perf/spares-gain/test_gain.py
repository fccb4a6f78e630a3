"""The best ring, and then reducers, on the same hosts."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.cluster import Cluster
from support.simulator import simulate

HOST_RATE = 2 * 100e6 / 8


def allreduce(cluster, workers, spec, options, ranks=2):
    step = f"srun -N{workers} -w n[1-{workers}] --ntasks-per-node={ranks} --coll-topo={spec}"
    result = cluster.run(
        f"salloc -Q --exclusive -N8 {step} coll-topo bench --json {options}", timeout=120
    )
    print(result.stderr, end="")
    return [row for row in json.loads(result.stdout)["results"] if not row["in_place"]]


@pytest.mark.parametrize(
    ("workers", "options", "target"),
    [
        (4, ["--uplink", "none"], 1.42),
        (6, ["--uplink", "none"], 1.16),
        (7, ["--uplink", "none", "--link", "n8=700mbit"], 1.60),
        (4, [], 1),
        (6, [], 0.99),
    ],
)
def test_gain_over_the_ring(workers, options, target):
    sizes = "-b 4M -e 16M -f 4 -n 3 -w 1"
    with Cluster(*options) as cluster:
        rings = allreduce(cluster, workers, "spares=idle", f"{sizes} -a rail-ring")
        reduced = allreduce(cluster, workers, "spares=reduce", sizes)
    gains = []
    for ring, row in zip(rings, reduced, strict=True):
        bound = 2 * (workers - 1) / workers * row["bytes"] / HOST_RATE
        gains.append(ring["seconds"] / row["seconds"])
        print(
            f"\n{workers} workers {' '.join(options)}, {row['bytes'] >> 20} MiB: ring"
            f" {ring['seconds'] * 1e3:.1f} ms, {row['algorithm']} {row['seconds'] * 1e3:.1f} ms:"
            f" {gains[-1]:.2f} times as fast; {bound / row['seconds']:.2f} times the ring's bound"
        )
    assert min(gains) >= target


def test_selene_with_a_twentieth_to_spare():
    fabric = Path(os.environ["CT_CORPUS"]) / "ibnetdiscover/selene-compute-8rail.txt"
    shown = json.loads(subprocess.check_output(["coll-topo", "show", "--json", fabric]))
    hosts = [host["name"] for host in shown["hosts"] if host["compute"]]
    spares = hosts[19::20]
    workers = ",".join(host for host in hosts if host not in spares)
    job = [1 << 30, "allreduce", "--fabric", fabric, "--nodes", workers]
    job += ["--tasks-per-node", 8, "--node-rate", "300GB/s"]
    ring = simulate(*job, "-a", "rail-ring")
    for options in (["-a", "spare-direct"], ["-a", "spare-leaf"], []):
        row = simulate(*job, "--spares", ",".join(spares), *options)
        print(
            f"\nsimulated, {len(hosts) - len(spares)} + {len(spares)} hosts: ring"
            f" {ring['seconds'] * 1e3:.2f} ms, {row['algorithm']} {row['seconds'] * 1e3:.2f} ms"
        )
    assert row["seconds"] <= ring["seconds"]
