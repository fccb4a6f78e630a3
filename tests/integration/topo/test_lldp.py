"""Ethernet fabrics, from what lldpd tells of each host's neighbours."""

import json

import pytest


def neighbour(interface, switch, port, medium=None, role="Bridge"):
    mac = "02:00:00:00:" + ":".join(f"{ord(letter):02x}" for letter in switch[-2:])
    chassis = {"id": {"type": "mac", "value": mac}, "capability": {"type": role, "enabled": True}}
    facts = {"id": {"type": "ifname", "value": port}}
    if medium:
        facts["auto-negotiation"] = {"current": f"{medium} - some cable"}
    return {interface: {"via": "LLDP", "chassis": {switch: chassis}, "port": facts}}


def cluster(medium=None, racks=1):
    """Odd and even hosts are the leaf groups, on two rails, beside slow management switches."""
    return {
        f"n{i}": [
            neighbour("eno1", f"mgmt-{i * racks // 9}", f"ge{i}", "1000BaseTFD"),
            neighbour("ens1", "vm-a", "tap0", role="Station"),
            *(
                neighbour(f"ens{r + 1}", f"leaf{i % 2}{r}", f"Ethernet1/{i}", medium)
                for r in (0, 1)
            ),
        ]
        for i in range(1, 9)
    }


def lldpctl(neighbours):
    return json.dumps({"lldp": {"interface": neighbours}}, indent=2) + "\n"


def files(topo, hosts):
    return [topo.save(lldpctl(rows), f"{host}.json") for host, rows in hosts.items()]


@pytest.mark.parametrize("medium", [None, "100GbaseCR4"])
@pytest.mark.parametrize("racks", [1, 4])
def test_leaves_and_rails(topo, medium, racks):
    paths = files(topo, cluster(medium, racks))
    shown = topo.show(*paths)
    assert [shown["summary"][key] for key in ("compute_hosts", "rails", "leaf_groups")] == [8, 2, 2]
    assert topo.show(json.dumps(shown)) == topo.show(*paths, *paths) == shown
    assert topo.order(json.dumps(shown)) == "n1 n3 n5 n7 n2 n4 n6 n8"
    assert topo.check(*paths) == {}
    assert "what joins them is not stated" in topo.run("show", *paths).stdout


def test_the_host_comes_from_a_label_or_from_its_chassis(topo):
    def labelled(label, text):
        return "".join(f"{label}: {line}" for line in text.splitlines(True))

    def chassis(host):
        return json.dumps({"local-chassis": {"chassis": {host: {"id": {}}}}}, indent=2) + "\n"

    hosts = cluster()
    expected = topo.show(*files(topo, hosts))
    assert topo.show("".join(labelled(h, lldpctl(hosts[h])) for h in hosts)) == expected
    by_srun = "".join(labelled(i, chassis(h) + lldpctl(hosts[h])) for i, h in enumerate(hosts))
    assert topo.show(by_srun) == expected
    for text in (lldpctl(hosts["n1"]) * 2, labelled(0, lldpctl(hosts["n1"]))):
        assert "nothing says which host" in topo.refusal(text)


def test_cabling_faults(topo):
    hosts = cluster("100GbaseCR4")
    hosts["n3"][2:] = [neighbour("ens1", "leaf11", "swp3"), neighbour("ens2", "leaf10", "swp4")]
    del hosts["n4"][3]
    hosts["n6"][2] = neighbour("ens1", "leaf00", "swp6", "25GbaseCR")
    found = topo.check(*files(topo, hosts))
    assert found.keys() == {("swapped-rails", "n3"), ("missing-rail", "n4"), ("slow-link", "n6")}
    assert found["swapped-rails", "n3"].startswith("ens1 is on rail 1 (leaf11 port swp3) and ens2")


def test_slurms_pods_are_not_denied(topo):
    conf = (
        "SwitchName=a Nodes=n[1,3,5,7]\nSwitchName=b Nodes=n[2,4,6,8]\nSwitchName=t Switches=a,b\n"
    )
    paths = files(topo, cluster())
    assert topo.check(conf, *paths) == {}
    wrong = conf.replace("5,7]", "5]").replace("6,8]", "6-8]")
    assert topo.check(wrong, *paths).keys() == {("slurm-disagrees", "n7")}


def test_a_plan_gives_nccl_devices_and_never_interfaces(topo):
    def hcas(*options):
        plan = topo.run("plan", "--json", "--fabric", fabric, "--tasks-per-node=2", *options)
        return json.loads(plan.stdout)["hosts"][0].get("nccl_ib_hca")

    fabric = topo.save(json.dumps(topo.show(*files(topo, cluster()))))
    nics = [
        {"name": f"mlx5_{i}", "interface": name, "rdma": True, "layer": "ethernet"}
        for i, name in enumerate(["eno1", "ens1", "ens2"])
    ]
    node = json.dumps({"version": 1, "kind": "node", "gpus": [{}, {}], "nics": nics})
    assert hcas() is None
    assert hcas("--node", topo.save(node)) == "=mlx5_1:1,mlx5_2:1"


def switches_and_hosts(slow=None):
    """Four leaves in two pods, with two cables on each link. Hosts claim to be bridges."""
    lists = {}

    def join(a, b, medium="400GbaseCR4"):
        ports = [f"swp{len(lists.setdefault(end, [])) + 1}" for end in (a, b)]
        ports[0] = "ens1" if a.startswith("n") else ports[0]
        lists[a].append(neighbour(ports[0], b, ports[1], medium))
        lists[b].append(neighbour(ports[1], a, ports[0], medium))

    for i in range(8):
        join(f"n{i}", f"leaf-l{i % 4}")
    for i in range(8):
        join(f"leaf-l{i % 4}", f"spine-s{i % 2}", "100GbaseCR4" if i == slow else "400GbaseCR4")
    for i in range(4):
        join(f"spine-s{i % 2}", "core-c0")
    for name in lists:
        if not name.startswith("n"):
            lists[name].append(neighbour("eth0", "mgmt-m0", f"swp{len(name)}"))
    return lists


@pytest.mark.parametrize("reporting", ["nlsc", "ns", "nlc"])
def test_switches_give_the_spines(topo, reporting):
    lists = {name: rows for name, rows in switches_and_hosts().items() if name[0] in reporting}
    paths = files(topo, lists)
    shown = topo.show(*paths)
    keys = ("hosts", "switches", "leaf_groups", "pods", "tiers", "oversubscription")
    assert [shown["summary"][key] for key in keys] == [8, 7, 4, 2, 3, 2]
    assert len(shown["links"]) == 12
    assert topo.show(json.dumps(shown), *paths) == shown
    assert topo.order(json.dumps(shown)) == "n0 n4 n2 n6 n1 n5 n3 n7"
    assert topo.check(*paths) == {}


def test_a_slow_uplink_is_found(topo):
    found = topo.check(*files(topo, switches_and_hosts(slow=1)))
    assert list(found) == [("slow-link", "leaf-l1")]
    assert "port 0" not in found["slow-link", "leaf-l1"]
