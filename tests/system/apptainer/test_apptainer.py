import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.cluster import Cluster

SOURCE = Path(os.environ["CT_SOURCE"])
ENV = Path(os.environ["CT_APPTAINER"])
PLANNED = ["n1", "n3", "n2", "n4"]
AWKWARD = "$(echo run) `echo run` \\n \\\\ \"a\" 'b' $HOME"
# The container sees nothing of the host's, and starts as an ordinary user's does.
EXEC = f"{ENV}/bin/apptainer --silent exec --userns --no-mount home,cwd,tmp"


def libraries_of(program: str | Path) -> list[Path]:
    return list(
        map(Path, re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)))
    )


def copy_with_libraries(program: str | Path, image: Path) -> None:
    shutil.copy(program, image / "bin")
    for library in libraries_of(program):
        folder = image / library.parent.relative_to("/")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder)


def build_image(tree: Path, image: Path) -> None:
    subprocess.run(
        [ENV / "bin/apptainer", "--silent", "build", "--sandbox", image, tree], check=True
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds an image with a shell and an MPI program, but without coll-topo or Jansson."""
    folder = tmp_path_factory.mktemp("images")
    (folder / "tree/bin").mkdir(parents=True)
    program = folder / "allreduce"
    subprocess.run(["mpicc.mpich", "-o", program, SOURCE / "examples/mpi_allreduce.c"], check=True)
    solo = ["-D_GNU_SOURCE", f"-I{SOURCE}", SOURCE / "tests/support/nccl/solo.c"]
    subprocess.run(["cc", *solo, "-o", folder / "solo"], check=True)
    for each in "/bin/sh", "/usr/bin/printenv", program, folder / "solo":
        copy_with_libraries(each, folder / "tree")
    assert not list(folder.glob("tree/**/libjansson*"))
    build_image(folder / "tree", folder / "image")
    (folder / "policy.json").write_text(json.dumps({"environment": {"SITE": AWKWARD}}))
    return folder


@pytest.fixture(scope="module")
def cluster(folder: Path) -> Iterator[Cluster]:
    with Cluster("--hosts", 4, "--rate", "none", "--policy", folder / "policy.json") as cluster:
        yield cluster


@pytest.mark.parametrize("options", ["", "--cleanenv", "-e", "--no-eval --cleanenv"])
def test_a_job_gets_its_order_and_variables(cluster: Cluster, folder: Path, options: str) -> None:
    show = (
        "sh -c 'echo $RANK $NODE_RANK $WORLD_SIZE $MASTER_ADDR $COLL_TOPO_PLAN; printenv SITE >&2'"
    )
    result = cluster.run(f"srun -N4 --coll-topo {EXEC} {options} image {show}", cwd=folder)
    rows = [line.split(" ", 4) for line in sorted(result.stdout.splitlines())]
    assert [row[:4] for row in rows] == [[str(i), str(i), "4", "n1"] for i in range(4)]
    assert [json.loads(row[4])["host"] for row in rows] == PLANNED
    assert [line for line in result.stderr.splitlines() if "injected" not in line] == [AWKWARD] * 4


def test_an_mpi_job_gets_the_adapter_even_from_a_script(cluster: Cluster, folder: Path) -> None:
    (folder / "launch").write_text(f"exec {EXEC} image allreduce\n")
    srun = "srun -N4 --mpi=pmi2 --coll-topo sh launch"
    # UCX's default ways to share memory cannot cross user namespaces.
    ucx = {"UCX_POSIX_USE_PROC_LINK": "n", "UCX_TLS": "^cma"}
    result = cluster.run(srun, cwd=folder, env=ucx | {"COLL_TOPO_MPI": "stats"})
    assert f"hosts in rank order: {' '.join(PLANNED)}" in result.stdout
    assert re.search(r"MPI_Allreduce +[1-9]\d* served", result.stdout + result.stderr)


@pytest.mark.parametrize("options", ["", "--cleanenv"])
def test_an_nccl_job_is_recorded(cluster: Cluster, folder: Path, options: str) -> None:
    cluster.run(f"srun --coll-topo=report=r.json {EXEC} {options} image solo gpus", cwd=folder)
    report = json.loads((folder / "r.json").read_text())
    assert [straggler["rank"] for straggler in report["stragglers"]] == [2]


def test_the_users_own_settings_stay(cluster: Cluster, folder: Path) -> None:
    env = {"APPTAINERENV_RANK": "mine", "APPTAINERENV_LD_PRELOAD": "libm.so.6"}
    show = f"srun --coll-topo {EXEC} --cleanenv image printenv RANK LD_PRELOAD"
    rank, preload = cluster.run(show, cwd=folder, env=env).stdout.split()
    assert (rank, preload) == ("mine", "/.singularity.d/libs/libcolltopo-mpi.so:libm.so.6")


def test_an_image_with_an_older_libc_still_runs(cluster: Cluster, folder: Path) -> None:
    tree = folder / "older-tree"
    for name in "bin", "lib64":
        (tree / name).mkdir(parents=True)
    shutil.copy(ENV / "bin/bash", tree / "bin/sh")
    sysroot = next(ENV.glob("*/sysroot/lib64"))
    for name in libraries_of(ENV / "bin/bash"):
        old = sysroot / name.name
        shutil.copy(old if old.exists() else name, tree / "lib64")
    build_image(tree, folder / "older")
    result = cluster.run(
        f"srun --coll-topo {EXEC} older sh -c 'echo $RANK $LD_PRELOAD'", cwd=folder
    )
    assert (result.stdout, result.stderr) == ("0\n", "")


def test_a_nested_step_gets_its_own_ranks(cluster: Cluster, folder: Path) -> None:
    inner = f"srun --overlap -N4 -n4 {EXEC} --cleanenv image printenv RANK"
    result = cluster.run(f"salloc -Q -N4 --coll-topo srun -N1 -n1 {inner}", cwd=folder)
    assert sorted(result.stdout.split()) == ["0", "1", "2", "3"]
