import signal

import pytest
from jobs import MATRIX, SCENARIOS, FabricJob, failure
from support.cluster import Cluster

HOSTS = ["n1", "n1", "n2", "n2", "n3", "n3", "n4", "n4"]
ENDLESS = [MATRIX, "-n", 10**9, "-b", 1 << 18]

# Holds open some silent connections and some that send noise, to every port that listens here.
STRANGER = """
import os, socket, sys, time
rows = [line.split() for name in ("tcp", "tcp6") for line in open("/proc/net/" + name)]
ports = [int(row[1].split(":")[1], 16) for row in rows if row[3] == "0A"]
ports = [port for port in ports if port > 30000]
held = []
for port in ports:
    for noise in [b"", b"x", os.urandom(32), os.urandom(48), os.urandom(9000)] * 40:
        held.append(socket.create_connection(("127.0.0.1", port)))
        held[-1].send(noise)
print(len(ports), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster():
    with Cluster("--hosts", 4, "--rate", "400mbit") as made:
        yield made


def test_rails_carry_the_data_evenly_without_any_plan(cluster):
    before = cluster.bytes_sent()
    with FabricJob(cluster, HOSTS, SCENARIOS, "large", 4 << 20) as job:
        assert all(output.strip().isdigit() for output, _ in job.finish().values())
    sent = {key: value - before[key] for key, value in cluster.bytes_sent().items()}
    for host in set(HOSTS):
        assert sent[host, "rail0"] == pytest.approx(sent[host, "rail1"], rel=0.05)
        assert sent[host, "mgmt"] < 0.01 * sent[host, "rail0"]


def test_nics_can_be_chosen(cluster):
    before = cluster.bytes_sent()
    env = {"COLL_TOPO_NICS": "^rail0"}
    with FabricJob(cluster, HOSTS, SCENARIOS, "large", 1 << 20, env=env) as job:
        job.finish()
    after = cluster.bytes_sent()
    assert after["n2", "rail0"] - before["n2", "rail0"] < 5000
    assert after["n2", "rail1"] - before["n2", "rail1"] > 1 << 20


def test_connections_go_only_to_the_peers_that_a_schedule_uses(cluster):
    hosts = ["n1", "n2", "n3", "n4"]
    command = [SCENARIOS, "hold"]
    with FabricJob(cluster, hosts, *command, env={"COLL_TOPO_ALGORITHM": "ring"}) as job:
        job.await_ready()
        rail1 = cluster.run("ip -4 -o addr show rail1", host="n3").stdout.split()[3].split("/")[0]
        rows = cluster.run(f"ss -Htn src {rail1}", host="n3").stdout.splitlines()
    assert len({row.split()[4].split(":")[0] for row in rows}) == 2


@pytest.mark.parametrize("victim", [0, 4, 7])
def test_every_survivor_names_a_killed_rank_and_they_carry_on(cluster, victim):
    with FabricJob(cluster, HOSTS, *ENDLESS, "-k") as job:
        job.await_ready()
        killed = job.signal(victim, signal.SIGKILL)
        for output, _ in job.finish(but=[victim]).values():
            when, culprit, text = failure(output)
            assert culprit == victim and f"rank {victim} ({HOSTS[victim]}) is gone" in text
            assert when - killed < 2
            assert "done 7" in output


@pytest.mark.parametrize("victim", [0, 3])
@pytest.mark.heavy
def test_a_stopped_rank_is_named_within_the_limit(cluster, victim):
    with FabricJob(cluster, HOSTS, *ENDLESS, "-k", env={"COLL_TOPO_TIMEOUT": 2}) as job:
        job.await_ready()
        stopped = job.signal(victim, signal.SIGSTOP)
        for output, _ in job.finish(but=[victim]).values():
            when, culprit, text = failure(output)
            assert culprit == victim and "silent" in text
            assert 1 < when - stopped < 3
            assert "done 7" in output


@pytest.mark.heavy
def test_a_cut_off_host_is_named(cluster):
    with FabricJob(cluster, HOSTS, *ENDLESS, env={"COLL_TOPO_TIMEOUT": 2}) as job:
        job.await_ready()
        for network in ["rail0", "rail1"]:
            cluster.control("cut", "n3", network)
        cluster.control("on", "n3", "ip", "link", "set", "mgmt", "down")
        for output, _ in job.finish(but=[4, 5]).values():
            assert "rank 4 (n3) has been silent" in failure(output)[2]


def test_a_host_that_loses_every_rail_is_an_error_not_a_hang(cluster):
    with FabricJob(cluster, HOSTS, *ENDLESS, env={"COLL_TOPO_TIMEOUT": 2}) as job:
        job.await_ready()
        for network in ["rail0", "rail1"]:
            cluster.control("cut", "n3", network)
        for output, _ in job.finish().values():
            assert "(n3)" in failure(output)[2] and "on any rail" in failure(output)[2]


@pytest.mark.parametrize("how, place", [("cut", "n2"), ("down", "n1"), ("cut", "leaf1")])
def test_a_lost_rail_moves_the_traffic(cluster, how, place):
    cluster.control("rate", "n2", "rail1", "40mbit")  # or the job might end before the cut
    with FabricJob(cluster, HOSTS, MATRIX, "-n", 90, "-b", 1 << 21) as job:
        job.await_ready()
        cluster.control(how, place, "rail0")
        cluster.control("rate", "n2", "rail1", "400mbit")
        outputs = job.finish(timeout=120).values()
    assert all("done 8" in output for output, _ in outputs), outputs
    assert any("lost rail0" in errors for _, errors in outputs)


def test_a_rail_missing_at_the_start_is_routed_around(cluster):
    cluster.control("on", "n2", "ip", "link", "set", "rail1", "down")
    with FabricJob(cluster, HOSTS, MATRIX, "-n", 90, "-b", 1 << 18) as job:
        outputs = job.finish()
    assert all("done 8" in output for output, _ in outputs.values())
    assert "n2 has no interface on rail 1" in outputs[0][1]


def test_strangers_are_dropped_and_delay_nobody(cluster):
    def intrude(host):
        stranger = cluster.start(["python3", "-c", STRANGER], host=host)
        assert int(stranger.stdout.readline()) >= 1
        return stranger

    gate = 'if [ "$COLL_TOPO_RANK" = 1 ]; then read -r _; fi; exec "$@"'
    with FabricJob(cluster, ["n1", "n2"], "sh", "-c", gate, "-", SCENARIOS, "pause") as job:
        strangers = [intrude(None)]  # on the rendezvous
        print(file=job.ranks[1].stdin, flush=True)
        job.await_ready()
        strangers += [intrude("n1"), intrude("n2")]
        for rank in job.ranks:
            print(file=rank.stdin, flush=True)
        assert [rank.wait(timeout=20) for rank in job.ranks] == [0, 0]
        for stranger in strangers:
            stranger.communicate(timeout=10)


def rail_bytes(cluster, rail):
    return sum(sent for (_, name), sent in cluster.bytes_sent().items() if name == rail)


def test_rails_with_only_ipv6(cluster):
    for host in 1, 2:
        for rail in 0, 1:
            script = f"ip -4 address flush rail{rail}"
            script += f"; sysctl -qw net.ipv6.conf.rail{rail}.disable_ipv6=0"
            script += f"; ip address add fd00:{rail}::{host}/64 dev rail{rail} nodad"
            cluster.control("on", f"n{host}", "sh", "-c", script)
    with FabricJob(cluster, ["n1", "n2"], MATRIX, "-n", 60, "-b", 1 << 20) as job:
        assert all("done 2" in output for output, _ in job.finish().values())
    assert min(rail_bytes(cluster, "rail0"), rail_bytes(cluster, "rail1")) > 1 << 20


@pytest.mark.heavy
def test_a_rail_among_very_many_interfaces(cluster):
    script = "for i in $(seq 60); do ip link add a$i up type veth peer name b$i"
    script += "; ip address add 172.20.$i.1/24 dev a$i; ip link set b$i up; done"
    script += "; ip link add link rail1 name last up type macvlan; ip address add $0 dev last"
    for host in 1, 2:
        cluster.control("on", f"n{host}", "sh", "-c", script, f"172.21.0.{host}/24")
    env = {"COLL_TOPO_NICS": "last"}
    with FabricJob(cluster, ["n1", "n2"], MATRIX, "-n", 60, "-b", 1 << 20, env=env) as job:
        assert all("done 2" in output for output, _ in job.finish().values())
    assert rail_bytes(cluster, "rail1") > 1 << 20 > rail_bytes(cluster, "rail0")


@pytest.mark.heavy
def test_suspending_the_job_for_longer_than_the_limit_harms_nobody(cluster):
    command = f"srun -N4 --coll-topo {MATRIX} -n 600 -b 262144"
    with cluster.start(command, env={"COLL_TOPO_TIMEOUT": 1.5}) as job:
        assert job.stdout.readline() == "ready\n"
        # Slurm sends SIGTSTP, then SIGSTOP two seconds later.
        cluster.run("job=$(squeue -ho %i); scontrol suspend $job; sleep 5; scontrol resume $job")
        assert job.poll() is None
        assert job.stdout.read().count("done 4") == 4
