"""The hierarchy that is derived from cabling, and what `check` says of it."""

import itertools
import random
import re

import pytest
from support.machines import FIRST_GUID, Fabric


def figures(shown):
    keys = ("compute_hosts", "rails", "leaf_groups", "pods", "tiers")
    return tuple(shown["summary"][key] for key in keys)


def rails_by_leaf(shown):
    return {switch["name"]: switch["rail"] for switch in shown["switches"] if "rail" in switch}


@pytest.mark.parametrize("seed", range(20))
def test_random_healthy_fabric(topo, seed):
    chance = random.Random(seed)
    pods, groups = chance.randint(1, 4), chance.randint(2, 4)
    hosts, rails = chance.randint(1, 7), chance.choice([1, 2, 4, 8])
    fabric = Fabric(pods, groups, hosts, rails)
    fabric.devices = dict(chance.sample(list(fabric.devices.items()), len(fabric.devices)))
    shown = topo.show(fabric)
    assert figures(shown) == (pods * groups * hosts, rails, pods * groups, pods, 2 + (pods > 1))
    assert [host["group"] for host in shown["hosts"]] == [
        i // hosts for i in range(len(shown["hosts"]))
    ]
    assert all(name.endswith(f"-{rail}") for name, rail in rails_by_leaf(shown).items())
    assert topo.show(fabric.ports())["summary"] == shown["summary"]
    assert topo.check(fabric) == {}


def test_bandwidths(topo):
    summary = topo.show(Fabric(pods=1, groups=4, hosts=8, rails=2))["summary"]
    assert summary["oversubscription"] == 2  # eight hosts on four uplinks
    assert summary["bisection_mbit"] == 2 * 2 * 4 * 200_000


def test_rails_follow_cables_where_names_differ(topo):
    fabric = Fabric(pods=1, rails=2)
    for host in range(5, 9):
        fabric.devices[f"n{host} mlx5_0"].description = f"n{host} ibp9s0"
        fabric.devices[f"n{host} mlx5_1"].description = f"n{host} ibp3s0"
    fabric.devices["n2 mlx5_0"].description = "n2 HCA-3"
    fabric.devices["n2 mlx5_1"].description = "n2 HCA-7"
    assert rails_by_leaf(topo.show(fabric)) == {f"leaf{g}-{r}": r for g in (0, 1) for r in (0, 1)}
    assert topo.check(fabric) == {}


def test_hosts_on_spines_and_cores_do_not_flatten_the_tiers(topo):
    fabric = Fabric(rails=4)
    fabric.plug("manager mlx5_0", "core0-0-0")
    fabric.plug("login mlx5_0", "spine0-0-0")
    assert figures(topo.show(fabric)) == (16, 4, 4, 2, 3)
    assert topo.check(fabric) == {}


def test_stray_cables_fuse_neither_groups_nor_pods(topo):
    fabric = Fabric(rails=4)
    fabric.move("n1 mlx5_2", "leaf3-2")
    fabric.cut("leaf0-1", "spine0-1-0")
    fabric.join("leaf0-1", "spine1-1-0")
    assert figures(topo.show(fabric)) == (16, 4, 4, 2, 3)
    assert "move that cable to leaf0-2" in topo.check(fabric)["wrong-leaf", "n1"]


def test_storage_carries_no_rail(topo):
    storage = Fabric(pods=1, groups=1, hosts=16, rails=1, first_guid=2 * FIRST_GUID)
    for device in storage.devices.values():
        device.description = device.description.replace("mlx5_0", "mlx5_8").replace("leaf", "disk")
    for sources in [(storage, Fabric()), (Fabric().ibnetdiscover() + storage.ibnetdiscover(),)]:
        shown = topo.show(*sources)
        assert figures(shown) == (16, 2, 4, 2, 3)
        assert "disk0-0" not in rails_by_leaf(shown)
        assert topo.check(*sources) == {}


def test_rails_on_separate_subnets_all_count(topo):
    assert figures(topo.show(Fabric(pods=1, rails=4))) == (8, 4, 2, 1, 2)


