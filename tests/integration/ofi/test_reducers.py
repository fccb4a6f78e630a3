"""Ranks and reducers make a world of their own, which takes the transport that rank 0 names."""

import pytest
from jobs import MATRIX, run_local
from providers import STRICT, TCP
from support.reducers import local_reducers, summed

PROVIDERS = {"tcp": TCP} | STRICT


@pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
def test_reducers_sum(provider):
    env = provider | {"COLL_TOPO_TRANSPORT": "ofi"}
    with local_reducers(1, 3, env) as (variables, _):
        result = run_local("aabc", MATRIX, "-r", "-n", 60, "-b", 1 << 20, env=env | variables)
    assert result.stdout.count("done") == 4 and "warning" not in result.stderr
    assert summed(result.stderr), result.stderr
