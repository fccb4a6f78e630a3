import json
import subprocess

import pytest
from support.simulator import TEST_FABRIC, run_simulator, simulate, write_test_topology

MIB = 1 << 20
EIGHT_GPUS = ["--tasks-per-node", 8, "--node-rate", "450GB/s", "--node-latency", "5us"]
FREE_NODES = ["--node-rate", "1000000GB/s", "--node-latency", "0.001ns", "--latency", "0.001ns"]


@pytest.fixture
def topology(tmp_path):
    return write_test_topology(tmp_path / "topology.conf")


@pytest.fixture
def sixteen_ranks(topology):
    return ["--fabric", topology, *TEST_FABRIC, "--tasks-per-node", 2, *FREE_NODES]


def write_sweep(path, slow_host=None):
    """Hosts h1 to h4 on two leaves and two spines, all joined by 100 Gbit/s cables."""
    leaves = {"S-00000000000000a1": [1, 3], "S-00000000000000a2": [2, 4]}
    spines = ["S-00000000000000b1", "S-00000000000000b2"]
    names = {key: f"leaf{key[-1]}" for key in leaves} | {key: f"spine{key[-1]}" for key in spines}
    lines = []
    for number, (leaf, hosts) in enumerate(leaves.items(), 1):
        for port, host in enumerate(hosts, 1):
            rate = "1xEDR" if host == slow_host else "4xEDR"
            lines += [
                f'Ca\t1 "H-{host:016x}"\t\t# "h{host} mlx5_0"',
                f'[1]({host:x}) \t"{leaf}"[{port}]\t\t# lid 1 lmc 0 "leaf{number}" lid 2 {rate}\n',
            ]
        lines.append(f'Switch\t4 "{leaf}"\t\t# "leaf{number}" enhanced port 0 lid 2 lmc 0')
        for port, host in enumerate(hosts, 1):
            rate = "1xEDR" if host == slow_host else "4xEDR"
            lines.append(
                f'[{port}]\t"H-{host:016x}"[1]({host:x}) \t\t# "h{host} mlx5_0" lid 1 {rate}'
            )
        for port, spine in enumerate(spines, 3):
            lines.append(f'[{port}]\t"{spine}"[{number}]\t\t# "{names[spine]}" lid 3 4xEDR')
        lines.append("")
    for port, spine in enumerate(spines, 3):
        lines.append(f'Switch\t4 "{spine}"\t\t# "{names[spine]}" enhanced port 0 lid 3 lmc 0')
        for number, leaf in enumerate(leaves, 1):
            lines.append(f'[{number}]\t"{leaf}"[{port}]\t\t# "{names[leaf]}" lid 2 4xEDR')
        lines.append("")
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("words", "milliseconds"),
    [
        (["-a", "ring"], "3.96"),
        (["-a", "ring", "--unpipelined"], "3.96"),
        (["-a", "binomial", "--unpipelined"], "13.4"),
    ],
)
def test_a_gigabyte_on_eight_gpus(words, milliseconds):
    assert f"{simulate(10**9, *EIGHT_GPUS, *words)['seconds'] * 1e3:.3g}" == milliseconds


@pytest.mark.parametrize(("algorithm", "stages"), [("ring", 2046), ("binomial", 20)])
def test_stages_of_1024_ranks(algorithm, stages):
    row = simulate(MIB, "--nodes", "n[1-128]", "--tasks-per-node", 8, "-a", algorithm)
    assert row["stages"] == stages


@pytest.mark.parametrize(
    ("operation", "buffers"),
    [("allreduce", 1.75), ("allgather", 0.875), ("reduce_scatter", 0.875), ("broadcast", 1)]
    + [("reduce", 1), ("alltoall", 4), ("alltoallv", 4), ("gather", 0.875), ("scatter", 0.875)],
)
def test_the_chosen_algorithm_reaches_the_link_bound(sixteen_ranks, operation, buffers):
    bound = buffers * 4 * MIB / 25e6
    assert 0.999 <= simulate(4 * MIB, operation, *sixteen_ranks)["seconds"] / bound <= 1.06


def test_a_ring_in_slurms_order_crosses_the_spine_at_every_hop(sixteen_ranks):
    before = simulate(4 * MIB, *sixteen_ranks, "-a", "rail-ring", "--no-plan")
    after = simulate(4 * MIB, *sixteen_ranks, "-a", "rail-ring")
    assert before["seconds"] / after["seconds"] == pytest.approx(4, rel=1e-3)
    assert before["uplink_bytes"] == pytest.approx(14 * 4 * MIB)
    assert after["uplink_bytes"] == pytest.approx(3.5 * 4 * MIB)
    assert before["busiest_link"] == "rail 0 leaf 0 -> rail 0 top"
    assert before["nic_utilisation"] == pytest.approx(0.25, rel=1e-3)
    assert after["nic_utilisation"] == pytest.approx(1, rel=1e-3)


def test_the_groups_of_an_axis_share_the_links(sixteen_ranks):
    whole = simulate(4 * MIB, *sixteen_ranks, "-a", "rail-ring")
    rings = simulate(4 * MIB, *sixteen_ranks, "-a", "rail-ring", "--shape", "tp=2", "--axis", "dp")
    pairs = simulate(4 * MIB, *sixteen_ranks, "--shape", "tp=2", "--axis", "tp")
    assert rings["seconds"] == pytest.approx(2 * whole["seconds"], rel=1e-3)
    assert pairs["nic_bytes"] == 0
    assert pairs["busiest_link"].startswith("inside n")