def test_blocks_merge_with_a_sweep_under_slurms_names(topo):
    fabric = Fabric(pods=1, hosts=2)
    for device in fabric.devices.values():
        device.description = device.description.replace(" mlx", ".Example.org mlx")
    shown = topo.show(fabric, "BlockName=a Nodes=n[1,3]\nBlockName=b Nodes=n[2,4]\n")
    places = [(host["name"], host["group"], host["block"]) for host in shown["hosts"]]
    assert places == [("n1", 0, 0), ("n2", 0, 1), ("n3", 1, 0), ("n4", 1, 1)]


def test_one_sweep_given_twice_counts_once(topo):
    assert topo.show(Fabric(), Fabric().ports()) == topo.show(Fabric())


def test_swapped_cables(topo):
    fabric = Fabric(rails=4)
    fabric.move("n6 mlx5_0", "leaf1-3")
    fabric.move("n6 mlx5_3", "leaf1-0")
    result = topo.run("check", "--fabric", topo.save(fabric), status=1)
    assert result.stdout == (
        "n6: mlx5_0 port 1 is on rail 3 (leaf1-3 port 9) and mlx5_3 port 1 on rail 0 "
        "(leaf1-0 port 9), the reverse of its peers; swap the two cables\n1 fault found.\n"
    )


@pytest.mark.parametrize("host", [1, 2, 3, 4])
def test_swap_in_a_group_of_two(topo, host):
    fabric, group = Fabric(hosts=2), (host - 1) // 2
    fabric.move(f"n{host} mlx5_0", f"leaf{group}-1")
    fabric.move(f"n{host} mlx5_1", f"leaf{group}-0")
    assert topo.check(fabric).keys() == {("swapped-rails", f"n{host}")}


def test_whole_group_swapped_against_its_spines(topo):
    fabric = Fabric(pods=1, groups=3)
    for host in range(9, 13):
        fabric.move(f"n{host} mlx5_0", "leaf2-1")
        fabric.move(f"n{host} mlx5_1", "leaf2-0")
    assert topo.check(fabric).keys() == {("swapped-rails", "n[9-12]")}


def test_three_cables_rotated(topo):
    fabric = Fabric(rails=4)
    for rail in range(3):
        fabric.move(f"n1 mlx5_{rail}", f"leaf0-{(rail + 1) % 3}")
    assert topo.check(fabric)["wrong-leaf", "n1"].count("move that cable") == 3


@pytest.mark.parametrize("rails", [2, 8])
def test_missing_rail(topo, rails):
    fabric = Fabric(rails=rails)
    fabric.cut("n5 mlx5_1")
    for host in range(13, 17):
        fabric.cut(f"n{host} mlx5_0")
    fabric.remove("leaf3-0")
    found = topo.check(fabric)
    assert found.keys() == {("missing-rail", "n5"), ("missing-rail", "n[13-16]")}
    assert "rail 1 (leaf1-1), where its peers have mlx5_1" in found["missing-rail", "n5"]
    assert "rail 0" in found["missing-rail", "n[13-16]"]


@pytest.mark.parametrize("rate", ["4xEDR", "2xHDR", "1xSDR"])
def test_slow_or_narrow_links(topo, rate):
    fabric = Fabric()
    fabric.move("n3 mlx5_1", "leaf0-1", rate)
    fabric.cut("leaf2-0", "spine1-0-1")
    fabric.join("leaf2-0", "spine1-0-1", rate)
    found = topo.check(fabric)
    assert found.keys() == {("slow-link", "n3"), ("slow-link", "leaf2-0")}
    assert f"mlx5_1 port 1 runs at {rate}" in found["slow-link", "n3"]


def test_leaf_short_of_uplinks(topo):
    fabric = Fabric()
    fabric.cut("leaf1-1", "spine0-1-1")
    text = "has 3 of the 4 uplinks that its peers have; check its cables to spine0-1-1"
    assert topo.check(fabric) == {("few-uplinks", "leaf1-1"): text}


@pytest.mark.parametrize(
    "description",
    ["MT4129 ConnectX7   Mellanox Technologies", "localhost {}", "ubuntu {}", "", "{}"],
)
def test_unnamed_adapters_make_no_host(topo, description):
    fabric = Fabric()
    for host in (1, 5):
        for device in ("mlx5_0", "mlx5_1"):
            fabric.devices[f"n{host} {device}"].description = description.format(device)
    assert topo.show(fabric)["summary"]["hosts"] == 14
    assert [kind for kind, _ in topo.check(fabric)] == ["unnamed-adapter"] * 4


