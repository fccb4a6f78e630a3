"""Slurm's files beyond one tree: aggregates, includes, several topologies, toruses."""

import json
import math
import os
import random
import re
from xml.etree import ElementTree

import pytest

LEAVES = "SwitchName=left Nodes=n[1,3]\nSwitchName=right Nodes=n[2,4]\n"
TOP = "SwitchName=top Switches=left,right\n"


def tree(name, stem, extra=""):
    return f"""- topology: {name}{extra}
  tree:
    switches:
      - {{switch: left, nodes: "{stem}[1,3]"}}
      - {{switch: right, nodes: "{stem}[2,4]"}}
      - {{switch: top, children: "left,right"}}
"""


def torus(x, y, z, rest):
    return f"""- topology: t
  torus3d:
    toruses:
      - name: pod
        dims: {{x: {x}, y: {y}, z: {z}}}
        {rest}
"""


@pytest.mark.parametrize("style", ["whole", "no sizes", "sorted"])
def test_aggregated_blocks_give_the_order_of_their_conf(topo, style):
    members = [f"n[{i},{i + 7}]" for i in (1, 5, 3, 7, 2, 6, 4)]
    blocks = [f"BlockName=b{i} BlockIndex={i} Nodes={m} BlockSize=2" for i, m in enumerate(members)]
    runs = {"b[0-1]": 4, "b[2-3]": 4, "b[4-5]": 4, "b[0-3]": 8, "b[4-6]": 8}
    lines = blocks + [f"AggregatedBlock={r} BlockIndex=9 BlockSize={s}" for r, s in runs.items()]
    text = "\n".join(sorted(lines, key=lambda line: line[::-1]) if style == "sorted" else lines)
    if style == "no sizes":
        text = re.sub(r" BlockSize=\d", "", text)
    conf = "".join(f"BlockName=b{i} Nodes={m}\n" for i, m in enumerate(members))
    order = topo.order(conf + "BlockSizes=2,4,8\n")
    assert order.startswith("n1 n8 n5 n12 n3 n10 n7 n14")
    assert topo.order(text) == topo.order(json.dumps(topo.show(text))) == order
    assert topo.order("BlockName=other Nodes=x1\n", text, nodes="n[1-14]") == order
    assert topo.show(text)["block_sizes"] == [2, 4, 8]


def test_other_output_of_scontrol_may_follow(topo):
    other = "PartitionName=gpu\n   AllowGroups=ALL\n   Nodes=n[1-4]\n   TotalNodes=4\n"
    assert topo.show(LEAVES + other + TOP) == topo.show(LEAVES + TOP)


def test_includes(topo):
    (topo.folder / "etc/racks").mkdir(parents=True)
    topo.save("include racks/leaves.conf # all racks\n", "etc/racks/all.conf")
    topo.save(b"\xef\xbb\xbf" + LEAVES.replace("\n", "\r\n").encode(), "etc/racks/leaves.conf")
    top = topo.save(TOP, "top.conf")
    path = topo.save(f"Include racks/all.conf\nInclude {top}\n", "etc/topology.conf")
    assert topo.show(path) == topo.show(LEAVES + TOP)


@pytest.mark.parametrize(
    "included, message",
    [
        ("\nSwitchName=a Node=n1\n", r"bad: in .*more.conf:2: unknown key"),
        ("SwitchName=a Switches=b\n", r"more.conf:1: switch b .*never defined"),
        ("Include bad\n", "include itself"),
        ("Include pipe\n", "more.conf:1: Include: .*pipe is not a regular file"),
    ],
)
def test_faults_in_an_included_file(topo, included, message):
    os.mkfifo(topo.folder / "pipe")
    topo.save(included, "more.conf")
    assert re.search(message, topo.refusal("Include more.conf\n"))


def test_every_tree_is_read_and_equal_names_stay_apart(topo):
    text = tree("a", "elm") + tree("b", "oak")
    assert topo.order(text, nodes="oak[1-4]") == "oak1 oak3 oak2 oak4"
    summary = topo.show(text)["summary"]
    assert [summary[key] for key in ("hosts", "switches", "leaf_groups", "pods")] == [8, 6, 4, 2]
    assert topo.show(tree("a", "elm"), tree("b", "oak")) == topo.show(text)


