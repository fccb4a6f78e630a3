"""A short soak. `tests/run soak` sets the variables for the long one."""

import os
import random
import signal
import time

import mishaps
import pytest
from jobs import MATRIX, FabricJob, failure, run_local
from support.cluster import Cluster
from survival import soak

COLLECTIVES = int(os.environ.get("CT_SOAK_COLLECTIVES", 3000))
FAULTS = int(os.environ.get("CT_SOAK_FAULTS", 4))


@pytest.mark.parametrize("layout", ["aaa", "aabc"])
@pytest.mark.heavy
def test_random_collectives_keep_memory_flat(layout):
    output = run_local(layout, MATRIX, "-n", COLLECTIVES, "-b", 1 << 17, timeout=1800).stdout
    memory = [line.split()[2:] for line in output.splitlines() if line.startswith("done")]
    assert len(memory) == len(layout)
    assert all(int(last) - int(first) < 2048 for first, last in memory), memory


@pytest.mark.parametrize("seed", range(FAULTS))
@pytest.mark.heavy
def test_a_random_fault_gives_no_hang_and_no_wrong_result(seed):
    chance = random.Random(seed)
    hosts = ["n1", "n2"] + chance.choices(["n1", "n2", "n3", "n4"], k=chance.randint(1, 5))
    victim = chance.randrange(len(hosts))
    fault = ["kill", "stop", "cut", "down"][seed % 4]
    command = [MATRIX, "-k", "-n", 10**9, "-s", seed, "-b", 1 << 18]
    with (
        Cluster("--hosts", 4, "--rate", "none") as cluster,
        FabricJob(
            cluster, hosts, *command, env={"COLL_TOPO_TIMEOUT": 2 if fault == "stop" else 60}
        ) as job,
    ):
        job.await_ready()
        time.sleep(chance.random() / 4)
        if fault in ("cut", "down"):
            # The kill that ends the job may come before, during or after the failover.
            cluster.control(fault, chance.choice(hosts), f"rail{chance.randrange(2)}")
            time.sleep(chance.uniform(2, 5))
        job.signal(victim, signal.SIGSTOP if fault == "stop" else signal.SIGKILL)
        for output, errors in job.finish(but=[victim], timeout=120).values():
            assert failure(output)[1] == victim, output + errors
            assert f"done {len(hosts) - 1}" in output, output + errors


@pytest.mark.parametrize("hosts", ["a", "abcd"], ids=["shm", "tcp"])
@pytest.mark.heavy
def test_ranks_die_while_others_join_split_and_shrink(hosts):
    soak(hosts, 40, lambda chance: mishaps.on_loopback(chance, hosts))


@pytest.mark.heavy
def test_ranks_and_reducers_die():
    with Cluster("--rate", "100mbit") as cluster:
        outcome = soak("reducers", 16, lambda chance: mishaps.with_reducers(chance, cluster))
    assert outcome.counts["jobs summed by reducers"]
