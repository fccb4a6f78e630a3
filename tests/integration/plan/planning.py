"""Runs `coll-topo plan`, makes fabrics for it, and scores orders without the product's help."""

import collections
import functools
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

from support.machines import Fabric

CORPUS = Path(os.environ.get("CT_CORPUS", "/nonexistent"))
SELENE = CORPUS / "ibnetdiscover/selene-compute-8rail.txt"


def run(*arguments, **options):
    command = ["coll-topo", "plan", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def plan(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def host_order(planned):
    return [host for host, _ in itertools.groupby(rank["host"] for rank in planned["ranks"])]


def write_fabric(path, group_of, rails, groups_per_pod, swapped=()):
    """Writes ibnetdiscover's view of a rail-optimised tree, with host i, "n<i>", in leaf group
    group_of[i]. Hosts in `swapped` have their first two cables exchanged."""
    fabric = Fabric(pods=0)
    for host, group in enumerate(group_of):
        for adapter in range(rails):
            rail = adapter ^ 1 if host in swapped and adapter < 2 else adapter
            fabric.plug(f"n{host} mlx5_{adapter}", f"leaf{group}r{rail}")
    groups = sorted(set(group_of))
    for rail in range(rails):
        for group in groups * 2:
            fabric.join(f"leaf{group}r{rail}", f"spine{group // groups_per_pod}r{rail}")
        for pod in sorted({group // groups_per_pod for group in groups}):
            fabric.join(f"spine{pod}r{rail}", "core")
    path.write_text(fabric.ibnetdiscover())
    return path


class Yardstick:
    """Switch tiers between hosts, by shortest paths from their mlx5_0 in an ibnetdiscover dump."""

    def __init__(self, path):
        self.peers, self.leaf = collections.defaultdict(set), {}
        switch = None
        for line in Path(path).read_text().splitlines():
            if line.startswith(("Switch", "Ca")):
                switch = line.split('"')[1] if line.startswith("Switch") else None
            elif switch and line.startswith("["):
                _, peer, _, description, *_ = line.split('"')
                if peer.startswith("S-"):
                    self.peers[switch].add(peer)
                elif description.split()[1:] == ["mlx5_0"]:
                    self.leaf[description.split()[0]] = switch
        self.hops_from = functools.cache(self.search)

    def search(self, start):
        hops, queue = {start: 0}, [start]
        for switch in queue:
            for peer in self.peers[switch] - hops.keys():
                hops[peer] = hops[switch] + 1
                queue.append(peer)
        return hops

    def tiers(self, a, b):
        return self.hops_from(self.leaf[a])[self.leaf[b]] // 2

    def score(self, order, ring):
        """10 for each tier on a ring's edges, and 1 for each on the pipeline's."""
        score = sum(self.tiers(a, b) for a, b in zip(order, order[ring:], strict=False))
        for i, host in enumerate(order):
            score += 10 * self.tiers(host, order[i - i % ring + (i + 1) % ring])
        return score

    def leaf_order(self, hosts):
        """Sorted by pod and leaf, each where it first appears."""

        def first_within(host, tiers):
            return next(i for i, other in enumerate(hosts) if self.tiers(host, other) <= tiers)

        return sorted(hosts, key=lambda host: (first_within(host, 1), first_within(host, 0)))


Allocation = collections.namedtuple("Allocation", "shape ring name_order annealed nodes hosts")


def selene_allocations():
    for line in (CORPUS / "selene-allocations.tsv").read_text().splitlines():
        if line.startswith("tp="):
            shape, name_order, _, annealed, nodes = line.split("\t")
            hosts = [f"luna-{number}" for number in re.findall(r"\d+", nodes)]
            ring = int(re.search(r"dp=(\d+)", shape)[1])
            yield Allocation(shape, ring, int(name_order), int(annealed), nodes, hosts)


def random_allocations(yardstick, generator, count):
    """Most of a random run of the hosts, as a busy scheduler leaves them: (ring, hosts)."""
    everyone = sorted(yardstick.leaf, key=lambda name: int(re.search(r"\d+", name)[0]))
    for _ in range(count):
        ring = generator.choice([4, 6, 8, 12, 16, 24, 32])
        size = ring * generator.randint(3, min(32, len(everyone) * 4 // 5 // ring))
        span = min(len(everyone), int(size * generator.uniform(1.1, 1.7)))
        start = generator.randint(0, len(everyone) - span)
        chosen = sorted(generator.sample(range(start, start + span), size))
        yield ring, [everyone[i] for i in chosen]
