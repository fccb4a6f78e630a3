"""The time that the MPI adapter adds to a call and to start-up, on two local ranks."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from support.mpis import ADAPTER, ALL, run

HERE = Path(__file__).resolve().parent
SOURCE = os.environ["CT_SOURCE"]


def measure(mpi, idle_adapter):
    timer = mpi.build(str(HERE / "mpi_timer.c"))
    runs = {(): [], (ADAPTER,): [], (idle_adapter,): []}
    for _ in range(5):
        for preload, rows in runs.items():
            result = mpi.run(2, timer, words="eager", preload=preload)
            assert "leaving collectives" not in result.stderr, result.stderr
            rows.append(map(float, result.stdout.split()))
    native, real, idle = (
        [median(column) for column in zip(*r, strict=True)] for r in runs.values()
    )
    return [
        ("start-up", (real[0] - native[0]) / 1e6, 20, "ms"),
        ("a served call", idle[1], 50, "ns"),
        ("a served call on a sub-communicator", idle[2], 50, "ns"),
        ("a call passed on", real[3] - native[3], 50, "ns"),
    ]


def main():
    met = True
    with tempfile.TemporaryDirectory() as folder:
        idle_adapter = shutil.copy(ADAPTER, folder)
        flags = ["-shared", "-fPIC", "-O2", f"-I{SOURCE}", f"-I{SOURCE}/runtime/include"]
        run(["gcc", *flags, "-o", f"{folder}/libcolltopo.so.0", HERE / "idle_runtime.c"])
        for mpi in (mpi for mpi in ALL if mpi.tool("mpicc").exists()):
            for what, added, target, unit in measure(mpi, idle_adapter):
                print(f"{mpi.name}: adds {added:.1f} {unit} to {what} (target: under {target})")
                met &= added < target
    return not met


sys.exit(main())
