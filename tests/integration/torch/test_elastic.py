"""examples/pytorch/survive.py, with a fault in every phase."""

import re
import sys
from pathlib import Path

import pytest
from colltopo import elastic
from ranks import on_ranks
from support.cluster import Cluster

HOSTS = ["n1", "n1", "n2", "n2", "n2", "n3", "n4"]


@pytest.mark.heavy
def test_the_example_survives_deaths_in_join_split_and_shrink_and_a_host_without_rails():
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        script = Path(__file__).with_name("sabotaged.py")
        output = "".join(cluster.control("on", "login", sys.executable, str(script), *HOSTS))
    losses = [float(loss) for loss in re.findall(r"loss (\S+) on 3 ranks", output)]
    assert len(losses) == 4 and losses[-1] < losses[0] / 10, output
    assert re.search(r"go on without .*\(n3, job rank 5\) has no working rail", output), output
    assert output.endswith("exit codes 0 -9 -9 -9 0 1 0\n"), output


@on_ranks(2)
def test_it_refuses_a_group_of_another_making(rank, size):
    for call in elastic.init_process_group, elastic.shrink, lambda: elastic.split(0):
        with pytest.raises(ValueError, match="default"):
            call()
