"""All of Selene, simulated: in Slurm's order with a flat algorithm, in that order with a
rail-parallel one, and as planned with the automatic choice."""

import os
import sys
from pathlib import Path

from support.simulator import simulate

# A DGX A100 has eight GPUs, each with 300 GB/s of NVLink each way.
NODES = ["--tasks-per-node", 8, "--node-rate", "300GB/s"]

# Operation, MiB, a flat algorithm and a rail-parallel one.
CASES = [
    ("allreduce", 1, "halving", "rail-halving"),
    ("allreduce", 1024, "ring", "rail-ring"),
    ("allgather", 1024, "ring", "rail-ring"),
    ("reduce_scatter", 1024, "ring", "rail-ring"),
    ("broadcast", 1024, "binomial", "rail-ring"),
    ("alltoall", 1024, "direct", "rail-direct"),
]


def print_row(title, order, row):
    print(
        f"{title:<24}{order:<8}{row['algorithm']:<18}{row['seconds'] * 1e3:>9.3f}"
        f"{row['nic_utilisation']:>7.0%}{row['uplink_bytes'] / 1e9:>12.2f}  {row['busiest_link']}",
        flush=True,
    )


def main():
    fabric = Path(os.environ.get("CT_CORPUS", "")) / "ibnetdiscover/selene-compute-8rail.txt"
    if not fabric.exists():
        return f"{fabric} is missing: set CT_CORPUS"
    print(
        f"{'simulated':<24}{'order':<8}{'algorithm':<18}{'ms':>9}{'NICs':>7}{'uplink GB':>12}",
        " busiest link",
    )
    for operation, mebibytes, *algorithms in CASES:
        job = [mebibytes << 20, operation, "--fabric", fabric, *NODES]
        for algorithm in algorithms:
            row = simulate(*job, "--no-plan", "-a", algorithm)
            print_row(f"{operation} {mebibytes} MiB", "Slurm", row)
        print_row(f"{operation} {mebibytes} MiB", "plan", simulate(*job))
    return 0


if __name__ == "__main__":
    sys.exit(main())
