"""Each format as people save, paste and damage it. The samples are the fuzzers' seeds."""

import gzip
import itertools
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.machines import Fabric, hwloc_xml

SEEDS = Path(__file__).parents[2] / "fuzz" / "seeds"
SAMPLES = {
    "ibnetdiscover/small.txt": {"hosts": 4, "switches": 6, "rails": 2},
    "ibnetdiscover/grouped.txt": {"hosts": 2, "switches": 3, "leaf_switches": 2, "tiers": 2},
    "ibnetdiscover_ports/small.txt": {"hosts": 4, "switches": 6, "rails": 2},
    "iblinkinfo/small.txt": {"hosts": 2, "switches": 3, "tiers": 2, "bisection_mbit": 200_000},
    "iblinkinfo/line.txt": {"hosts": 1, "switches": 1},
    "cloud/aws.json": {"hosts": 2, "leaf_groups": 2, "blocks": 1},
    "cloud/google.json": {"hosts": 2, "leaf_groups": 2},
    "lldp/hosts.json": {"hosts": 2, "switches": 1, "rails": 1},
    "rocm_smi/hives.txt": {"gpus": 4, "numa": 2, "nvlink_domains": [2, 2]},
    "slurm_conf/tree.conf": {"hosts": 6, "leaf_switches": 3, "pods": 2, "tiers": 3},
    "slurm_conf/blocks.conf": {"hosts": 6, "blocks": 2},
    "slurm_conf/scontrol.txt": {"hosts": 4, "leaf_switches": 2, "blocks": 2},
    "slurm_conf/rings.conf": {"hosts": 10, "blocks": 2},
    "slurm_yaml/toruses.yaml": {"hosts": 16, "blocks": 3},
    "slurm_yaml/topology.yaml": {"hosts": 9, "switches": 4, "blocks": 2},
    "hwloc_xml/node.xml": {"gpus": 4, "rdma_nics": 2, "cpus": 8, "nvlink_domains": [2, 2]},
    "nccl_xml/node.xml": {"gpus": 2, "rdma_nics": 2, "numa": 2, "nvlink_domains": [2]},
    "nvidia_smi/pairs.txt": {"gpus": 4, "rdma_nics": 2, "numa": 2, "nvlink_domains": [2, 2]},
    "source/node.json": {"gpus": 4, "rdma_nics": 2, "cpus": 8, "nvlink_domains": [2, 2]},
    "source/fabric.json": {"hosts": 6, "switches": 6, "rails": 2, "blocks": 2},
}
PROMPT = "\x1b]0;admin@login\x07\x1b[01;32m[admin@login ~]\x1b[0m$ "
BANNER = "Last login: Monday\n*** Authorised use only ***\n[1] 4242\nibwarn: [77] mad_rpc: failed\n"
REMARKS = "GPU0 is the slow one.\nNIC0: was swapped\n\nv2\n  - see above\n-- \nKim\n"
DAMAGED_ESCAPES = [
    "",
    "^[",
    r"\033",
    r"\e",
    r"\x1B",
    r"\u001b",
    "#033",
    "ESC",
    "?",
    "\ufffd",
    "\u2190",
]
FORMS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "damaged colour codes": lambda text: "".join(
        f"{escape}[1;32m{line}{escape}[0m\n"
        for line, escape in zip(text.splitlines(), itertools.cycle(DAMAGED_ESCAPES))
    ),
    "terminal log": lambda text: f"{BANNER}{PROMPT}run\n{text}{PROMPT}exit\n".replace(
        "\n", "\r\r\n"
    ),
    "spaces for tabs": lambda text: text.expandtabs(),
    "no-break spaces": lambda text: text.replace("\t", "\u00a0 "),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(True)),
    "fenced": lambda text: f"```\n{text}```\n",
    "srun -l": lambda text: "srun: job 7 queued\n" + prefixed(" 0: ", text),
    "heterogeneous job": lambda text: prefixed("P1  0: ", text),
    "mpirun --tag-output": lambda text: prefixed("[1,0]<stdout>:", text),
    "torchrun --tee": lambda text: prefixed("[default0]:", text),
    "Ray": lambda text: prefixed("(Worker pid=7, ip=10.0.0.1) ", text),
    "a log": lambda text: prefixed("2031-01-05 10:00:01,123 INFO ", text),
    "quoted mail": lambda text: "On Monday, Kim wrote:\n" + prefixed("> ", text) + "\nThanks\n",
    "quoted twice, and labelled": lambda text: prefixed("> > 3: ", text),
    "time stamps": lambda text: "".join(
        f"2031-01-05T10:{i // 60:02}:{i % 60:02}Z {line}"
        for i, line in enumerate(text.splitlines(True))
    ),
    "more text": lambda text: text + "\n" + REMARKS,
    "no last newline": lambda text: text.rstrip(),
}


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(True))


def sample(name):
    return (SEEDS / name).read_text()


def show(topo, content):
    return topo.show(topo.save(content, "sample"))


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_in_every_form(topo, name):
    clean = show(topo, sample(name))
    assert clean["summary"] | SAMPLES[name] == clean["summary"]
    for form, change in FORMS.items():
        assert show(topo, change(sample(name))) == clean, form


