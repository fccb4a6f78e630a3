"""Runs coll-topo bench --simulate."""

import json
import subprocess

# The links of examples/cluster.
TEST_FABRIC = ["--rails", 2, "--rate", "100mbit", "--oversubscription", 4]


def write_test_topology(path):
    path.write_text(
        "SwitchName=leaf0 Nodes=n[1,3,5,7]\n"
        "SwitchName=leaf1 Nodes=n[2,4,6,8]\n"
        "SwitchName=spine Switches=leaf[0-1]\n"
    )
    return path


def run_simulator(*words):
    command = ["coll-topo", "bench", "--simulate", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def simulate(size, *words):
    """The JSON row for one size."""
    result = run_simulator("--json", "-b", size, "-e", size, *words)
    assert result.returncode == 0, result.stderr
    (row,) = json.loads(result.stdout)["results"]
    return row
