"""Compares the simulator, given only the link rates, with times measured on the test fabric."""

import json
import sys
import tempfile
from pathlib import Path

from support.cluster import Cluster
from support.simulator import TEST_FABRIC, simulate, write_test_topology

SIZE = 4 << 20
TOLERANCE = 0.15

# Operation, hosts, ranks on each, and a forced algorithm.
CASES = [
    ("allreduce", 8, 2, "auto"),
    ("allgather", 8, 2, "auto"),
    ("reduce_scatter", 8, 2, "auto"),
    ("broadcast", 8, 2, "auto"),
    ("alltoall", 8, 2, "auto"),
    ("allreduce", 8, 1, "auto"),
    ("allreduce", 8, 4, "auto"),
    ("allreduce", 7, 2, "auto"),
    ("allreduce", 8, 2, "ring"),
    ("allreduce", 8, 2, "leader-binomial"),
    ("allreduce", 8, 2, "rail-double-tree"),
    ("broadcast", 8, 2, "leader-binomial"),
]


def measure(cluster, operation, hosts, per_host, algorithm):
    launch = ["srun", f"--nodelist=n[1-{hosts}]", f"--ntasks-per-node={per_host}", "--coll-topo"]
    bench = ["coll-topo", "bench", operation, "-b", SIZE, "-e", SIZE, "-a", algorithm, "--json"]
    return json.loads(cluster.run(launch + bench, timeout=120).stdout)["results"][0]


def main():
    worst = 0
    print(
        f"{'4 MiB':<16}{'ranks':>6}  {'algorithm':<18}{'measured':>11}{'simulated':>11}{'error':>8}"
    )
    with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        fabric = ["--fabric", write_test_topology(Path(folder) / "topology.conf"), *TEST_FABRIC]
        for operation, hosts, per_host, algorithm in CASES:
            row = measure(cluster, operation, hosts, per_host, algorithm)
            job = ["--nodes", f"n[1-{hosts}]", "--tasks-per-node", per_host]
            predicted = simulate(SIZE, operation, *fabric, *job, "-a", row["algorithm"])["seconds"]
            error = predicted / row["seconds"] - 1
            worst = max(worst, abs(error))
            print(
                f"{operation:<16}{hosts:>2} x {per_host}  {row['algorithm']:<18}"
                f"{row['seconds'] * 1e3:>8.0f} ms{predicted * 1e3:>8.0f} ms{error:>+8.1%}",
                flush=True,
            )
    print(f"Worst error {worst:.1%} (at most {TOLERANCE:.0%})")
    return worst > TOLERANCE


if __name__ == "__main__":
    sys.exit(main())
