"""Jobs of the survivor program with faults drawn by chance. Each returns its Outcome."""

import contextlib
import signal
import time
from collections import Counter
from pathlib import Path

from jobs import SURVIVOR, FabricJob, run_local
from support.cluster import Cluster
from support.reducers import summed
from survival import Outcome, check_survival, draw_arguments, draw_kills, events, judge_kills

WORKERS = ["n1", "n2", "n3", "n4", "n5", "n6"]
SPARES = ["n7", "n8"]


def on_loopback(chance, hosts, env=None, longest=0.02):
    layout = "".join(chance.choices(hosts, k=chance.randint(3, 8)))
    kills = draw_kills(chance, len(layout), longest)
    command = [SURVIVOR, *draw_arguments(chance, len(layout), kills)]
    result = run_local(layout, *command, env=env, check=False, timeout=60)
    return judge_kills([result.stdout + result.stderr], len(layout), kills, (layout, command))


def run_on_fabric(chance, cluster, hosts, kills, env, *more):
    command = [SURVIVOR, *draw_arguments(chance, len(hosts), kills), *more]
    with FabricJob(cluster, hosts, *command, env=env) as job:
        output = "".join(out + errors for out, errors in job.finish().values())
    return output, judge_kills([output], len(hosts), kills, (hosts, command))


def on_two_rails(chance, cluster, env=None, longest=0.02):
    hosts = chance.choices(WORKERS[:4], k=chance.randint(3, 8))
    kills = draw_kills(chance, len(hosts), longest)
    return run_on_fabric(chance, cluster, hosts, kills, env)[1]


class Reducer:
    def __init__(self, cluster, host, env):
        self.process = cluster.start("echo $$; exec coll-topo reducer", host=host, env=env)
        self.pid = int(self.process.stdout.readline())  # in the cluster
        self.entry = f"{host} {self.process.stdout.readline().strip().split(' ', 1)[1]}"
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        self.folder = Path("/proc", children.read_text().strip())
        self.when_idle = self.holdings()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=30)

    def holdings(self):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return [len(list((self.folder / kind).iterdir())) for kind in ("task", "fd")]

    def await_rest(self, job):
        """Until it is dead, or holds no thread or descriptor of the job."""
        limit = time.monotonic() + 30
        while self.process.poll() is None and self.holdings() != self.when_idle:
            assert time.monotonic() < limit, f"a reducer has {self.holdings()} left of {job}"
            time.sleep(0.02)


def with_reducers(chance, cluster, env=None):
    """A reducer is killed by a rank that is to die soon after, so the job is still under way."""
    hosts = sorted(WORKERS + chance.sample(WORKERS, k=chance.randint(0, 2)))
    kills = dict(list(draw_kills(chance, len(hosts), 1).items())[: chance.randint(1, 4)])
    with contextlib.ExitStack() as stack:
        reducers = [stack.enter_context(Reducer(cluster, host, env)) for host in SPARES]
        orders = []
        for reducer, rank in zip(reducers[: chance.randint(0, 2)], kills, strict=False):
            moment, delay = kills[rank].rsplit(":", 1)
            kills[rank] = f"{moment}:{int(delay) + int(10 ** chance.uniform(3, 6))}"
            orders.append(f"{moment}:{delay}:{reducer.pid}")
        env = (env or {}) | {
            "COLL_TOPO_REDUCERS": ";".join([str(len(WORKERS)), *(r.entry for r in reducers)]),
            "COLL_TOPO_ALGORITHM": chance.choice(["spare-direct", "spare-leaf"]),
            "COLL_TOPO_VERBOSE": 1,
        }
        output, outcome = run_on_fabric(chance, cluster, hosts, kills, env, *orders)
        for reducer in reducers:
            reducer.await_rest((hosts, kills, orders, output))
        ends = [reducer.process.poll() for reducer in reducers]
    assert set(ends) <= {None, -9} and ends.count(-9) <= len(orders), (ends, output)
    outcome.counts.update({"faults": ends.count(-9), "of reducers": ends.count(-9)})
    outcome.counts["jobs summed by reducers"] += bool(summed(output))
    return outcome


def draw_outage(chance, kind):
    """Returns the ranks' hosts, the rank that is struck, those that must go, and links to cut."""
    # n1 and n3 share a leaf, and keep the most ranks even after a death.
    extra = ["n1", "n3"] if kind == "leaf" else chance.sample(WORKERS[:4], k=chance.randint(0, 2))
    hosts = chance.sample(WORKERS[:4] + extra, k=4 + len(extra))
    target = chance.randrange(len(hosts))
    struck = {"leaf": ["n2", "n4"], "rails": [hosts[target]], "host": [hosts[target]]}.get(kind, [])
    lost = {rank for rank, host in enumerate(hosts) if host in struck} or {target}
    networks = ["rail0", "rail1", "mgmt"][: {"leaf": 2, "rails": 2, "host": 3}.get(kind, 0)]
    return (
        hosts,
        target,
        lost,
        [("leaf1" if kind == "leaf" else hosts[target], n) for n in networks],
    )


def flap(chance, cluster, hosts):
    for _ in range(2):
        link = chance.choice(hosts), "rail1"
        cluster.control(chance.choice(["cut", "down"]), *link)
        time.sleep(chance.uniform(0, 5))
        cluster.control("mend", *link)
        time.sleep(chance.uniform(0, 4))


def with_an_outage(chance, env=None, kinds=("rails", "leaf", "host", "stop", "flap")):
    """A host or a leaf loses its rails, a host all networks, a rank stops, or a rail comes and goes
    before a rank dies. Another rank may die in the recovery."""
    kind = chance.choice(kinds)
    hosts, target, lost, links = draw_outage(chance, kind)
    victims = chance.sample(sorted(set(range(len(hosts))) - lost), k=chance.randint(0, 1))
    kills = [f"{rank}:shrink:{int(10 ** chance.uniform(1, 6.3))}" for rank in victims]
    command = [SURVIVOR, len(hosts) - len(lost) - len(kills), *kills]
    # Only silence needs a short limit, which would hide a wait for the whole of it.
    env = (env or {}) | ({"COLL_TOPO_TIMEOUT": 8} if kind in ("host", "stop") else {})
    with (
        Cluster("--hosts", 4, "--rate", "20mbit") as cluster,
        FabricJob(cluster, hosts, *command, env=env) as job,
    ):
        job.await_ready()
        time.sleep(chance.random() / 4)
        for link in links:
            cluster.control(chance.choice(["cut", "down"]), *link)
        if kind == "flap":
            flap(chance, cluster, hosts)
        if not links:
            job.signal(target, signal.SIGSTOP if kind == "stop" else signal.SIGKILL)
        struck = time.monotonic()
        outputs = job.finish(but=[target] if kind == "stop" else [])
    # A host that is cut off altogether becomes a group of its own.
    texts = ["".join(outputs[rank]) for rank in outputs if rank not in lost]
    check_survival(
        "".join(texts), len(hosts), lost | set(victims), (kind, hosts, lost, kills, outputs)
    )
    outcome = Outcome(
        Counter({"jobs": 1, "faults": 1 + len(kills) + 2 * (kind == "flap"), kind: 1})
    )
    for text in texts:
        for (shrunk, _), (left,) in zip(events(text, "shrunk"), events(text, "left"), strict=False):
            outcome.longest |= {"leaving the old group": left - shrunk}
            if kind in ("rails", "leaf") and not kills:
                outcome.longest |= {"from lost rails to a new group": shrunk - struck}
    return outcome
