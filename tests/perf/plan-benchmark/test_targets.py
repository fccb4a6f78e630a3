"""Times are of the whole command, which also reads the fabric and prints every rank as JSON."""

import json
import random
import statistics
import subprocess
import time

import pytest
from bound import lower_bound
from planning import (
    SELENE,
    Yardstick,
    host_order,
    plan,
    random_allocations,
    selene_allocations,
    write_fabric,
)

needs_corpus = pytest.mark.skipif(not SELENE.exists(), reason="CT_CORPUS names no corpus")


def measure(folder, repeats, *arguments):
    """The plan, the median of its seconds, and its peak of megabytes."""
    command = ["time", "-f", "%M", "coll-topo", "plan", "--json", *map(str, arguments)]
    seconds = []
    for _ in range(repeats):
        with open(folder / "plan.json", "w") as out:
            start = time.perf_counter()
            result = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True)
            seconds.append(time.perf_counter() - start)
    megabytes = int(result.stderr.split()[-1]) / 1000
    return json.loads((folder / "plan.json").read_text()), statistics.median(seconds), megabytes


@needs_corpus
def test_selene_allocations(tmp_path):
    yardstick = Yardstick(SELENE)
    total = slowest = floor = 0
    print(f"\n{'shape':20}{'name order':>12}{'annealed':>10}{'coll-topo':>11}{'bound':>7}{'ms':>6}")
    for case in selene_allocations():
        job = ["--nodes", case.nodes, "--tasks-per-node", 8, "--shape", case.shape]
        planned, seconds, _ = measure(tmp_path, 5, "--fabric", SELENE, *job)
        score = yardstick.score(host_order(planned), case.ring)
        bound = lower_bound(yardstick, case.hosts, case.ring)
        scores = f"{case.name_order:12}{case.annealed:10}{score:11}{bound:7}"
        print(f"{case.shape:20}{scores}{seconds * 1e3:6.0f}")
        assert bound <= score
        total, floor, slowest = total + score, floor + bound, max(slowest, seconds)
    print(
        f"total {total} (target 2040, bound {floor}); slowest {slowest * 1e3:.0f} ms (target 100)"
    )
    assert total <= max(2040, 1.05 * floor) and slowest < 0.1


@needs_corpus
def test_other_allocations_on_selene():
    """The target is annealing's gain on the corpus. What can be gained varies with the sample."""
    yardstick = Yardstick(SELENE)
    ours = by_leaf = 0
    for ring, hosts in random_allocations(yardstick, random.Random(2), 40):
        job = ["--nodes", ",".join(hosts), "--shape", f"tp=8,dp={ring},pp={len(hosts) // ring}"]
        order = host_order(plan("--fabric", SELENE, "--tasks-per-node", 8, *job))
        ours += yardstick.score(order, ring)
        by_leaf += yardstick.score(yardstick.leaf_order(hosts), ring)
    print(f"\n40 random allocations: {ours / by_leaf:.4f} of leaf order (target {2115 / 2531:.4f})")
    assert ours / by_leaf <= 2115 / 2531


@pytest.fixture(scope="module")
def large_fabrics(tmp_path_factory):
    """16,384 hosts on 8 rails, scattered over leaf groups of about 29, as swept and for Slurm."""
    generator = random.Random(3)
    groups = [generator.randrange(560) for _ in range(16384)]
    folder = tmp_path_factory.mktemp("large")
    sweep = write_fabric(folder / "fabric.txt", groups, 8, 20)
    tree = subprocess.check_output(["coll-topo", "show", "--topology-conf", sweep])
    (folder / "topology.conf").write_bytes(tree)
    return {"sweep": sweep, "topology.conf": folder / "topology.conf"}


@pytest.mark.parametrize(
    "shape", ["", "tp=8,pp=16", "tp=8,dp=16,pp=1024", "tp=8,cp=4,pp=8,ep=256", "ep=131072"]
)
@pytest.mark.parametrize("source", ["sweep", "topology.conf"])
def test_131072_ranks(large_fabrics, tmp_path, shape, source):
    job = ["--tasks-per-node", 8, "--shape", shape]
    planned, seconds, megabytes = measure(tmp_path, 3, "--fabric", large_fabrics[source], *job)
    print(f"\n{source:15}{shape or 'one ring':24}{seconds:.2f} s (target 0.3), {megabytes:.0f} MB")
    assert len(planned["ranks"]) == 131072 and planned["reordered"]
    assert seconds < 2 and megabytes < 500
