"""like= beside Scotch's static mapping, under the same cost, for 4,096 ranks on Selene."""

import collections
import os
import random
import subprocess
import time

import pytest
import traffic
from planning import SELENE, Yardstick, plan, selene_allocations

pytestmark = pytest.mark.skipif(not SELENE.exists(), reason="CT_CORPUS names no corpus")

RANKS = 4096
PATTERNS = {
    "7-point stencil": lambda _: traffic.stencil((16, 16, 16)),
    "27-point stencil": lambda _: traffic.stencil((32, 16, 8), reach=3),
    "shuffled stencil": lambda draw: traffic.shuffled(traffic.stencil((16, 16, 16)), RANKS, draw),
    "matrix transpose": lambda _: traffic.matrix_transpose(64),
    "FFT transposes": lambda _: traffic.pencil_transposes(128, 32),
    "2-D mesh": lambda draw: traffic.irregular_mesh(RANKS, draw, 2),
    "3-D mesh": lambda draw: traffic.irregular_mesh(RANKS, draw),
}


def write_graph(path, flows):
    peers = collections.defaultdict(collections.Counter)
    for (rank, peer), size in flows.items():
        peers[rank][peer] += size
        peers[peer][rank] += size
    lines = [0, f"{RANKS} {sum(map(len, peers.values()))}", "0 010"]
    for rank in range(RANKS):
        edges = [f"{size} {peer}" for peer, size in peers[rank].items()]
        lines.append(" ".join([str(len(edges)), *edges]))
    path.write_text("".join(f"{line}\n" for line in lines))


def write_target(path, yardstick, hosts):
    """The job's part of a tree with room for 64 hosts on a leaf, and 16 leaves in a pod."""
    pods, cells = {}, []
    for host in hosts:
        pod = next((first for first in pods if yardstick.tiers(host, first) < 2), host)
        leaves = pods.setdefault(pod, {})
        mates = leaves.setdefault(yardstick.leaf[host], [])
        leaf = list(pods).index(pod) * 16 + list(leaves).index(yardstick.leaf[host])
        cells.append(str(leaf * 64 + len(mates)))
        mates.append(host)
    path.write_text(f"sub {len(hosts)} {' '.join(cells)}\ntleaf 3 8 1 16 1 64 9\n")


def scotch_mappings(folder, hosts):
    """For each of its strategies, with no imbalance allowed."""
    # Its threads wait for each other, which takes minutes on a busy machine.
    one_thread = os.environ | {"SCOTCH_PTHREAD_NUMBER": "1"}
    for strategy in ("", "q", "b", "qb", "qr", "qbr"):
        options = ["-Cd", "-b0", *([f"-c{strategy}"] if strategy else [])]
        command = ["scotch_gmap-int64", *options, folder / "graph", folder / "target"]
        # Scotch 7.0.3 says "out of memory" now and then, after a whole mapping.
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL, env=one_thread)
        numbers = list(map(int, output.split()[1:]))
        yield [hosts[at] for _, at in sorted(zip(numbers[::2], numbers[1::2], strict=True))]


@pytest.mark.parametrize("host_count", [256, 128])
@pytest.mark.parametrize("name", PATTERNS)
def test_no_worse_than_scotch(tmp_path, name, host_count):
    yardstick, flows = Yardstick(SELENE), PATTERNS[name](random.Random(1))
    case = next(case for case in selene_allocations() if len(case.hosts) == host_count)
    tasks = RANKS // host_count
    report = traffic.write_report(tmp_path / "report.json", RANKS, flows)
    start = time.perf_counter()
    job = ["--nodes", case.nodes, "--tasks-per-node", tasks, "--shape", f"like={report}"]
    planned = plan("--fabric", SELENE, *job)
    seconds = time.perf_counter() - start
    hosts = [rank["host"] for rank in planned["ranks"]]
    assert set(collections.Counter(hosts).values()) == {tasks} and hosts[0] == case.hosts[0]

    write_graph(tmp_path / "graph", flows)
    write_target(tmp_path / "target", yardstick, case.hosts)
    rivals = list(scotch_mappings(tmp_path, case.hosts))
    exact = sum(set(collections.Counter(rival).values()) == {tasks} for rival in rivals)
    best = min(traffic.cost(flows, rival, yardstick.tiers) for rival in rivals)
    ours = traffic.cost(flows, hosts, yardstick.tiers)
    print(
        f"\n{name:18}{host_count} hosts: {ours / best:.3f} of Scotch's best (target 1),"
        f" {ours / planned['traffic']['before']['cost']:.2f} of Slurm's order, in {seconds:.2f} s;"
        f" {exact} of Scotch's {len(rivals)} give each host its tasks"
    )
    assert ours <= best
