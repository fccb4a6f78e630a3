"""Files from real clusters, in the folder CT_CORPUS, against their model-labelled facts."""

import os
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

CORPUS = Path(os.environ.get("CT_CORPUS", "/nonexistent"))
SELENE = CORPUS / "ibnetdiscover/selene-compute-8rail.txt"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="CT_CORPUS names no folder")


def rows(name):
    lines = (CORPUS / name).read_text().splitlines() if CORPUS.is_dir() else []
    return [line.split("\t") for line in lines if not line.startswith("#")]


FACTS = {row[0]: dict(cell.split("=", 1) for cell in row[1:]) for row in rows("EXPECTED.tsv")}


def listed(values):
    return ",".join(map(str, values))


def histogram(values):
    return listed(f"{value}:{count}" for value, count in sorted(Counter(values).items()))


def node_facts(node, stated):
    summary, gpus = node["summary"], node["gpus"]
    domains = listed(summary["nvlink_domains"]) or "unstated"
    facts = {
        "gpus": summary["gpus"],
        "rdma_nics": summary["rdma_nics"],
        "nics": summary["rdma_nics"],
        "rdma_nets": sum(nic["name"].startswith("mlx") for nic in node["nics"]),
        "rdma_active": summary["active_rdma_ports"],
        "numa": summary["numa"],
        "pus": summary["cpus"],
        "nvlink_domains": domains,
        "xgmi_domains": domains,
        "nvlink_pairs": sum(bool(count) for gpu in gpus for count in gpu.get("links", [])) // 2,
        "gpu_numa": listed(gpu.get("numa") for gpu in gpus),
        "gpus_with_pix_or_pxb_nic": sum(bool(re.search("PIX|PXB", str(gpu))) for gpu in gpus),
    }
    if stated.get("net_elements") == "0":
        facts["nic_pci_devices"] = len(node["nics"])
    return facts


def fabric_facts(fabric):
    summary = fabric["summary"]
    leaves = [set() for _ in fabric["hosts"]]
    for host, _, _, _, leaf, *_ in fabric["ports"]:
        if host >= 0:
            leaves[host].add(leaf)
    cyclic = any(
        fabric["switches"][link[0]].get("level", 0) <= fabric["switches"][link[2]].get("level", 0)
        for link in fabric["links"]
    )
    facts = {key: summary[key] for key in ("hosts", "switches", "leaf_switches", "blocks", "rails")}
    facts["levels"] = "cyclic" if cyclic and not fabric["cabled"] else summary["tiers"]
    return (
        facts
        | {f"tree_{key}": value for key, value in facts.items()}
        | {
            "rail_groups": summary["leaf_groups"],
            "unnamed_hcas": summary["unnamed_ports"],
            "leaves_per_host": histogram(map(len, leaves)),
            "block_sizes": listed(fabric["block_sizes"]),
            "nodes_per_block": histogram(block["hosts"] for block in fabric["blocks"]) or "none",
        }
    )


@pytest.mark.parametrize("name", FACTS)
def test_file_gives_its_facts(topo, name):
    stated = FACTS[name]
    if stated.get("gpus") == "unstated":
        message = topo.run("show", CORPUS / name, status=1).stderr
        assert "no class" in message and "--override" in message
        return
    shown = topo.show(CORPUS / name)
    facts = node_facts(shown, stated) if shown["kind"] == "node" else fabric_facts(shown)
    compared = facts.keys() & stated.keys()
    assert len(compared) >= 3
    assert {key: str(facts[key]) for key in compared} == {key: stated[key] for key in compared}
    again = topo.run("show", "--json", "--svg", "picture.svg", CORPUS / name).stdout
    assert topo.show(again) == shown
    assert ElementTree.parse(topo.folder / "picture.svg").getroot().tag.endswith("svg")


def test_selene_hierarchy_survives_its_storage_fabric(topo):
    fabric = topo.show(CORPUS / "ibnetdiscover/selene-storage.txt", SELENE)
    figures = [fabric["summary"][key] for key in ("compute_hosts", "rails", "leaf_groups", "pods")]
    assert figures == [458, 8, 25, 4]
    pods = Counter(group["pod"] for group in fabric["groups"] if group["compute"])
    assert sorted(pods.values()) == [4, 7, 7, 7]
    rails = {
        (device, fabric["switches"][leaf].get("rail"))
        for host, device, _, _, leaf, *_ in fabric["ports"]
        if host >= 0 and fabric["hosts"][host]["compute"]
    }
    on_rails = {(f"mlx5_{number}", rail) for rail, number in enumerate([0, 1, 2, 3, 6, 7, 8, 9])}
    assert rails == on_rails | {("mlx5_4", None), ("mlx5_10", None)}


def test_selene_tiers_give_the_stated_scores(topo):
    hosts = {host["name"]: host for host in topo.show(SELENE)["hosts"]}

    def tiers(a, b):
        return (a["group"] != b["group"]) + (a["pod"] != b["pod"])

    for shape, name_order, _, _, nodes in rows("selene-allocations.tsv")[1:]:
        order = [hosts[f"luna-{number}"] for number in re.findall(r"\d{4}", nodes)]
        ring = int(re.search(r"dp=(\d+)", shape)[1])
        score = sum(
            10 * tiers(host, order[i - i % ring + (i + 1) % ring]) for i, host in enumerate(order)
        )
        assert score + sum(map(tiers, order, order[ring:])) == int(name_order)


def test_selene_with_two_cables_swapped(topo):
    before = topo.check(SELENE)
    assert {kind for kind, _ in before} == {"few-uplinks"}
    trade = {"1": "7", "7": "1"}
    text = re.sub(r"(luna-0123 mlx5_)([17])", lambda m: m[1] + trade[m[2]], SELENE.read_text())
    assert topo.check(text).keys() - before.keys() == {("swapped-rails", "luna-0123")}


def test_real_faults_of_a_four_rail_fabric(topo):
    found = topo.check(CORPUS / "ibnetdiscover/topograph-ndr-4rail.txt")
    assert [name for kind, name in found if kind == "swapped-rails"] == ["b08-p1-dgx-08-c01"]
    assert [name[:14] for kind, name in found if kind == "missing-rail"] == ["a05-p1-dgx-01-"]
    assert sum(kind == "unnamed-adapter" for kind, _ in found) == 72


@pytest.mark.parametrize(
    "name, nics",
    [
        ("hwloc/turin-4gpu-nvml.xml", [f"mlx5_{i}" for i in (4, 5, 4, 5)]),
        ("hwloc/llnl-tioga-8xmi250x-gcd.xml", [f"hsi{i // 2}" for i in range(8)]),
        ("hwloc/aws-p4d-8xa100.xml", [f"rdmap{n}s27" for n in (16, 32, 144, 160) for _ in "ab"]),
        (
            "hwloc/aws-p5-8xh100-32efa.xml",
            [f"rdmap{n}s0" for n in (79, 96, 113, 130, 147, 164, 181, 198)],
        ),
        ("nccl-xml/b200-gvisor-dump.xml", [f"mlx5_{i}" for i in range(5, 13)]),
        ("nvidia-smi/gke-a4-8gpu-8nic-spaces.txt", [f"mlx5_{i}" for i in range(8)]),
    ],
)
def test_pairing(topo, name, nics):
    node = topo.show(CORPUS / name)
    assert [node["nics"][gpu["nic"]]["name"] for gpu in node["gpus"]] == nics
