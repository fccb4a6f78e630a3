"""Ranks and reducers make a world of their own, which takes the transport that rank 0 names."""

import os
import re
import subprocess
import time

import pytest
from jobs import LOCATION, MATRIX, run_local
from providers import STRICT, TCP
from support.reducers import local_reducers, summed, weakest

PROVIDERS = {"tcp": TCP} | STRICT


@pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
def test_reducers_sum(provider):
    env = provider | {"COLL_TOPO_TRANSPORT": "ofi"}
    with local_reducers(1, 3, env) as (variables, _):
        result = run_local("aabc", MATRIX, "-r", "-n", 60, "-b", 1 << 20, env=env | variables)
    assert result.stdout.count("done") == 4 and "warning" not in result.stderr
    assert summed(result.stderr), result.stderr


def read_until_summed(job):
    said = ""
    while not summed(said):
        assert (line := job.stderr.readline()), said
        said += line
    return said


def test_transfers_under_way_do_not_make_one_lost_reducer_cost_the_other():
    env = STRICT["efa"] | {"COLL_TOPO_TRANSPORT": "ofi"}
    launch = ["timeout", "90", "coll-topo", "run", "-n", "3", "--", "bash", "-c", LOCATION, "-"]
    bench = "coll-topo bench allreduce -b 4M -e 4M -n 100000".split()
    with local_reducers(2, 3, env) as (variables, reducers):
        env = os.environ | env | variables | {"LAYOUT": "abc"}
        with subprocess.Popen([*launch, *bench], env=env, stderr=subprocess.PIPE, text=True) as job:
            try:
                victim = weakest(read_until_summed(job))
                time.sleep(0.3)  # into the large calls
                reducers[victim].kill()
                said = read_until_summed(job)
            finally:
                job.terminate()
    assert set(re.findall(r"reducer on (\w+).*going on", said)) <= {f"spare{victim}"}
