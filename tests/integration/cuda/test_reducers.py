"""Reducers sum the slices that GPU domains exchange, on the stand-in driver."""

import os
import subprocess
from pathlib import Path

import pytest
from support.reducers import local_reducers, summed

BUILT = Path(os.environ["CUDA_BUILD"])
INSTALLED = Path(os.environ["CT_PREFIX"]) / "lib"


def check(scenario, env, runtime=INSTALLED):
    """The scenario compares each result with that of the same call on host memory."""
    result = subprocess.run(
        [BUILT / "check", "--show", scenario],
        env=os.environ | env | {"LD_LIBRARY_PATH": f"{runtime}:{BUILT / 'driver'}"},
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert result.returncode == 0 and f"ok: {scenario}" in result.stdout, result.stdout
    return result.stdout


@pytest.mark.parametrize(
    ("scenario", "hosts", "columns"),
    [("interleaved-hosts", 3, [0, 3]), ("arithmetic-in-three-racks", 6, [0, 1])],
)
def test_each_column_of_gpus_sums_through_them(scenario, hosts, columns):
    with local_reducers(2, hosts) as (variables, _):
        said = check(scenario, variables)
    # A column is known by its first rank. Only a column's sums can be for one other than rank 0.
    assert sorted({rank for rank, _, _ in summed(said)}) == columns, said


def test_a_job_is_told_once_that_gpudirect_goes_past_them():
    said = check("gpudirect-one-per-host", {"COLL_TOPO_REDUCERS": "3"}, BUILT / "lib")
    assert said.count("past the reducers; with COLL_TOPO_CUDA_RDMA=0") == 1, said
