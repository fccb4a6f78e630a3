"""Seeded trials of every workload and fault. Odd seeds share the machine with a process that spins.

trial_run.py FOLDER FIRST-SEED END-SEED [WORKLOAD...] keeps the reports in FOLDER. It fails unless the
planted fault comes first in 95% of the trials, and no healthy part is accused in any.
"""

import contextlib
import subprocess
import sys
from pathlib import Path

from support.cluster import Cluster
from trials import Programs, run_trial

# The links that MPI's own messages take are not timed, and two leaves cannot be told apart.
FAULTS = {
    "nccl": ["rank", "nic", "uplink", "none"],
    "pipeline": ["rank", "none"],
    "runtime": ["rank", "nic", "uplink", "none"],
    "halo": ["rank", "none"],
    "lammps": ["rank", "none"],
    "hpcc": ["none"],
    "ddp": ["rank", "nic", "none"],
}


@contextlib.contextmanager
def load(is_busy):
    spinner = subprocess.Popen(["sh", "-c", "while :; do :; done" if is_busy else ":"])
    try:
        yield
    finally:
        spinner.kill()
        spinner.wait()


def main(folder, first, end, *workloads):
    programs, outcomes = Programs(Path(folder)), []
    cases = [(workload, fault) for workload in workloads or FAULTS for fault in FAULTS[workload]]
    with Cluster("--leaves", 4) as cluster:
        for seed in range(int(first), int(end)):
            for case in cases:
                with load(seed % 2):
                    planted, accused = run_trial(cluster, programs, Path(folder), *case, seed)
                outcomes.append((planted, accused))
                print(*case, seed, "right" if accused == planted else f"{planted} {accused}", flush=True)
    found = [accused[:1] == planted for planted, accused in outcomes if planted]
    unjust = sum(bool(set(accused) - set(planted)) for planted, accused in outcomes)
    print(f"{sum(found)} of {len(found)} faults came first")
    print(f"a healthy part was accused in {unjust} of {len(outcomes)} trials")
    return int(unjust > 0 or sum(found) < 0.95 * len(found))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
