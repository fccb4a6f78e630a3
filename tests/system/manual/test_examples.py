"""Runs the shell examples of the manual and of --help as they stand, on 64 hosts of 8 GPUs."""

import json
import os
import subprocess

import pytest
from pages import PAGES, SOURCE, blocks, commands
from support.cluster import Cluster
from support.machines import Fabric
from support.mpis import OPENMPI4, SETTINGS

PREFIX = os.environ["CT_PREFIX"]

# Examples that hold one of these need more than this cluster has. The suite that tries their like:
ELSEWHERE = {
    "examples/demo": "release",
    "examples/cluster": "cluster",
    "tests/run": "release",
    "autoreconf": "release",
    "apt-get": "torch",
    "pip install": "torch",
    "plugstack.conf": "package",
    "enroot": "cluster",
    "discover -o": "topo",
    "discover --node": "cluster",
    "--topology-conf=block": "topo",
    "-N72": "topo",
    "lldpctl": "topo",
    "instance-topology.json": "topo",
    "--sweep": "stragglers",
    "TRANSPORT=verbs": "verbs",
    "systemctl": None,
}


@pytest.fixture(scope="module")
def cluster():
    with Cluster("--hosts", 64, "--leaves", 8, "--gpus", 8, "--rate", "none") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the files and programs that the examples speak of."""
    folder = tmp_path_factory.mktemp("examples")
    fabric = Fabric(pods=2, groups=4, hosts=8).ibnetdiscover()
    for number in range(1, 65):
        fabric = fabric.replace(f'"n{number} ', f'"gpu{number:02} ')
    (folder / "fabric.txt").write_text(fabric)
    (folder / "examples").symlink_to(SOURCE / "examples")
    policy = json.loads(blocks(SOURCE / "docs/policy.md", "json")[0])
    del policy["fabric"]
    (folder / "policy.json").write_text(json.dumps(policy))
    scripts = {"ibnetdiscover": "cat fabric.txt", "train": "exec coll-topo bench -e 64"}
    scripts |= dict.fromkeys(["solver", "python", "torchrun"], 'test "$WORLD_SIZE" -gt "$RANK"')
    scripts["convert"] = 'test -z "$RANK"'
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    setup = f"""coll-topo show --json fabric.txt >fabric.json
        coll-topo show --topology-conf fabric.txt >topology.conf
        cp examples/mpi_allreduce.c program.c
        ln -s {OPENMPI4.tool("mpirun")} mpirun
        printf '#!/bin/sh\\nexec {OPENMPI4.tool("mpicc")} "$@"' >mpicc && chmod +x mpicc
        ./mpicc program.c -o program"""
    subprocess.run(["sh", "-ec", setup], cwd=folder, check=True)
    return folder


def run_example(cluster, folder, text):
    env = SETTINGS | {
        "PATH": f"{folder}:{cluster.environment['PATH']}",
        "PREFIX": PREFIX,
        "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "SLURM_MPI_TYPE": "pmix" if "./program" in text else "none",
    }
    text = text.replace("/etc/slurm/", "").replace("/etc/coll-topo/", "")
    cluster.wait_until_idle()
    if text.startswith("#!"):
        (folder / "job.sh").write_text(text.replace("\nsrun", "\nset -e\nsrun", 1))
        cluster.run(
            'sbatch job.sh && while [ "$(squeue -h)" ]; do sleep 0.1; done', cwd=folder, env=env
        )
        assert "ExitCode=0:0" in cluster.run("scontrol -o show job | tail -n 1").stdout
    else:
        cluster.run(f"set -o pipefail; {text}", cwd=folder, env=env, timeout=120)


def examples():
    texts = [block for page in PAGES for block in blocks(page, "sh")]
    for command in "", "show", "check", "plan", "run", "bench", "bench --simulate", "report":
        usage = subprocess.check_output(["coll-topo", *command.split(), "--help"], text=True)
        texts.append(usage.split("Example:\n")[1])
    found = [
        each for text in texts for each in ([text] if text.startswith("#!") else commands(text))
    ]
    return [text for text in dict.fromkeys(found) if not any(word in text for word in ELSEWHERE)]


# In order, as one may use what the last has made.
@pytest.mark.parametrize("text", examples(), ids=lambda text: text[:60])
def test_example(cluster, folder, text):
    run_example(cluster, folder, text)
