"""Dragonflies, whose groups must come out as pods. Host names interleave across the groups."""

import itertools
import json
import random
from xml.etree import ElementTree

import pytest
from support.machines import Fabric
from support.simulator import simulate


def dragonfly(groups, size, cables=1, hosts=2):
    """Groups of `size` switches, all cabled to each other, with `cables` between two groups."""
    fabric, turns = Fabric(pods=0), [itertools.cycle(range(size)) for _ in range(groups)]
    for group in range(groups):
        for a, b in itertools.combinations(range(size), 2):
            fabric.join(f"s{group}-{a}", f"s{group}-{b}")
    for (a, b), _ in itertools.product(itertools.combinations(range(groups), 2), range(cables)):
        fabric.join(f"s{a}-{next(turns[a])}", f"s{b}-{next(turns[b])}")
    for host in range(groups * size * hosts):
        fabric.plug(f"n{host} mlx5_0", f"s{host % groups}-{host // groups % size}")
    return fabric


def dragonfly_plus(groups, leaves=3, rails=1):
    """Groups of leaves and two spines. Like spines of two groups have one cable between them."""
    fabric = Fabric(pods=0)
    for spine in range(2):
        for group, leaf, rail in itertools.product(range(groups), range(leaves), range(rails)):
            fabric.join(f"leaf{group}-{leaf}-{rail}", f"spine{group}-{spine}")
        for a, b in itertools.combinations(range(groups), 2):
            fabric.join(f"spine{a}-{spine}", f"spine{b}-{spine}")
    for host, rail in itertools.product(range(groups * leaves * 2), range(rails)):
        fabric.plug(f"n{host} mlx5_{rail}", f"leaf{host % groups}-{host // groups % leaves}-{rail}")
    return fabric


def assert_groups_are_pods(topo, fabric, groups, shape):
    devices = list(fabric.devices.items())
    fabric.devices = dict(random.Random(1).sample(devices, len(devices)))
    shown = topo.show(fabric)
    assert (shown["summary"]["shape"], shown["summary"]["pods"]) == (shape, groups)
    assert all(host["pod"] == int(host["name"][1:]) % groups for host in shown["hosts"])
    assert topo.show(json.dumps(shown)) == shown
    visited = [int(name[1:]) % groups for name in topo.order(fabric).split()]
    assert len(list(itertools.groupby(visited))) == groups


@pytest.mark.parametrize(
    "groups, size, cables", [(2, 4, 1), (4, 3, 1), (9, 4, 1), (3, 4, 4), (5, 8, 8), (33, 8, 1)]
)
def test_dragonfly(topo, groups, size, cables):
    fabric = dragonfly(groups, size, cables)
    assert_groups_are_pods(topo, fabric, groups, "dragonfly")
    assert topo.check(fabric) == {}


@pytest.mark.parametrize("groups, rails", [(2, 1), (5, 1), (4, 4)])
def test_dragonfly_plus(topo, groups, rails):
    fabric = dragonfly_plus(groups, rails=rails)
    assert_groups_are_pods(topo, fabric, groups, "dragonfly+")
    assert topo.check(fabric) == {}


def test_a_dragonfly_with_a_lost_cable_and_an_empty_switch(topo):
    fabric = dragonfly(5, 6)
    fabric.cut("s1-0", "s1-1")
    for host in (27, 57):
        fabric.cut(f"n{host} mlx5_0")
    assert_groups_are_pods(topo, fabric, 5, "dragonfly")
    assert topo.check(fabric).keys() == {("few-uplinks", "s1-0"), ("few-uplinks", "s1-1")}


def test_the_global_links_limit_the_bisection_and_are_drawn(topo):
    fabric = dragonfly_plus(4, leaves=6)
    assert topo.show(fabric)["summary"]["bisection_mbit"] == 2 * 2 * 2 * 200_000
    picture = ElementTree.fromstring(topo.run("show", "--svg", "-", topo.save(fabric)).stdout)
    assert sum("Q" in shape.get("d", "") for shape in picture) == 6


def test_a_stray_cable_between_spines_leaves_a_tree_as_it_is(topo):
    fabric = Fabric(rails=1)
    fabric.join("spine0-0-0", "spine1-0-0")
    summary = topo.show(fabric)["summary"]
    assert summary["pods"] == 2 and "shape" not in summary


def cables_between(fabric, host, other):
    """On the shortest path from one's leaf to the other's."""
    start, goal = (fabric.devices[f"{name} mlx5_0"].cables[1][0] for name in (host, other))
    reached, hops = {start}, 0
    while goal not in reached:
        reached |= {far for near in reached for far, _, _ in near.cables.values()}
        hops += 1
    return hops


def extra_hops(fabric, order, groups, direct):
    steps = zip(order, order[1:] + order[:1], strict=True)
    between = [(a, b) for a, b in steps if (int(a[1:]) - int(b[1:])) % groups]
    return sum(cables_between(fabric, a, b) - direct for a, b in between)


def test_a_ring_leaves_each_group_where_a_global_link_starts(topo):
    fabric = dragonfly(9, 8)
    plan = json.loads(topo.run("plan", "--json", "--fabric", topo.save(fabric)).stdout)
    order, (ring,) = [host["host"] for host in plan["hosts"]], plan["axes"]
    assert ring["before"]["extra_hops"] == extra_hops(fabric, [f"n{i}" for i in range(144)], 9, 1)
    assert ring["after"]["extra_hops"] == extra_hops(fabric, order, 9, 1) <= 2


def test_groups_without_a_global_link_between_them_are_farther(topo):
    fabric = dragonfly_plus(6)
    for group, spine in itertools.product(range(6), range(2)):
        fabric.cut(f"spine{group}-{spine}", f"spine{(group + 1) % 6}-{spine}")
    by_group = sorted((f"n{i}" for i in range(36)), key=lambda name: int(name[1:]) % 6)
    assert extra_hops(fabric, by_group, 6, 3) == 6
    assert extra_hops(fabric, topo.order(fabric).split(), 6, 3) == 0


@pytest.mark.parametrize(
    "fabric, hosts, cables", [(dragonfly(2, 4), 16, 1), (dragonfly_plus(2), 12, 2)]
)
def test_a_simulated_all_to_all_is_bound_by_the_global_links(topo, fabric, hosts, cables):
    size = 12 << 24
    across = (hosts // 2) ** 2 * size / hosts
    row = simulate(size, "alltoall", "--fabric", topo.save(fabric))
    assert row["seconds"] == pytest.approx(across / (cables * 25e9), rel=0.05)
