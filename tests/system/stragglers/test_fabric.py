"""Seeded trials on the test fabric. CT_TRIALS sets how many of each kind."""

import contextlib
import json
import os
import random

import pytest
from commands import diagnosis_of

TRIALS = int(os.environ.get("CT_TRIALS", 1))
HOSTS, LEAVES, RANKS = 8, 4, 16
SRUN = ["srun", f"--nodes={HOSTS}", f"--ntasks-per-node={RANKS // HOSTS}"]


@contextlib.contextmanager
def half_rate(cluster, place, rail):
    cluster.control("rate", place, f"rail{rail}", "50mbit")
    try:
        yield
    finally:
        cluster.control("rate", place, f"rail{rail}", "100mbit")


def leaf_of(host):
    return f"leaf{(int(host[1:]) - 1) % LEAVES}"


def culprit_of(straggler):
    if straggler["kind"] == "late":
        return "late", straggler["rank"]
    host = straggler["host"]
    return "slow", host if straggler["part"] == "nic" else leaf_of(host), straggler["rail"]


def run_trial(cluster, job, path, fault, seed):
    """Returns the culprit that was planted, or None, and the one that came first."""
    choose = random.Random(f"{fault} {seed}")
    size = choose.choice([2, 4]) << 20
    words = [*SRUN, f"--coll-topo=report={path}", job, "-n", 8, "-c", 150, "-b", size, "-s", seed]
    planted, damage = None, contextlib.nullcontext()
    if fault == "rank":
        planted = "late", choose.randrange(RANKS)
        words += ["-l", planted[1]]
    elif fault != "none":
        host = f"n{choose.randint(1, HOSTS)}"
        planted = "slow", host if fault == "nic" else leaf_of(host), choose.randrange(2)
        damage = half_rate(cluster, *planted[1:])
    with damage:
        cluster.run(words)
    report = diagnosis_of(path)
    assert len(report["ranks"]) == RANKS
    return planted, next(map(culprit_of, report["stragglers"]), None)


@pytest.mark.parametrize("fault", ["rank", "nic", "uplink", "none"])
def test_the_right_culprit_comes_first(cluster, job, tmp_path, capsys, fault):
    outcomes = {
        seed: run_trial(cluster, job, tmp_path / f"{seed}.json", fault, seed)
        for seed in range(TRIALS)
    }
    misses = {seed: outcome for seed, outcome in outcomes.items() if outcome[0] != outcome[1]}
    with capsys.disabled():
        print(f"\nfault {fault}: right in {TRIALS - len(misses)} of {TRIALS} trials")
    assert len(misses) <= (0 if fault == "none" else TRIALS // 20), misses


SWEEP = [*SRUN, "--coll-topo", "coll-topo", "bench", "--sweep"]


def test_a_sweep_of_healthy_links(cluster):
    output = cluster.run(SWEEP).stdout
    assert "No weak links" in output and "unused" not in output


def test_a_sweep_names_each_weak_link(cluster):
    with half_rate(cluster, "n4", 0), half_rate(cluster, "leaf1", 1):
        result = cluster.run([*SWEEP, "--json"], check=False)
    culprits = sorted(map(culprit_of, json.loads(result.stdout)["stragglers"]))
    assert (result.returncode, culprits) == (1, [("slow", "leaf1", 1), ("slow", "n4", 0)])


def test_tuning_finds_the_rate_of_a_rail(cluster, tmp_path):
    cluster.run([*SRUN, "--coll-topo", "coll-topo", "bench", "--tune", tmp_path / "tuning.json"])
    tuning = json.loads((tmp_path / "tuning.json").read_text())
    assert 0.6 < tuning["rail"]["gb_per_s"] / 0.0125 < 1.2
    assert tuning["node"]["gb_per_s"] > tuning["rail"]["gb_per_s"]
