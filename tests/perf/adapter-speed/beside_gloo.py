"""beside_gloo.py local|fabric: the PyTorch backend's speed targets."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.cluster import Cluster

TIMER = str(Path(__file__).with_name("torch_timer.py"))


def local():
    sizes = {"4 KiB": 4 << 10, "1 MiB": 1 << 20, "25 MiB": 25 << 20}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command = [
        *torchrun,
        "--master-addr=127.0.0.1",
        TIMER,
        "colltopo,gloo",
        *map(str, sizes.values()),
    ]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    times = json.loads(subprocess.check_output(command, env=env, timeout=300))
    for label, size in sizes.items():
        yield f"all-reduce of {label}, 2 local ranks", times[str(size)], 5


def fabric():
    size = str(4 << 20)
    env = {"GLOO_SOCKET_IFNAME": "rail0,rail1", "MASTER_ADDR": "n1", "MASTER_PORT": 29500}
    times = {size: {}, "ddp": {}}
    with Cluster() as cluster:
        for backend, flags in ("colltopo", ["--coll-topo"]), ("gloo", []):
            srun = ["srun", *flags, "-N8", "--ntasks-per-node=2"]
            result = cluster.run(
                [*srun, sys.executable, TIMER, backend, *times], env=env, timeout=900
            )
            for job, measured in json.loads(result.stdout).items():
                times[job] |= measured
    yield "all-reduce of 4 MiB, 16 ranks on the test fabric", times[size], 6
    yield "DDP step with 16 MiB of gradients, 16 ranks on the test fabric", times["ddp"], 3


def main():
    met = True
    for what, times, target in {"local": local, "fabric": fabric}[sys.argv[1]]():
        ours, gloo = times["colltopo"] * 1e3, times["gloo"] * 1e3
        print(f"{what}: {ours:.3f} ms, Gloo {gloo:.3f} ms, {gloo / ours:.1f}x (target: {target}x)")
        met &= gloo / ours >= target
    return not met


sys.exit(main())
