"""What a source does not state is not reported as absent, and its contradictions are named."""

import json

import pytest
from support.machines import hwloc_xml

MATRIX = """\tGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity
GPU0\t X \tSYS\tPIX\t0-3\t0
GPU1\tSYS\t X \tSYS\t4-7\t1
NIC0\tPIX\tSYS\t X
"""
LEGEND = "Legend:\n  X = Self\n  NV# = Connection traversing a bonded set of # NVLinks\n"


def nccl(*cpus):
    """Each is a <cpu>'s attributes and the class of its one device."""
    body = "".join(
        f'<cpu {attributes}><pci busid="0000:{bus}:00.0" class="{kind}"/></cpu>\n'
        for attributes, bus, kind in cpus
    )
    return f"<system>\n{body}</system>\n"


def words(topo, content):
    return topo.run("show", topo.save(content, "n1")).stdout


@pytest.mark.parametrize(
    "text, domains",
    [
        ("$ nvidia-smi topo -mp\n" + MATRIX, []),
        (MATRIX, []),
        (MATRIX + "Legend:\n  X = Self\n", []),
        (MATRIX + LEGEND, [1, 1]),
        ("$ nvidia-smi topo -m\n" + MATRIX, [1, 1]),
    ],
)
def test_only_a_matrix_that_could_show_nvlinks_denies_them(topo, text, domains):
    assert topo.show(text)["summary"]["nvlink_domains"] == domains
    assert ("NVLink: not stated" in words(topo, text)) == (not domains)


def test_nics_without_device_names_are_not_given_to_nccl(topo):
    def hcas(node):
        fabric = topo.save("SwitchName=s Nodes=n1\n")
        plan = topo.run("plan", "--json", "--fabric", fabric, "--node", topo.save(node)).stdout
        return json.loads(plan)["hosts"][0].get("nccl_ib_hca")

    assert hcas(MATRIX + "NIC0: mlx5_3\n") == "=mlx5_3:1"
    assert hcas(MATRIX) is None
    assert hcas(nccl(('numaid="0"', 10, "0x030200"), ('numaid="0"', 11, "0x020700"))) is None


def test_port_states_and_devices(topo):
    assert topo.show(MATRIX)["summary"]["active_rdma_ports"] is None
    assert topo.show(hwloc_xml(down=[0, 1]))["summary"]["active_rdma_ports"] == 0
    bare = hwloc_xml(gpus=(), nics=())
    for text in (bare, json.dumps(topo.show(topo.save(bare, "n1")))):
        assert words(topo, text).startswith("Node n1: 2 NUMA nodes, 8 CPUs\nGPUs: not stated")
    assert "0 GPUs" in words(topo, hwloc_xml(gpus=()))
    ethernet = words(topo, nccl(('numaid="0"', 10, "0x030200"), ('numaid="0"', 11, "0x020000")))
    assert "RDMA: not stated" in ethernet and "0 RDMA" not in ethernet


def test_a_dump_of_two_hosts_gives_two_nodes(topo):
    cpus = [
        (f'host_hash="{host}" numaid="{numa}" affinity="{mask}"', 10 + numa, "0x030200")
        for numa, mask in enumerate(["0f", "f0"])
        for host in ("0xa1", "0xb2")
    ]
    result = topo.run("show", "--json", topo.save(nccl(*cpus), "dump.xml"))
    nodes = json.loads(result.stdout)["nodes"]
    assert [(node["name"], node["summary"]["gpus"]) for node in nodes] == [
        ("dump#1", 2),
        ("dump#2", 2),
    ]
    assert result.stderr == ""


@pytest.mark.parametrize(
    "text, warning",
    [
        (MATRIX.replace("4-7", "2-7"), "n1: NUMA nodes 0 and 1 claim the same CPUs, from CPU 2"),
        (
            nccl(*((f'numaid="{i}" affinity="ff"', 10 + i, "0x030200") for i in (0, 1))),
            "n1: NUMA nodes 0 and 1 claim the same CPUs, from CPU 0",
        ),
        (nccl(*[('numaid="0"', 10, "0x030200")] * 2), "n1:3: an earlier GPU has this PCI address"),
    ],
)
def test_contradictions_earn_a_warning(topo, text, warning):
    assert warning in topo.run("check", topo.save(text, "n1")).stderr
