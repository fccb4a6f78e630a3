"""The hook, run as enroot runs it, on a folder that stands for an unpacked image."""

import subprocess

import pytest
from steps import ADAPTER, PREFIX

HOOK = PREFIX / "share" / "coll-topo" / "60-coll-topo.sh"
PLANNED = {"COLL_TOPO_PLAN": "{}", "NCCL_IB_HCA": "=mlx5_1:1", "RANK": "3"}
INJECTED = PLANNED | {"SLURM_COLL_TOPO_INJECT": "1"}
NEW_GLIBC = "".join(f"GLIBC_2.{minor}\0" for minor in range(100))


@pytest.fixture
def run_hook(tmp_path):
    def run(job, image="", glibc=NEW_GLIBC):
        libraries = tmp_path / "root" / "usr" / "lib64"
        libraries.mkdir(parents=True, exist_ok=True)
        if glibc:
            (libraries / "libc.so.6").write_text(glibc)
        environ, mounts = tmp_path / "environ", tmp_path / "mounts"
        environ.write_text(image)
        mounts.write_text("")
        enroot = {
            "PATH": "/usr/bin:/bin",
            "ENROOT_ROOTFS": tmp_path / "root",
            "ENROOT_ENVIRON": environ,
            "ENROOT_MOUNTS": mounts,
        }
        subprocess.run([HOOK], env=enroot | job, check=True)
        variables = dict(line.split("=", 1) for line in environ.read_text().splitlines())
        return variables, [line.split()[1] for line in mounts.read_text().splitlines()]

    return run


def test_other_containers_are_left_alone(run_hook):
    assert run_hook({"NCCL_IB_HCA": "x"}) == ({}, [])


def test_the_nodes_variables_beat_the_images_but_no_rank_is_shared(run_hook):
    assert run_hook(PLANNED, "NCCL_IB_HCA=mlx5\n") == ({"NCCL_IB_HCA": "=mlx5_1:1"}, [])


def test_the_adapter_is_mounted_and_goes_before_the_images_preload(run_hook):
    variables, mounts = run_hook(INJECTED, "LD_PRELOAD=/opt/theirs.so\n")
    assert variables["LD_PRELOAD"] == f"{ADAPTER}:/opt/theirs.so"
    assert mounts[:2] == [str(ADAPTER), str(ADAPTER.with_name("libcolltopo.so.0"))]
    assert "libjansson" in mounts[2]


def test_the_profiler_is_mounted_but_the_images_own_stays(run_hook):
    profiler = str(ADAPTER.with_name("libnccl-profiler-colltopo.so"))
    job = PLANNED | {"NCCL_PROFILER_PLUGIN": profiler}
    variables, mounts = run_hook(job, "NCCL_PROFILER_PLUGIN=theirs\n")
    assert variables["NCCL_PROFILER_PLUGIN"] == "theirs"
    assert mounts[:2] == [profiler, str(ADAPTER.with_name("libcolltopo.so.0"))]
    assert len(run_hook(job | INJECTED)[1]) == len(mounts) + 1
    assert run_hook(job | {"NCCL_PROFILER_PLUGIN": "inspector"})[1] == []


@pytest.mark.parametrize("glibc", ["GLIBC_2.2.5\0", None])
def test_an_image_with_an_old_libc_or_another_gets_no_adapter(run_hook, glibc):
    variables, mounts = run_hook(INJECTED, glibc=glibc)
    assert not mounts and "LD_PRELOAD" not in variables


def test_a_container_that_is_started_again_gets_the_same_mounts(run_hook, tmp_path):
    _, mounts = run_hook(INJECTED)
    for mount in mounts:
        point = tmp_path / "root" / mount.lstrip("/")
        point.parent.mkdir(parents=True, exist_ok=True)
        point.touch()
    assert run_hook(INJECTED)[1] == mounts