@pytest.mark.parametrize("name", ["nvidia_smi/pairs.txt", "nccl_xml/node.xml"])
def test_interleaved_output_of_two_hosts(topo, name):
    one, two = sample(name), sample(name).replace("mlx5_0", "mlx5_7")
    lines = zip(*(text.splitlines(True) for text in (two, one)), strict=True)
    shown = topo.show("".join(f"elm10: {a}elm9: {b}" for a, b in lines))
    assert shown["nodes"] == [
        topo.show(topo.save(text, host)) for host, text in (("elm9", one), ("elm10", two))
    ]
    assert topo.show(json.dumps(shown)) == shown


def test_syslog_names_the_host(topo):
    text = sample("nvidia_smi/pairs.txt")
    logged = prefixed("Jan  5 10:00:01 elm9 prolog[77]: ", text)
    assert topo.show(logged) == topo.show(topo.save(text, "elm9"))


@pytest.mark.parametrize("prefix", ["0: ", "> ", "> 0: "])
def test_a_selection_that_starts_after_the_first_prefix(topo, prefix):
    text = sample("nvidia_smi/pairs.txt")
    text = text[text.index("GPU0") :]
    assert show(topo, prefixed(prefix, text).removeprefix(prefix)) == show(topo, text)


def test_errors_behind_prefixes_name_the_files_own_line(topo):
    text = "0: GPU0 GPU1\n1: GPU0 GPU1\n0: GPU0 X NV1\n1: GPU0 X NV1\n0: GPU1 NV1 X\n1: GPU1 X\n"
    assert "bad:6: GPU1's cell 1" in topo.refusal(text)


def test_other_tables_around_the_matrix(topo):
    matrix, p2p = sample("nvidia_smi/pairs.txt"), "\tGPU0\tGPU1\n GPU0\tX\tOK\n GPU1\tOK\tX\n"
    links = "GPU 0: A100 (UUID: GPU-1)\n\t Link 0: 25 GB/s\n"
    result = topo.run("show", "--json", topo.save(p2p + matrix + p2p + links, "sample"))
    assert (json.loads(result.stdout), result.stderr) == (show(topo, matrix), "")


@pytest.mark.parametrize(
    "name",
    ["nvidia_smi/pairs.txt", "nccl_xml/node.xml", "hwloc_xml/node.xml", "rocm_smi/hives.txt"],
)
def test_a_second_machine_without_a_label_is_not_lost_silently(topo, name):
    text = sample(name)
    result = topo.run("show", "--json", topo.save(text + text.replace("mlx5", "mlx4"), "sample"))
    assert json.loads(result.stdout) == show(topo, text)
    line = int(re.search(r"sample:(\d+): another topology starts here", result.stderr)[1])
    assert line > text.count("\n")


def test_lost_tabs(topo):
    name = "ibnetdiscover/small.txt"
    assert show(topo, sample(name).replace("\t", "")) == show(topo, sample(name))
    node = show(topo, sample("nvidia_smi/pairs.txt").replace("\t", ""))
    assert [gpu["links"] for gpu in node["gpus"]][1::2] == [[12, 0, 0, 0], [0, 0, 4, 0]]
    assert [node["nics"][gpu["nic"]]["name"] for gpu in node["gpus"]][1:3] == ["mlx5_0", "mlx5_10"]
    assert node["cpus"] == []  # "0-3,8-110N/A" could mean several things
    pair = show(topo, "GPU0GPU1CPU AffinityNUMA Affinity\nGPU0 X NV120-70\nGPU1NV12 X 0-70\n")
    assert pair["gpus"][0]["links"] == [0, 12]


def test_rocm_smi(topo):
    text = sample("rocm_smi/hives.txt")
    gpus = [(gpu["bus_id"], gpu["numa"], gpu["amd"]) for gpu in topo.show(text)["gpus"]]
    assert gpus[::2] == [("0000:11:00.0", 0, True), ("0000:c1:00.0", 1, True)]
    assert topo.show(text.replace("XGMI", "PCIE"))["summary"]["nvlink_domains"] == [1, 1, 1, 1]
    assert topo.show(text.replace("XGMI", "XXXX"))["summary"]["nvlink_domains"] == []
    assert "RDMA: not stated" in topo.run("show", topo.save(text)).stdout


def test_slurm_keys_in_any_case(topo):
    text = sample("slurm_conf/tree.conf")
    assert show(topo, text.lower().replace("=", " = ")) == show(topo, text)