def test_a_saved_plan_gives_the_same_as_planning(topology, tmp_path):
    job = ["--nodes", "n[1-7]", "--tasks-per-node", "2"]
    plan = tmp_path / "plan.json"
    plan.write_bytes(
        subprocess.check_output(["coll-topo", "plan", "--fabric", topology, *job, "--json"])
    )
    machine = ["--fabric", topology, *TEST_FABRIC, "--reproducible"]
    saved, planned = simulate(MIB, *machine, "--plan", plan), simulate(MIB, *machine, *job)
    assert saved["seconds"] == pytest.approx(planned["seconds"])
    assert saved["algorithm"].startswith("pairwise")


def test_traffic_splits_over_the_spines(tmp_path):
    fabric = write_sweep(tmp_path / "sweep.txt")
    row = simulate(10**9, "--fabric", fabric, *FREE_NODES, "-a", "ring", "--no-plan")
    assert row["seconds"] == pytest.approx(1.5e9 / 12.5e9, rel=1e-3)
    assert row["uplink_bytes"] == pytest.approx(row["nic_bytes"])


def test_a_degraded_cable_is_the_busiest_link(tmp_path):
    fabric = write_sweep(tmp_path / "sweep.txt", slow_host=3)
    row = simulate(10**9, "--fabric", fabric, *FREE_NODES, "-a", "ring")
    assert row["seconds"] == pytest.approx(4 * 1.5e9 / 12.5e9, rel=1e-3)
    assert row["busiest_link"] == "h3 -> leaf1"


def test_a_tuning_file_supplies_the_constants(tmp_path):
    tuning = tmp_path / "tuning.json"
    tuning.write_text(json.dumps({"version": 1, "rail": {"latency_us": 100, "gb_per_s": 0.001}}))
    row = simulate(1000, "broadcast", "--nodes", "a,b", "--tuning", tuning, "-a", "ring")
    assert row["seconds"] == pytest.approx(100e-6 + 1e-3)


def test_the_table_says_that_it_is_simulated():
    lines = run_simulator("allgather", "--nodes", "n[1-4]", "-e", "1K").stdout.splitlines()
    assert lines[0] == "# Simulated allgather, ranks 4, hosts 4, rails 1"
    sizes = [int(line.split()[0]) for line in lines if not line.startswith("#")]
    assert sizes == [16, 32, 64, 128, 256, 512, 1024]


def test_one_rank_and_no_bytes():
    assert simulate(8)["seconds"] == 0
    assert simulate(0, "barrier", "--nodes", "a,b")["seconds"] == pytest.approx(3e-6)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--rate", "100"], 2, "a rate such as"),
        (["--latency", "-1us"], 2, "a time such as"),
        (["--rails", "17"], 2, "from 1 to 16"),
        (["--nodes"], 2, "needs a value"),
        (["--colour"], 2, "--colour"),
        (["-a", "rign"], 2, "rail-ring"),
        (["alltoall", "-a", "ring"], 2, "ring cannot do alltoall"),
        (["sendrecv"], 2, "no schedule"),
        (["--axis", "dp"], 2, "--axis needs --shape"),
        (["--shape", "tp=1", "--axis", "x"], 2, "--axis takes"),
        (["--shape", "tq=1"], 2, "tq"),
        (["--nodes", "n[1-9]"], 1, 'no host "n9"'),
        (["--shape", "tp=3"], 1, "3"),
        (["reduce", "-r", "8"], 1, "--root"),
        (["--tasks-per-node", "8192"], 1, "32768"),
        (["--plan", "/nonexistent"], 1, "/nonexistent"),
    ],
)
def test_bad_input_is_explained(topology, words, status, message):
    result = run_simulator("--fabric", topology, *words)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_ring_topology_carries_traffic_hop_by_hop(tmp_path):
    """Names go round in steps of three, so a ring in their order loads each cable three times."""
    names = ",".join(f"n{3 * cell % 8}" for cell in range(8))
    (tmp_path / "ring.conf").write_text(f"RingName=r Nodes={names}\n")
    job = ["--fabric", tmp_path / "ring.conf", "--rate", "1GB/s", "-a", "ring", *FREE_NODES]
    bound = 2 * 7 / 8 * 64 * MIB / 1e9
    for options, hops in ([], 1), (["--no-plan"], 3), (["--shape", "order=keep"], 1):
        assert simulate(64 * MIB, *job, *options)["seconds"] == pytest.approx(
            hops * bound, rel=0.01
        )


def test_spares_serve_only_the_algorithms_that_use_them(sixteen_ranks):
    job = [4 * MIB, *sixteen_ranks, "--nodes", "n[1-4]"]
    ring = simulate(*job, "-a", "rail-ring")
    job += ["--spares", "n[5-8]"]
    assert simulate(*job, "-a", "rail-ring")["seconds"] == ring["seconds"]
    assert simulate(*job, "-a", "spare-leaf")["seconds"] < 0.8 * ring["seconds"]


@pytest.mark.parametrize(("n", "k"), [(60, 3), (200, 10), (150, 100)])
def test_spares_relieve_the_links_as_the_formula_says(n, k):
    job = [64 * MIB, "--nodes", f"h[1-{n}]", "--rate", "100mbit", *FREE_NODES]
    ring = simulate(*job, "-a", "rail-ring")
    row = simulate(*job, "--spares", f"s[1-{k}]", "-a", "spare-direct")
    gain = ring["seconds"] / (row["seconds"] * row["busiest_link_utilisation"]) - 1
    assert gain == pytest.approx((k * n - 2 * k) / n**2, rel=0.2)
    assert row["busiest_link_utilisation"] > 0.95


def test_reducers_get_a_long_call_in_pieces():
    job = ["--nodes", "h[1-4]", "--spares", "s[1-4]", "-a", "spare-direct"]
    piece, whole = simulate(64 * MIB, *job), simulate(256 * MIB, *job)
    for field in "seconds", "segments", "nic_bytes":
        assert whole[field] == pytest.approx(4 * piece[field])