def test_slurm_topology_against_the_sweep(topo):
    fabric = topo.save(Fabric())
    conf = topo.run("show", "--topology-conf", fabric).stdout
    assert topo.check(fabric, conf) == {}
    moved = conf.replace("n[1-4]", "n[1-3],n99").replace("n[5-8]", "n[4-8]")
    found = topo.check(fabric, moved.replace("n[13-16]", "n[13-15]"))
    assert found.keys() == {("slurm-disagrees", name) for name in ("n4", "n99", "n16")}
    assert "under leaf1 in Slurm" in found["slurm-disagrees", "n4"]
    wrong_pods = conf.replace("leaf[0-1]", "leaf[0-2]").replace("leaf[2-3]", "leaf3")
    assert ("slurm-disagrees", "n[9-12]") in topo.check(fabric, wrong_pods)


def test_slurm_blocks_against_nvlink_domains(topo):
    nodes = [
        f'{{"version": 1, "kind": "node", "name": "n{i}", "nvlink_domain": "rack{i % 2}.7"}}'
        for i in range(1, 7)
    ]
    conf = topo.run("show", "--topology-conf", *map(topo.save, nodes)).stdout
    assert "BlockName=rack1.7 Nodes=n[1,3,5]\n" in conf and conf.endswith("BlockSizes=3\n")
    assert topo.check(conf, *nodes) == {}
    wrong = "BlockName=a Nodes=n[1,3,5,6]\nBlockName=b Nodes=n[2,4]\n"
    assert topo.check(wrong, *nodes).keys() == {("slurm-disagrees", "n6")}


def test_host_under_two_leaves(topo):
    conf = "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[3-5]\nSwitchName=t Switches=a,b\n"
    assert figures(topo.show(conf)) == (5, 1, 2, 1, 2)
    assert topo.check(conf).keys() == {("wrong-leaf", "n3")}


def test_switch_cycle(topo):
    conf = "SwitchName=a Nodes=n1\nSwitchName=b Switches=a,c\nSwitchName=c Switches=b\n"
    assert "cycle" in topo.run("show", topo.save(conf)).stdout
    assert topo.check(conf).keys() == {("loop", "b")}


def test_unbalanced_tree(topo):
    conf = "".join(f"SwitchName=l{i} Nodes=n{i}\n" for i in (1, 2, 3))
    shown = topo.show(conf + "SwitchName=top Switches=l1,pod\nSwitchName=pod Switches=l[2-3]\n")
    assert [host["pod"] for host in shown["hosts"]] == [0, 1, 1]


@pytest.mark.parametrize("lacking", range(3))
def test_missing_adapter_among_several_on_one_switch(topo, lacking):
    fabric = Fabric(pods=0)
    for host, device in itertools.product((1, 2), range(3)):
        if (host, device) != (2, lacking):
            fabric.plug(f"n{host} mlx5_{device}", "only")
    assert re.findall(r"mlx5_\d", topo.check(fabric)["missing-rail", "n2"]) == [f"mlx5_{lacking}"]
    for device in fabric.devices.values():
        device.description = device.description.replace("n2 mlx5_", "n2 ibp7s")
    assert "where its peers have 3;" in topo.check(fabric)["missing-rail", "n2"]


def test_the_limit_of_tiers(topo):
    def chain(length):
        links = "".join(f"SwitchName=s{i} Switches=s{i - 1}\n" for i in range(1, length))
        return "SwitchName=s0 Nodes=n1\n" + links

    assert topo.show(chain(8))["summary"]["switches"] == 8
    cabled = Fabric(pods=0)
    cabled.plug("n1 mlx5_0", "s0")
    for i in range(12):
        cabled.join(f"s{i}", f"s{i + 1}")
    for text in (chain(9), chain(100_001), cabled):
        assert "bad: switch s8 is in tier 9, past the limit of 8 tiers" in topo.refusal(text)


def test_a_tree_without_rates_claims_no_bandwidth_and_no_rails(topo):
    conf = "SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2\nSwitchName=t Switches=a,b\n"
    summary = topo.show(conf)["summary"]
    assert (summary["oversubscription"], summary["bisection_mbit"]) == (None, None)
    assert not re.search("block|rail", topo.run("show", topo.save(conf)).stdout)
