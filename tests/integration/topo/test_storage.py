"""Storage and management switches that compute hosts are on too."""

import itertools

import pytest
from support.machines import Fabric

TREE = "SwitchName=a Nodes=n[1,3]\nSwitchName=b Nodes=n[2,4]\nSwitchName=top Switches=a,b\n"


def layout(shown):
    keys = ("compute_hosts", "rails", "leaf_groups", "pods", "tiers", "bisection_mbit")
    hosts = {
        host["name"]: (host["group"], host["pod"]) for host in shown["hosts"] if host["compute"]
    }
    return [shown["summary"][key] for key in keys], hosts


def storage(shown):
    return {switch["name"] for switch in shown["switches"] if switch.get("storage")}


UPLINKS = [[], ["spine0-0-0"], ["spine0-0-0", "spine1-0-0"], ["core0-0-0"], ["leaf0-0"]]


@pytest.mark.parametrize(
    "rails, rate, uplinks, filers",
    list(itertools.product([1, 4], ["4xHDR", "4xEDR"], UPLINKS, [0, 20])),
)
def test_a_switch_that_all_hosts_share(topo, rails, rate, uplinks, filers):
    fabric = Fabric(rails=rails)
    expected = layout(topo.show(fabric))
    for host in range(1, 17):
        fabric.plug(f"n{host} mlx5_9", "store", rate)
    for filer in range(filers):
        fabric.plug(f"filer{filer} mlx5_0", "store", rate)
    for uplink in uplinks:
        fabric.join("store", uplink, rate)
    shown = topo.show(fabric)
    assert (layout(shown), storage(shown)) == (expected, {"store"})
    assert topo.check(fabric) == {}


@pytest.mark.parametrize(
    "cables",
    [
        lambda host: [("store", "4xNDR")],
        lambda host: [("store", "4xHDR")] * 2,
        lambda host: [("store", "4xHDR"), ("store2", "4xHDR")],
        lambda host: [("store" if host <= 8 else "store2", "4xHDR")],
        lambda host: [("store", "4xHDR")] * (host != 6),
    ],
    ids=["faster", "two ports", "two switches", "a switch a pod", "one host left out"],
)
@pytest.mark.parametrize("uplinked", [False, True])
def test_other_shapes_of_storage(topo, cables, uplinked):
    fabric = Fabric(rails=1)
    expected = layout(topo.show(fabric))
    for host in range(1, 17):
        for i, (switch, rate) in enumerate(cables(host)):
            fabric.plug(f"n{host} mlx5_{8 + i}", switch, rate)
    for i, switch in enumerate(name for name in list(fabric.devices) if "store" in name):
        fabric.plug(f"filer mlx5_{i}", switch, "4xNDR")
        if uplinked:
            fabric.join(switch, "spine0-0-0")
    assert layout(topo.show(fabric)) == expected
    assert topo.check(fabric) == {}


def test_a_shared_switch_on_one_of_several_subnets(topo):
    fabric = Fabric(pods=1, rails=4)
    expected = layout(topo.show(fabric))
    for name in [f"n{host}" for host in range(1, 9)] + ["filer1", "filer2", "filer3"]:
        fabric.plug(f"{name} mlx5_9", "store")
    fabric.join("store", "spine0-0-0")
    assert layout(topo.show(fabric)) == expected


def test_faults_still_show_beside_a_shared_switch(topo):
    fabric = Fabric()
    for host in range(1, 17):
        fabric.plug(f"n{host} mlx5_9", "store")
    fabric.cut("n5 mlx5_1")
    fabric.move("n9 mlx5_0", "leaf0-0")
    assert topo.check(fabric).keys() == {("missing-rail", "n5"), ("wrong-leaf", "n9")}


def test_rails_that_span_slow_rack_switches_stay_rails(topo):
    fabric = Fabric(pods=1, hosts=8, rails=2)
    expected = layout(topo.show(fabric))
    for host in range(16):
        fabric.plug(f"n{host + 1} mlx5_9", f"rack{host // 4}", "4xQDR")
    for rack in range(4):
        fabric.join(f"rack{rack}", "spine0-0-0", "4xQDR")
    assert layout(topo.show(fabric)) == expected


def test_a_slower_switch_with_servers_beside_one_leaf_group(topo):
    fabric = Fabric(pods=1, groups=1)
    for name in ("n1", "n2", "n3", "n4", "filer"):
        fabric.plug(f"{name} mlx5_9", "store", "4xEDR")
    fabric.join("store", "spine0-0-0")
    assert storage(topo.show(fabric)) == {"store"} and topo.check(fabric) == {}


@pytest.mark.parametrize("groups, strays", [(1, 1), (3, 1), (3, 2)])
def test_stray_cables_to_an_empty_switch_make_no_storage(topo, groups, strays):
    fabric = Fabric(pods=1, groups=groups, hosts=8)
    fabric.join("empty", "spine0-1-0")
    for host in range(1, strays + 1):
        fabric.move(f"n{host} mlx5_1", "empty")
    assert storage(topo.show(fabric)) == set()


@pytest.mark.parametrize(
    "extra",
    [
        "SwitchName=all Nodes=n[1-4]\n",
        "SwitchName=all Nodes=n[1-4],login\nSwitchName=root Switches=top,all\n",
        "SwitchName=all Nodes=n[1-4]\nSwitchName=also Nodes=n[1-4]\n",
    ],
)
def test_a_slurm_leaf_that_lists_every_host(topo, extra):
    for conf in (TREE + extra, extra + TREE):
        assert topo.order(conf) == "n1 n3 n2 n4"
        assert "are on two leaves" in topo.run("plan", "--fabric", topo.save(conf)).stderr
        assert topo.check(conf) == {}


@pytest.mark.parametrize("leaves", [2, 4])
def test_management_switches_that_cut_across_the_leaves(topo, leaves):
    hosts = 4 * leaves
    groups = [
        [f"n{host}" for host in range(leaf, hosts + 1, leaves)] for leaf in range(1, leaves + 1)
    ]
    conf = "".join(f"SwitchName=l{i} Nodes={','.join(group)}\n" for i, group in enumerate(groups))
    conf += f"SwitchName=spine Switches=l[0-{leaves - 1}]\nSwitchName=m1 Nodes=n[1-{hosts // 2}]\n"
    conf += f"SwitchName=m2 Nodes=n[{hosts // 2 + 1}-{hosts}]\nSwitchName=m Switches=m[1-2]\n"
    assert topo.order(conf).split() == [host for group in groups for host in group]
    assert "are on two leaves" in topo.run("plan", "--fabric", topo.save(conf)).stderr