def test_the_default_topology_places_a_host_that_several_list(topo):
    other = tree("a", "n").replace("[1,3]", "[1,2]").replace("[2,4]", "[3,4]")
    assert topo.order(other + tree("b", "n", "\n  cluster_default: true")) == "n1 n3 n2 n4"


def test_each_block_topology_keeps_its_own_sizes(topo):
    def blocks(stem, sizes, members):
        rows = "".join(
            f"      - {{block: b{i}, nodes: {stem}{n}}}\n" for i, n in enumerate(members)
        )
        return f"- topology: {stem}\n  block:\n    block_sizes: {sizes}\n    blocks:\n{rows}"

    text = blocks("elm", [1, 4], [1, 2, 3]) + blocks("oak", [1, 2], [1, 3, 2, 4])
    assert topo.order(text, nodes="oak[1-4]") == "oak1 oak3 oak2 oak4"


def test_a_topology_of_an_unknown_type_is_named(topo):
    path = topo.save(tree("a", "n") + "- topology: b\n  hypercube: true\n", "t.yaml")
    assert "t.yaml:7: this topology is of none of the types" in topo.run("show", path).stderr


def test_a_ring_keeps_its_order(topo):
    conf = "RingName=loop Nodes=n[1,3,2,4]\n"
    assert re.search(
        r"1 ring\n(.|\n)*\(ring of 4\) n\[1,3,2,4\]", topo.run("show", topo.save(conf)).stdout
    )
    assert topo.run("show", "--topology-conf", topo.save(conf)).stdout.endswith(conf)
    assert topo.show(json.dumps(topo.show(conf))) == topo.show(conf)


def test_regions_fill_their_cells(topo):
    region = '{anchor: {x: 2, y: 1, z: 1}, dims: {x: 2, y: 2, z: 1}, nodes: "n[1-4]"}'
    text = torus(4, 3, 2, f"regions: [{region}]")
    assert [host["cell"] for host in topo.show(text)["hosts"]] == [18, 19, 22, 23]
    picture = ElementTree.fromstring(topo.run("show", "--svg", "-", topo.save(text)).stdout)
    at = {"".join(shape.itertext()): (shape.get("x"), shape.get("y")) for shape in picture}
    assert at["n1"][0] == at["n3"][0] and at["n1"][1] == at["n2"][1] and "4x3x2 torus" in at
    assert "bad:6: this region reaches outside" in topo.refusal(text.replace("x: 4", "x: 3"))
    assert "bad:4: 3 nodes are listed for 2x2x1" in topo.refusal(torus(2, 2, 1, "nodes: n[1-3]"))


def hops(dims, a, b):
    total = 0
    for side in dims:
        apart = abs(a % side - b % side)
        total, a, b = total + min(apart, side - apart), a // side, b // side
    return total


@pytest.mark.parametrize(
    "dims", [(4, 1, 1), (16, 1, 1), (4, 4, 1), (7, 1, 1), (3, 4, 3), (8, 4, 4)]
)
def test_a_job_goes_round_a_ring_or_torus_hop_by_hop(topo, dims):
    names = [f"n{i}" for i in range(math.prod(dims))]
    random.Random(1).shuffle(names)
    text = torus(*dims, f'nodes: "{",".join(names)}"')
    if dims[1] == 1:
        text = f"RingName=loop Nodes={','.join(names)}\n"
    order = topo.order(text).split()
    cells = [names.index(name) for name in order]
    assert order[0] == "n0" and sorted(order) == sorted(names)
    assert [hops(dims, cell, cells[i - 1]) for i, cell in enumerate(cells)] == [1] * len(cells)


def test_a_job_on_two_rings_enters_each_once(topo):
    conf = "RingName=a Nodes=n[1,5,3,7]\nRingName=b Nodes=n[2,6,4,8]\n"
    assert topo.order(conf) == "n1 n5 n3 n7 n2 n6 n4 n8"
