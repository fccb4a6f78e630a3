"""A short soak. `tests/run soak` sets the variables for the long one."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from jobs import MATRIX, SURVIVOR, FabricJob, failure, run_local
from support.cluster import Cluster
from survival import check_survival, draw_kills

COLLECTIVES = int(os.environ.get("CT_SOAK_COLLECTIVES", 3000))
FAULTS = int(os.environ.get("CT_SOAK_FAULTS", 4))
KILLS = int(os.environ.get("CT_SOAK_KILLS", 80))
MIXES = int(os.environ.get("CT_SOAK_MIXES", 0))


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
    def run(job):
        layout, kills = job
        output = run_local(
            layout, SURVIVOR, len(layout) - len(kills), *kills.values(), check=False, timeout=60
        )
        check_survival(output.stdout + output.stderr, len(layout), kills, job)

    chance, jobs, count = random.Random(hosts), [], 0
    while count < KILLS // 2:
        layout = "".join(chance.choices(hosts, k=chance.randint(3, 8)))
        jobs.append((layout, draw_kills(chance, len(layout))))
        count += len(jobs[-1][1])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, jobs))
    print(f"{count} kills in {len(jobs)} jobs")


def run_mix(seed):
    """A host loses rails or all networks, or a rank stops. Another rank dies in the recovery."""
    chance = random.Random(seed)
    hosts = ["n1", "n2", "n3", "n4"] + chance.sample(["n1", "n2", "n3", "n4"], k=seed % 3)
    fault = ["rails", "host", "stop", "flap"][seed % 4]
    target = chance.randrange(len(hosts))
    alone = fault in ("stop", "flap")
    lost = {target} if alone else {r for r, host in enumerate(hosts) if host == hosts[target]}
    victim = chance.choice([rank for rank in range(len(hosts)) if rank not in lost])
    kill = f"{victim}:shrink:{int(10 ** chance.uniform(1, 6.3))}:9"
    with (
        Cluster("--hosts", 4, "--rate", "20mbit") as cluster,
        FabricJob(
            cluster, hosts, SURVIVOR, len(hosts) - len(lost) - 1, kill, env={"COLL_TOPO_TIMEOUT": 5}
        ) as job,
    ):
        job.await_ready()
        networks = {"rails": ["rail0", "rail1"], "host": ["rail0", "rail1", "mgmt"]}
        for network in networks.get(fault, []):
            cluster.control(chance.choice(["cut", "down"]), hosts[target], network)
        for _ in range(2 if fault == "flap" else 0):
            link = chance.choice(hosts), "rail1"
            cluster.control(chance.choice(["cut", "down"]), *link)
            time.sleep(chance.uniform(0, 5))
            cluster.control("mend", *link)
            time.sleep(chance.uniform(0, 4))
        if alone:
            job.signal(target, signal.SIGSTOP if fault == "stop" else signal.SIGKILL)
        output = "".join(out + errors for out, errors in job.finish(but=lost, timeout=90).values())
    check_survival(output, len(hosts), lost | {victim}, (seed, fault, hosts, target, kill))
    return {"rails": 2, "host": 2, "stop": 2, "flap": 4}[fault]


if MIXES:

    def test_faults_of_the_network_with_a_death_in_the_recovery():
        with ThreadPoolExecutor(4) as pool:
            print(f"{sum(pool.map(run_mix, range(MIXES)))} faults in {MIXES} jobs")
