"""The resolver takes task i to be on the i-th host by name, and fails if it is not."""

from pathlib import Path

import pytest
from support.batch import BY_NAME, Site, hosts_by_rank

JOBS = Path(__file__).with_name("jobs")


@pytest.mark.parametrize(("flag", "mode"), [("", "opt-in"), ("", "on"), ("--coll-topo", "opt-in")])
def test_it_runs_in_slurms_order(tmp_path: Path, flag: str, mode: str) -> None:
    with Site(tmp_path) as site:
        log = site.submit(JOBS, tmp_path, f"srun -N4 {flag} python resolved.py 2>&1", mode)
    assert hosts_by_rank(log) == BY_NAME
    assert log.count("coll-topo: TensorFlow's SlurmClusterResolver") == (1 if flag else 0)
