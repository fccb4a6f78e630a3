"""Times `srun true` on the example cluster, taking turns with and without --coll-topo."""

import os
import statistics
import subprocess
import sys
import time

FIRST_TARGET_MS = 200
LATER_TARGET = 1.25
ROUNDS = 31
LAYOUT = ["-N8", "--ntasks-per-node=2"]


def launch_ms(*options: str) -> float:
    while "SLURM_JOB_ID" not in os.environ and subprocess.check_output(["squeue", "--noheader"]):
        time.sleep(0.02)
    started = time.monotonic()
    result = subprocess.run(["srun", *LAYOUT, *options, "true"], check=True, capture_output=True)
    if result.stderr:
        sys.exit(f"not a clean launch: {result.stderr.decode()}")
    return (time.monotonic() - started) * 1000


def compare(form: str) -> tuple[float, float]:
    rounds = [(launch_ms(), launch_ms("--coll-topo")) for _ in range(ROUNDS)]
    plain, planned = map(statistics.median, zip(*rounds, strict=True))
    print(f"{form}, 16 tasks on 8 hosts: {plain:.0f} ms plain, {planned:.0f} ms with --coll-topo")
    return plain, planned


def later_steps_meet_target() -> bool:
    launch_ms("--coll-topo")
    plain, planned = compare("a later step")
    print(f"  {planned / plain:.2f} times as long (target: at most {LATER_TARGET})")
    return planned / plain <= LATER_TARGET


def first_steps_meet_target() -> bool:
    plain, planned = compare("a job's first step")
    print(f"  {planned - plain:.0f} ms more (target: under {FIRST_TARGET_MS})", flush=True)
    return planned - plain < FIRST_TARGET_MS


def main() -> bool:
    if "SLURM_JOB_ID" in os.environ:
        return later_steps_meet_target()
    first = first_steps_meet_target()
    return subprocess.call(["salloc", "-Q", *LAYOUT, sys.executable, __file__]) == 0 and first


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
