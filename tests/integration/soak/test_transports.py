"""Faults over every transport. A part takes a minute or two; CT_SOAK_SEED draws other faults."""

import math
import os
from collections import Counter
from functools import partial
from pathlib import Path

import mishaps
import pytest
from guests import Guests
from jobs import SURVIVOR
from providers import SOFTWARE, STRICT, TCP
from ranks import Ranks
from support.cluster import Cluster
from support.mpis import OPENMPI4
from survival import Outcome, draw_arguments, draw_kills, events, judge_kills, naming_delays, soak

NAMING_TIME, EVICTION_TIME, LEAVING_TIME = 2, 10, 4  # seconds
# A death in a join or a shrink is named as that ends, and libfabric can take seconds to open.
OFI_NAMING_TIME = 5
OFI = {"COLL_TOPO_TRANSPORT": "ofi"}
total = Outcome()


@pytest.fixture(scope="module", autouse=True)
def summary():
    yield
    print(f"\nin all: {total}")


@pytest.fixture
def run(request):
    def run_part(faults, run_job, at_once=4, naming_time=NAMING_TIME):
        global total
        outcome = soak(request.node.name, faults, run_job, at_once)
        total += outcome
        assert max(outcome.delays, default=0) < naming_time, outcome.slowest[1]
        return outcome

    return run_part


def parts(count):
    return pytest.mark.parametrize("part", range(count))


@parts(4)
def test_shm(run, part):
    run(1000, lambda chance: mishaps.on_loopback(chance, "a"))


@parts(3)
def test_tcp_on_one_rail(run, part):
    run(700, lambda chance: mishaps.on_loopback(chance, "abcd"))


@parts(5)
def test_tcp_on_two_rails(run, part):
    with Cluster("--hosts", 4, "--rate", "1gbit") as cluster:
        run(500, lambda chance: mishaps.on_two_rails(chance, cluster))


@parts(3)
def test_reducers(run, part):
    with Cluster("--rate", "100mbit") as cluster:
        outcome = run(150, lambda chance: mishaps.with_reducers(chance, cluster))
    assert outcome.counts["jobs summed by reducers"] and outcome.counts["of reducers"]


def test_reducers_over_ofi(run):
    with Cluster("--rate", "100mbit") as cluster:
        job = partial(mishaps.with_reducers, cluster=cluster, env=OFI | TCP)
        outcome = run(60, job, 2, OFI_NAMING_TIME)
    assert outcome.counts["jobs summed by reducers"] and outcome.counts["of reducers"]


@pytest.mark.parametrize("name", [name for name in SOFTWARE if "shm" not in name])
def test_ofi_on_two_rails(run, name):
    with Cluster("--hosts", 4, "--rate", "1gbit") as cluster:
        job = partial(mishaps.on_two_rails, cluster=cluster, env=OFI | SOFTWARE[name], longest=0.3)
        run(300 if SOFTWARE[name] is TCP else 50, job, 2, OFI_NAMING_TIME)


@pytest.mark.parametrize("name", STRICT)
def test_ofi_in_the_modes_of_real_providers(run, name):
    job = partial(mishaps.on_loopback, hosts="abcd", env=OFI | STRICT[name], longest=0.3)
    run(40, job, 2, OFI_NAMING_TIME)


@parts(2)
@pytest.mark.parametrize("env", [{}, OFI | TCP], ids=["tcp", "ofi"])
def test_outages(run, env, part):
    outcome = run(60, lambda chance: mishaps.with_an_outage(chance, env), 6)
    assert outcome.longest["from lost rails to a new group"] < EVICTION_TIME
    assert outcome.longest["leaving the old group"] < LEAVING_TIME


@parts(6)
def test_verbs(run, part):
    """The guests are emulated, and too slow for a bound on time."""

    def run_job(chance):
        hosts = ["n1", "n2", *chance.choices(["n1", "n1b", "n2", "n2b"], k=chance.randint(1, 3))]
        doomed = draw_kills(chance, len(hosts), 1)
        command = " ".join([str(SURVIVOR), *draw_arguments(chance, len(hosts), doomed)])
        with Ranks(guests, hosts, command, TRANSPORT="verbs") as ranks:
            ranks.wait()
        outputs = [
            "".join(job.output for job in ranks.jobs if job.guest is guest) for guest in guests.all
        ]
        return judge_kills(outputs, len(hosts), doomed, (hosts, command))

    if os.uname().machine != "x86_64":
        pytest.skip("the guests run this machine's programs, and are x86-64")
    with Guests() as guests:
        run(7, run_job, 1, naming_time=math.inf)
        for guest in guests.all:
            assert guest.run("rdma resource show mr") == ""


def test_mpi(run):
    """An MPI job cannot go on, so all that is asked is an error that names the dead."""
    source = Path(__file__).with_name("mpi_victim.c")
    program = OPENMPI4.build(source, f"-I{os.environ['CT_SOURCE']}")
    plan = """'{"version":1,"host":"h'$((OMPI_COMM_WORLD_RANK % $0))'"}'"""
    place = f'COLL_TOPO_PLAN={plan} exec "$@"'
    env = {"COLL_TOPO_TRANSPORT": "mpi", "COLL_TOPO_NICS": "lo", "COLL_TOPO_VERBOSE": 1}
    options = {"flags": ["--enable-recovery", "--mca", "btl", "self,tcp"], "check": False}

    def run_job(chance):
        size = chance.randint(3, 5)
        victim = chance.randrange(size)
        order = f"{victim}:{int(10 ** chance.uniform(1, 5))}"
        command = ["sh", "-c", place, chance.randint(2, size), program, order]
        result = OPENMPI4.run(size, *command, words="eager", env=env, timeout=60, **options)
        output = result.stdout + result.stderr
        assert "over mpi" in output and "not true" not in output, output
        assert [int(rank) for _, rank in events(output, "missed")] == [victim] * (size - 1), output
        return Outcome(Counter(faults=1, jobs=1), naming_delays(output))

    run(40, run_job, 1)
