import json
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("version-1")


def stored(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def answer(command):
    words = ["coll-topo", *command.split(), "--json"]
    return json.loads(subprocess.check_output(words, cwd=FOLDER, timeout=30))


def holds(new, old):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old if key != "version")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == pytest.approx(old, rel=1e-4) if isinstance(old, float) else new == old


@pytest.mark.parametrize(
    ("command", "name"), [("show", "fabric"), ("show", "node"), ("report", "report")]
)
def test_nothing_is_lost(command, name):
    assert holds(answer(f"{command} {name}.json"), stored(name))


def test_the_policy_is_valid_and_applies():
    assert answer("check --policy policy.json")["findings"] == []
    plan = answer("plan --policy policy.json --partition train --shape tp=1")
    assert {axis["axis"]: axis["weight"] for axis in plan["axes"]}["dp"] == 30


def test_the_plan_can_be_simulated():
    simulated = answer("bench --simulate --fabric fabric.json --plan plan.json -e 8")
    assert simulated["ranks"] == len(stored("plan")["ranks"])


def test_the_tuning_applies():
    job = "bench --simulate --nodes n[1-4] --tasks-per-node 2 -b 1M -e 1M"
    figures = "--node-latency 0.4us --node-rate 12GB/s --latency 2.5us --rate 24GB/s"
    assert holds(answer(f"{job} --tuning tuning.json"), answer(f"{job} {figures}"))
