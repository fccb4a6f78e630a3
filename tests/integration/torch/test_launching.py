"""The installed package and the examples, in fresh processes outside the checkout."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import colltopo
import pytest
from support.cluster import Cluster

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "pytorch"
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def submit(cluster, script, folder):
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    command = f'sbatch --output=log {script} && while [ -n "$(squeue -h)" ]; do sleep .2; done'
    cluster.run(command, cwd=folder, env={"PATH": PATH}, timeout=180)
    return (folder / "log").read_text()


@pytest.mark.parametrize("script", ["srun.sbatch", "torchrun.sbatch"])
def test_training_examples(script, tmp_path):
    with Cluster("--hosts", 2, "--rate", "none") as cluster:
        log = submit(cluster, script, tmp_path)
    losses = [float(loss) for loss in re.findall(r"loss (\S+) on 4 ranks", log)]
    assert len(losses) == 4 and losses[-1] < losses[0] / 10, log


@pytest.mark.heavy
def test_megatron_example(tmp_path):
    (tmp_path / "python").write_text('#!/bin/sh\necho "rank $RANK $LOCAL_RANK $WORLD_SIZE $*"\n')
    (tmp_path / "python").chmod(0o755)
    with Cluster("--gpus", 8, "--rate", "none") as cluster:
        log = submit(cluster, f"--export=ALL,PATH={tmp_path}:{PATH} megatron.sbatch", tmp_path)
    ranks = re.findall(r"rank (\d+) (\d) 64 pretrain_gpt.py --tensor-model-parallel-size 8", log)
    assert sorted((int(a), int(b)) for a, b in ranks) == [(n, n % 8) for n in range(64)], log


def test_found_without_an_import_and_quiet_at_exit(tmp_path):
    script = """import torch, torch.distributed as dist
dist.init_process_group("colltopo", store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(torch.ones(1), async_op=True)
dist.irecv(torch.ones(1), 0)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcolltopo" in line})"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    package = Path(colltopo.__file__).parent
    assert (result.returncode, result.stdout) == (0, f"{package}/libcolltopo.so\n"), result.stderr
    assert "Traceback" not in result.stderr
    assert (package / "py.typed").exists()


def test_the_mesh_follows_the_shape_given_to_srun(tmp_path):
    with Cluster("--hosts", 2, "--rate", "none") as cluster:
        command = "srun -N2 -n4 --coll-topo=tp=2,pp=2 printenv COLL_TOPO_SHAPE > shapes"
        cluster.run(command, cwd=tmp_path)
    assert (tmp_path / "shapes").read_text() == "tp=2,dp=1,pp=2\n" * 4


def test_pip_brings_no_pytorch():
    assert not importlib.metadata.requires("colltopo")
    assert not (Path(colltopo.__file__).parents[1] / "torch").exists()


@pytest.mark.parametrize(
    ("torch", "text"),
    [
        ("types.SimpleNamespace(__version__='2.4.1+cu121')", ", but this is 2.4.1+cu121"),
        ("None", "; install it first"),
    ],
)
def test_an_unsupported_pytorch_is_named(torch, text):
    script = f"import sys, types; sys.modules['torch'] = {torch}; import colltopo"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.endswith(f"ImportError: colltopo needs PyTorch 2.5 or later{text}\n")
