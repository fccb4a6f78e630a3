"""The C examples, built against the installed library as their comments say."""

import os
import subprocess
from pathlib import Path

from support.cluster import Cluster

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/c"
LIBRARIES = Path(os.environ["CT_PREFIX"]) / "lib"


def build(name, folder):
    command = f"cc {EXAMPLES}/{name}.c $(pkg-config --cflags --libs colltopo) -o {name}"
    env = os.environ | {"PKG_CONFIG_PATH": str(LIBRARIES / "pkgconfig")}
    subprocess.run(command, shell=True, check=True, cwd=folder, env=env)
    return folder / name


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


def test_allreduce_alone_under_run_and_under_srun(tmp_path):
    program = build("allreduce", tmp_path)
    assert output_of(program) == "the average over 1 ranks is 0\n"
    assert output_of("coll-topo", "run", "-n", "4", "--", program).endswith("4 ranks is 1.5\n")
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        assert cluster.run(f"srun -N4 -n7 --coll-topo {program}").stdout.endswith("7 ranks is 3\n")
        assert "srun --coll-topo" in cluster.run(f"srun -N2 {program}", check=False).stderr


def test_shrink(tmp_path):
    lines = output_of("coll-topo", "run", "-n", "4", build("shrink", tmp_path)).splitlines()
    assert any("failed: rank 1" in line for line in lines)
    assert lines[-1] == "step 4: 3 workers"
