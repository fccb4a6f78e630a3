"""run_local() fails on any word from a sanitizer."""

import pytest
from integration.runtime.jobs import MATRIX, SCENARIOS, run_local

# Older sanitizers cannot cope with the address randomisation of newer kernels.
FIXED = ["setarch", "-R"]
PATHS = pytest.mark.parametrize("layout", ["aaa", "aabc"], ids=["shm", "tcp"])


@PATHS
def test_the_matrix_with_sub_groups_and_a_report(layout, tmp_path):
    env = {"COLL_TOPO_REPORT": str(tmp_path / "report.json")}
    result = run_local(layout, *FIXED, MATRIX, "-g", "-n", 150, "-b", 1 << 19, env=env)
    assert result.stdout.count("done") == len(layout)


@PATHS
@pytest.mark.parametrize("scenario", ["threads", "independent-teams", "destroy-while-returning"])
def test_threads_and_teams(layout, scenario):
    assert run_local(layout, *FIXED, SCENARIOS, scenario).stdout == ""


@PATHS
@pytest.mark.parametrize(
    "scenario", [("desert", "abort"), ("desert", "exit"), ("mismatch", "type")]
)
def test_failures(layout, scenario):
    assert " failed: " in run_local(layout, *FIXED, SCENARIOS, *scenario, check=False).stdout


@PATHS
def test_shrinking(layout):
    before = '((COLL_TOPO_RANK != 1)) || set -- timeout -s KILL 2 "$@"'
    command = [*FIXED, MATRIX, "-k", "-n", 10**9, "-b", 1 << 16]
    result = run_local(layout, *command, before=before, check=False)
    assert result.stdout.count(f"done {len(layout) - 1}") == len(layout) - 1
