"""Seeded trials of every workload and fault. Odd seeds share the machine with a process that spins.

trial_run.py FOLDER FIRST-SEED END-SEED [WORKLOAD...] keeps the reports in FOLDER. It fails unless
the planted fault comes first in 95% of the trials, and no healthy part is accused in any.
"""

import contextlib
import itertools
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


def rate_for(trial):
    """Healthy links scatter most where the CPUs, and not the shaping, set their rates."""
    workload, fault, seed = trial
    if fault != "none":
        return "100mbit"
    return ["none", "500mbit", "100mbit"][seed // 2 % (2 if workload == "hpcc" else 3)]


def main(folder, first, end, *workloads):
    programs, outcomes = Programs(Path(folder)), []
    cases = [(workload, fault) for workload in workloads or FAULTS for fault in FAULTS[workload]]
    trials = [(*case, seed) for seed in range(int(first), int(end)) for case in cases]
    for rate, some in itertools.groupby(sorted(trials, key=rate_for), rate_for):
        with Cluster("--leaves", 4, "--rate", rate) as cluster:
            for trial in some:
                with load(trial[2] % 2):
                    planted, accused = run_trial(cluster, programs, Path(folder), *trial)
                outcomes.append((planted, accused))
                print(*trial, "right" if accused == planted else f"{planted} {accused}", flush=True)
    found = [accused[:1] == planted for planted, accused in outcomes if planted]
    unjust = sum(bool(set(accused) - set(planted)) for planted, accused in outcomes)
    print(f"{sum(found)} of {len(found)} faults came first")
    print(f"a healthy part was accused in {unjust} of {len(outcomes)} trials")
    return int(unjust > 0 or sum(found) < 0.95 * len(found))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
