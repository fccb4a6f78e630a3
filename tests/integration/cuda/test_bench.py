"""coll-topo bench --cuda, on the stand-in driver."""

import json
import os
import subprocess

import pytest

OPERATIONS = """allreduce reduce broadcast barrier reduce_scatter reduce_scatterv allgather gather
    scatter alltoall alltoallv sendrecv""".split()


def bench(*words, **env):
    command = "coll-topo run -n 3 -- coll-topo bench --cuda --json -n 1 -w 1 -b 70 -e 300K -f 4096"
    env = os.environ | {"LD_LIBRARY_PATH": f"{os.environ['CUDA_BUILD']}/driver"} | env
    return subprocess.run(
        [*command.split(), *words], env=env, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_operation_is_right(operation):
    result = bench(operation, "-r", "2", COLL_TOPO_VERBOSE="1")
    assert result.returncode == 0 and "CUDA: 1 x 3 ranks" in result.stderr, result.stderr
    rows = json.loads(result.stdout)["results"]
    assert rows and {(row["wrong"], row["algorithm"]) for row in rows} == {(0, "cuda")}


def test_a_host_without_gpus_is_named():
    result = bench(STANDIN_GPUS="0")
    assert result.returncode == 1 and "rank 2 cannot use a GPU" in result.stderr


def test_a_sweep_is_not_for_gpus():
    result = bench("--sweep")
    assert result.returncode == 2 and "leave out --cuda" in result.stderr
