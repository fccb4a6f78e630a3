"""As on a real cluster: slurmd is root, munge authenticates, and the job is another user's."""

import os
import pwd
import subprocess
from pathlib import Path

import pytest
from steps import WHERE, assert_leaf_order

USER = pwd.getpwnam("daemon").pw_uid

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a root slurmd")


def run_as_user(folder, command):
    folder.chmod(0o777)
    script = Path(__file__).with_name("as-other-user")
    return subprocess.run([script, folder, command], capture_output=True, text=True, timeout=90)


def test_an_ordinary_users_job_is_planned(tmp_path):
    (tmp_path / "policy.json").write_text('{"version": 1}')
    (tmp_path / "job").write_text(f"#!/bin/sh\n#SBATCH -N4 --coll-topo -o out\nsrun {WHERE}\n")
    result = run_as_user(
        tmp_path,
        f"srun -N4 --coll-topo {WHERE} && srun -N4 --coll-topo id -u >ids && sbatch job >id && "
        'while [ "$(squeue -h)" ]; do sleep 0.05; done',
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert_leaf_order(result.stdout)
    assert_leaf_order((tmp_path / "out").read_text())
    assert (tmp_path / "ids").read_text().split() == [str(USER)] * 4


def test_all_of_our_work_is_done_as_the_user(tmp_path):
    # The loader's trace is written by every process of ours that gets the job's environment.
    (tmp_path / "policy.json").write_text('{"version": 1, "node": "only-for-root.xml"}')
    secret = tmp_path / "only-for-root.xml"
    secret.touch(0o600)
    trace = "LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/trace"
    result = run_as_user(tmp_path, f"{trace} srun -N4 --coll-topo {WHERE}")
    assert_leaf_order(result.stdout)
    assert "Permission denied" in result.stderr
    traces = [path for path in tmp_path.glob("trace.*") if "coll-topo [0]" in path.read_text()]
    assert len(traces) >= 1 + 4 + 4  # the planner, the probes and the tasks' helpers
    assert {path.stat().st_uid for path in traces} == {USER}
