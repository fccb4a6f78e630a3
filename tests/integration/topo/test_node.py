"""The live probe, on a stand-in NVML and a machine that hwloc takes from XML."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.machines import hwloc_xml

SOURCE = Path(__file__).parents[3]


@pytest.fixture
def probe(topo):
    def run(gpus="", *options, machine=None, **env):
        env["LD_LIBRARY_PATH"] = Path(os.environ["CT_BUILD"], "tests/support/nvml/.libs")
        env |= {"NVML_STANDIN": gpus, "HWLOC_XMLFILE": topo.save(machine or hwloc_xml())}
        return json.loads(topo.run("show", "--json", *options, env=env).stdout)

    return run


def four(settings=""):
    return ";".join(f"uuid=GPU-{letter * 8} {settings}" for letter in "abcd")


def pairs(node):
    return [node["nics"][gpu["nic"]]["name"] for gpu in node["gpus"]]


def test_this_machine(topo):
    node = json.loads(topo.run("show", "--json").stdout)
    cores = ",".join(run["cores"] for run in node["cpus"]).replace("+", ",")
    assert set(map(int, cores.split(","))) >= os.sched_getaffinity(0)
    assert node["name"] == os.uname().nodename


def test_the_probe_and_the_reader_agree_on_a_machine(probe, topo):
    machine = hwloc_xml(nics=(0, 0, 1), down=[1], links=[(0, 1), (0, 1), (2, 3)])
    live, read = probe(machine=machine), topo.show(machine)
    assert live["summary"]["nvlink_domains"] == [2, 2]
    assert all(live[key] == read[key] for key in ("summary", "numa", "cpus", "gpus", "nics"))


def test_without_a_driver_gpus_come_from_the_pci_bus(probe):
    node = probe()
    assert (node["summary"]["gpus"], node["summary"]["nvlink_domains"]) == (4, [])
    assert node["cpus"] == [{"numa": 0, "cores": "0+4,1+5"}, {"numa": 1, "cores": "2+6,3+7"}]
    assert pairs(node) == ["mlx5_0", "mlx5_0", "mlx5_1", "mlx5_1"]
    assert node["nics"][1]["guid"] == "0x0002c90300000002"


@pytest.mark.parametrize("driver", ["", "old=1", "sm=90", "sm=100"])
def test_nvswitch(probe, driver):
    node = probe(four(f"switch=18 {driver}"))
    assert node["nvswitch"] and node["gpus"][1]["links"] == [18, 0, 18, 18]


def test_ring_is_one_domain_but_no_clique(probe):
    node = probe("peers=1,1,3;peers=0,0,2;peers=1,3;peers=0,2")
    assert node["summary"]["nvlink_domains"] == [4]
    assert node["gpus"][0]["links"] == [0, 2, 0, 1]


def test_gpus_are_in_pci_order_whatever_nvml_says(probe):
    node = probe("bus=0000:AF:00.0 uuid=GPU-b numa=1;bus=0000:10:00.0 uuid=GPU-a")
    found = [(gpu["bus_id"], gpu["uuid"], gpu["numa"]) for gpu in node["gpus"]]
    assert found == [("0000:10:00.0", "GPU-a", 0), ("0000:af:00.0", "GPU-b", 1)]


def test_multi_node_domains(probe):
    def domain(settings):
        return probe(four(f"switch=18 {settings}")).get("nvlink_domain")

    assert domain("cluster=171 clique=32766") == "abababab-abab-abab-abab-abababababab.32766"
    assert len({domain(f"cluster={a} clique={b}") for a in (1, 2) for b in (7, 32766)}) == 4
    assert domain("cluster=0 clique=32766") is None
    assert domain("cluster=1 clique=1 state=2") is None


def test_only_what_the_step_may_use(probe):
    gpus = "uuid=GPU-a denied=1;uuid=GPU-b peers=3;uuid=GPU-c;uuid=GPU-d peers=1"

    def uuids(**env):
        return "".join(gpu["uuid"][-1] for gpu in probe(gpus, **env)["gpus"])

    assert uuids() == "bcd" and probe(gpus)["hidden_gpus"] == 1
    assert uuids(CUDA_VISIBLE_DEVICES="2,0") == "bd"
    assert uuids(CUDA_VISIBLE_DEVICES="GPU-c,9,0") == "c"
    assert uuids(CUDA_VISIBLE_DEVICES="") == uuids(CUDA_VISIBLE_DEVICES="NoDevFiles") == ""
    assert probe(gpus, CUDA_VISIBLE_DEVICES="0,2")["summary"]["nvlink_domains"] == [2]
    limited = hwloc_xml().replace('allowed_cpuset="0xff"', 'allowed_cpuset="0x44"')
    node = probe(gpus, machine=limited)
    assert node["cpus"] == [{"numa": 1, "cores": "2+6"}] and node["gpus"][0]["numa"] == 0


def test_dead_and_excluded_nics_are_not_paired(probe):
    machine = hwloc_xml(nics=(0, 0, 1, 1), down=[0])
    assert sorted(set(pairs(probe(machine=machine)))) == ["mlx5_1", "mlx5_2", "mlx5_3"]
    assert (
        pairs(probe(machine=machine, COLL_TOPO_NICS="^mlx5_3")) == ["mlx5_1"] * 2 + ["mlx5_2"] * 2
    )


def test_override_pairs_and_adds_no_gpu(probe, topo):
    stated = {"0000:10:00.0": "mlx5_1", "GPU-bbbbbbbb": "0000:50:00.0", "0000:99:00.0": "mlx5_0"}
    path = topo.save(json.dumps({"version": 1, "pairs": stated}))
    machine = hwloc_xml(nics=(0, 0, 1, 1))
    assert pairs(probe(four(), "--override", path, machine=machine)) == [
        f"mlx5_{i}" for i in (1, 0, 2, 3)
    ]
    assert pairs(probe(four(), "--override", path, machine=machine, CUDA_VISIBLE_DEVICES=1)) == [
        "mlx5_0"
    ]


def test_vendor_file_without_classes_reveals_a_hidden_pci_tree(probe, topo):
    switches = "".join(
        f'<cpu numaid="{i}"><pci busid="ffff:ff:0{i}.0"><pci busid="0000:1{i}:00.0"/>'
        f'<pci busid="0000:5{1 - i}:00.0"/></pci></cpu>'
        for i in (0, 1)
    )
    flat, path = hwloc_xml(gpus=(0, 0), nics=(0, 0)), topo.save(f"<system>{switches}</system>")
    assert pairs(probe(machine=flat)) == ["mlx5_0", "mlx5_1"]
    node = probe(machine=flat, NCCL_TOPO_FILE=path)
    assert pairs(node) == ["mlx5_1", "mlx5_0"] and node["gpus"][1]["numa"] == 1
    assert pairs(probe(machine=flat, NCCL_TOPO_FILE="/nonexistent")) == ["mlx5_0", "mlx5_1"]


def test_check_flags_the_odd_node(topo):
    usual = {"gpus": (0, 1), "links": [(0, 1)] * 2}
    changes = [{}, {"nics": (1, 0)}, {}, {"down": [1]}, {"links": [(0, 1)]}, {}]
    paths = [
        topo.save(hwloc_xml(**usual | change), f"n{i}.xml") for i, change in enumerate(changes)
    ]
    assert topo.check(paths[0], paths[2]) == {}
    assert topo.check(*paths).keys() == {
        ("odd-pairing", "n1"),
        ("port-down", "n3"),
        ("few-gpu-links", "n4"),
    }


def test_check_finds_a_missing_ethernet_rail(topo):
    def node(host, rails):
        interfaces = [{"name": f"e{r}", "address": f"10.{r}.0.{host}", "prefix": 24} for r in rails]
        return json.dumps(
            {"version": 1, "kind": "node", "name": f"n{host}", "interfaces": interfaces}
        )

    assert topo.check(node(1, [0, 1]), node(2, [0]), node(3, [0, 1])).keys() == {
        ("missing-rail", "n2")
    }


def test_declarations_match_nvidias_header():
    header = next(Path(os.environ["CT_NVML_PACKAGE"]).glob("**/nvml.h"))
    flags = ["-fsyntax-only", "-Wno-deprecated-declarations", f"-I{SOURCE}", f"-I{header.parent}"]
    subprocess.run(["cc", *flags, SOURCE / "tests/support/nvml/nvml_abi.c"], check=True)


def test_no_optional_library_is_needed_to_start():
    program = Path(os.environ["CT_PREFIX"], "bin/coll-topo")
    needed = subprocess.check_output(["readelf", "-d", program], text=True)
    assert "libhwloc" in needed
    assert not any(name in needed for name in ("libib", "libnvidia"))


def test_gpus_pair_with_slingshot_nics_and_not_with_a_roce_card(probe, topo):
    machine = hwloc_xml(nics=(0, 0, 1)).replace("0207 [15b3:1021]", "0200 [17db:0501]")
    for card, interface in ((1, "hsn1"), (2, "hsn0")):
        machine = machine.replace(f'"mlx5_{card}" osdev_type="3"', f'"{interface}" osdev_type="2"')
    for node in (probe(machine=machine), topo.show(machine)):
        assert pairs(node) == ["hsn1", "hsn1", "hsn0", "hsn0"]
        assert [nic.get("slingshot") for nic in topo.show(json.dumps(node))["nics"]].count(
            True
        ) == 2
