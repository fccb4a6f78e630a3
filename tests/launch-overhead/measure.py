"""Times `srun true` on the example cluster, taking turns with and without --coll-topo."""

import os
import statistics
import subprocess
import sys
import time

TARGET_MS = 200
ROUNDS = 15
LAYOUT = ["-N8", "--ntasks-per-node=2"]


def launch_ms(*options: str) -> float:
    while "SLURM_JOB_ID" not in os.environ and subprocess.check_output(["squeue", "--noheader"]):
        time.sleep(0.02)
    started = time.monotonic()
    result = subprocess.run(["srun", *LAYOUT, *options, "true"], check=True, capture_output=True)
    if result.stderr:
        sys.exit(f"not a clean launch: {result.stderr.decode()}")
    return (time.monotonic() - started) * 1000


def meets_target(form: str) -> bool:
    rounds = [(launch_ms(), launch_ms("--coll-topo")) for _ in range(ROUNDS)]
    plain, planned = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{form}, 16 tasks on 8 hosts: {plain:.0f} ms plain, {planned:.0f} ms with --coll-topo; "
        f"overhead {planned - plain:.0f} ms (target: under {TARGET_MS})",
        flush=True,
    )
    return planned - plain < TARGET_MS


def main() -> bool:
    if "SLURM_JOB_ID" in os.environ:
        return meets_target("inside an allocation")
    bare = meets_target("bare srun")
    return subprocess.call(["salloc", "-Q", *LAYOUT, sys.executable, __file__]) == 0 and bare


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