@pytest.mark.parametrize("name", [name for name in SAMPLES if "slurm" not in name])
def test_truncation_is_never_silent(topo, name):
    text = sample(name)
    whole = topo.run("show", topo.save(text, "cut")).stdout
    if "nvidia" in name:
        text = text[: text.index("PHB")]
    if "rocm" in name:
        text = text[: text.rindex("XGMI")]
    for end in range(len(text) // 12, len(text) - 4, len(text) // 12):
        result = topo.run("show", topo.save(text[:end], "cut"), status=None)
        assert result.returncode in (0, 1)
        assert "cut:" in result.stderr or result.stdout == whole, end


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "bad: the file is empty"),
        ("hello\n", "bad: no topology found; expected"),
        (gzip.compress(b"SwitchName=a Nodes=n1\n", mtime=0), "compressed"),
        ("SwitchName=a Nodes=n1\n".encode("utf-16"), "bad: not UTF-8 text"),
        ("SwitchName=a Nodes=n[1-999999999]\n", "bad:1: .*more than the limit"),
        ("SwitchName=a Nodes=n[1-2000]x[1-2000]\n", "bad:1: .*more than the limit"),
        ("#\nSwitchName=a Nodes=n[1-\n", "bad:2: .*rising ranges"),
        ('BlockName="a Nodes=n1"\n', "bad:1: .*is a quote misplaced"),
        ("SwitchName=a Node=n1\n", 'bad:1: unknown key "Node"'),
        ("SwitchNam=a Nodes=n1\nSwitchName=b Nodes=n2\n", 'bad:1: unknown key "SwitchNam"'),
        ("SwitchName=a Nodes=n1\nSwitchName=b\n", "bad:2: .*neither"),
        ("SwitchName=a Nodes=n1,\nn2,n3\n", "bad:2: .*join the two lines"),
        ("SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2\n", "bad:2: .*already defined on line 1"),
        ("SwitchName=t Switches=a,b\nSwitchName=a Nodes=n1\n", "bad:1: switch b .*never defined"),
        (
            "BlockName=a Nodes=n1\nBlockName=b Nodes=n1\n",
            "bad:2: n1 is in this block.* and in an earl",
        ),
        ("SwitchName=a Nodes=n1\nInclude more.conf\n", "bad:2: Include: .*more.conf: No such file"),
        ("- topology: t\n  tree:\n    switches:\n      - switch: s\n", "bad:4: .*neither"),
        (
            "- topology: t\n  torus3d:\n    toruses:\n    - {name: a, dims: {x: 2, y: 1, z: 1},\n"
            "       regions: [{nodes: ''}]}\n",
            'bad:5: a region has no "nodes"',
        ),
        ("- topology: t\n  tree: [\n", "not valid YAML"),
        ('<topology version="4.0"></topology>', "too new; export it with"),
        ('<system><cpu numaid="0"><pci busid="0:1:0.0"/></cpu></system>', "no class"),
        ("<system>" + "<pci>" * 100, "limit of 64 levels"),
        ("GPU0 GPU1\nGPU0 X NV1\n", "bad:2: the row of GPU1 is missing"),
        ("GPU0 GPU1\nGPU0 NV1 X\n", "bad:2: GPU0's cell 1 of 2"),
        ('{"version": 2, "kind": "fabric"}', "needs a newer coll-topo"),
        ('{"version": 1, "kind": "node", "gpus": [{"numa": "x"}]}', r'gpus\[0\]: "numa" must be'),
        ('{"version": 1, "pairs": {"0": "mlx5_0"}}', "PCI address or UUID"),
    ],
)
def test_refusal(topo, text, message):
    assert re.search(message, topo.refusal(text))


def test_snapshot_survives_other_json_tools(topo):
    fabric = Fabric(pods=1)
    fabric.devices["n1 mlx5_0"].description = 'n1 "ports": [\\ \u00e9]'
    shown = topo.show(fabric)
    for style in ({"indent": 2, "sort_keys": True}, {"separators": (",", ":")}):
        assert topo.show(json.dumps(shown, **style)) == shown
    shown["links"][3][0] = 999
    assert "links[3] is not valid" in topo.refusal(json.dumps(shown))


def test_hwloc_version_3(topo):
    text = hwloc_xml().replace('version="2.0"', 'version="3.0"')
    assert show(topo, text.replace('osdev_type="3"', 'osdev_type="48"')) == show(topo, hwloc_xml())


def test_names_stay_text(topo):
    fabric, name = Fabric(pods=1), "<b>&\"'\\"
    fabric.devices["leaf0-0"].description = name + "\x01\x7f"
    text = fabric.ibnetdiscover().encode().replace(b"\x7f", b"\xff")
    assert name + "??" in [switch["name"] for switch in topo.show(text)["switches"]]
    picture = ElementTree.fromstring(topo.run("show", "--svg", "-", topo.save(text)).stdout)
    assert name + "??" in picture.itertext()


def test_picture_marks_a_faulty_host(topo):
    fabric = Fabric()
    fabric.cut("n5 mlx5_1")
    picture = ElementTree.fromstring(topo.run("show", "--svg", "-", topo.save(fabric)).stdout)
    red = ["".join(shape.itertext()) for shape in picture if shape.get("fill") == "#d7191c"]
    assert [tip.split(":")[0] for tip in red] == ["n5"]


def test_svg_never_replaces_a_topology_file(topo):
    path = topo.save(Fabric())
    assert "would overwrite" in topo.run("show", "--svg", path, status=2).stderr
    assert path.read_text() == Fabric().ibnetdiscover()
