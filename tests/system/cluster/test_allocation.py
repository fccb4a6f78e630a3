"""An allocation's hosts are probed once. Slurm numbers every step, so the numbers count probes."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from steps import ADAPTER, WHERE, assert_leaf_order, our_lines
from support.cluster import Cluster

NO_GPUS = "env -u SLURM_GPUS -u SLURM_GPUS_PER_TASK -u SLURM_NTASKS_PER_GPU srun --gres=none"
NEXT_STEP = f"{NO_GPUS} -N1 -n1 --coll-topo=off printenv SLURM_STEP_ID"
# The example cluster's TmpFS is each host's own /dev/shm.
FOLDER = "/dev/shm/coll-topo-$(id -u)"
FILE = f"{FOLDER}/example.$SLURM_JOB_ID"


def gpu_numbers(ranges: str | None) -> list[int]:
    ends = [list(map(int, each.split("-"))) for each in ranges.split(",")] if ranges else []
    return [number for each in ends for number in range(each[0], each[-1] + 1)]


def run_job(
    cluster: Cluster, script: str, options: str = "-N6"
) -> tuple[int, subprocess.CompletedProcess[str]]:
    """Returns the number of steps that the script took, and the rest of its result."""
    cluster.wait_until_idle()
    Path("job").write_text(f"set -e\n{script}\n{NEXT_STEP}\n")
    result = cluster.run(f"salloc -Q {options} --coll-topo sh job")
    *lines, steps = result.stdout.splitlines()
    result.stdout = "\n".join(lines)
    return int(steps), result


@pytest.mark.parametrize(
    "options",
    [
        "-N6",
        "-N6 -n12 --gpus-per-task=1",
        "-N6 --gpus=9",
        "-N6 --gres=gpu:2",
        "-N6 -n12 --ntasks-per-gpu=2",
    ],
)
def test_many_steps_take_one_probe(cluster: Cluster, options: str) -> None:
    small = f"{NO_GPUS} -N2 -n2 true"
    script = f"{small}; srun true; srun true; srun {WHERE}; tail -n +3 {FILE} >hosts"
    steps, result = run_job(cluster, script, options)
    assert steps == 4 + 1 and "cannot probe" not in result.stderr
    assert_leaf_order(result.stdout)
    # Under device cgroups, the probe sees only the GPUs that it is given.
    for line in Path("hosts").read_text().splitlines():
        host = json.loads(line.split(" ", 1)[1])
        assert gpu_numbers(host["facts"].get("slurm_gpus")) == gpu_numbers(host.get("gpus"))


def test_steps_that_start_together_take_one_probe(cluster: Cluster) -> None:
    script = f"for i in 1 2 3 4; do srun --overlap {WHERE} >out$i & done; wait"
    steps, result = run_job(cluster, script)
    assert steps == 4 + 1 and not our_lines(result)
    for i in 1, 2, 3, 4:
        assert_leaf_order(Path(f"out{i}").read_text())


def test_a_later_step_asks_for_no_topology(cluster: Cluster) -> None:
    trace = "LD_DEBUG=files LD_DEBUG_OUTPUT=$PWD/trace"
    run_job(cluster, f"srun true; {trace} srun true")
    started = "".join(path.read_text() for path in Path().glob("trace.*"))
    assert "/squeue [0]" in started and "/scontrol [0]" not in started


@pytest.mark.parametrize(
    "damage",
    [
        f"truncate -s 500 {FILE}",
        f'sed -i \'s/"plugin":true/"plugin":false/\' {FILE}',
        f"sed -i '1s/^coll-topo [^ ]*/coll-topo 0.0/' {FILE}",
        f"rm -r {FOLDER}",
    ],
)
def test_what_is_kept_is_checked_before_use(cluster: Cluster, damage: str) -> None:
    steps, result = run_job(cluster, f"srun true; {damage}; srun true; srun {WHERE}")
    assert steps == 3 + 2 and not our_lines(result)
    assert_leaf_order(result.stdout)


@pytest.mark.parametrize("make", ["mkdir -m 777", "mkdir -m 700 other; ln -s $PWD/other"])
def test_a_folder_that_others_could_have_made_is_not_used(cluster: Cluster, make: str) -> None:
    script = f"rm -rf {FOLDER}; {make} {FOLDER}; srun {WHERE}; ls {FOLDER}/ >kept; rm -r {FOLDER}"
    _, result = run_job(cluster, script)
    assert_leaf_order(result.stdout)
    assert Path("kept").read_text() == "" and "yours alone" in our_lines(result)[0]


def test_only_the_files_of_running_jobs_stay(cluster: Cluster) -> None:
    run_job(cluster, "srun true")
    Path("inner").write_text(f"srun true; ls {FOLDER}; stat -c %a {FOLDER}; squeue -h -o %A\n")
    inner = "env -u SLURM_JOB_ID salloc -Q -N1 sh inner"
    *files, mode, first, second = run_job(cluster, f"srun true; {inner}", "-N1")[1].stdout.split()
    assert {name.split(".")[1] for name in files} == {first, second} and mode == "700"


def test_a_job_that_shrinks_keeps_its_facts(cluster: Cluster) -> None:
    shrink = "scontrol update JobId=$SLURM_JOB_ID NodeList=n[1-4] >/dev/null; . ./slurm_job_*.sh"
    steps, result = run_job(cluster, f"srun true; {shrink}; srun {WHERE}")
    assert steps == 2 + 1 and len(result.stdout.splitlines()) == 4
    assert_leaf_order(result.stdout)


def test_a_requeued_job_is_probed_anew(two_leaves: tuple[object, ...], tmp_path: Path) -> None:
    (tmp_path / "job").write_text(
        f"""#!/bin/sh
srun {WHERE} >out$SLURM_RESTART_COUNT
{NEXT_STEP} >steps$SLURM_RESTART_COUNT
[ "$SLURM_RESTART_COUNT" ] || scontrol requeue $SLURM_JOB_ID
"""
    )
    # A requeued job waits out the life of its credentials.
    with Cluster("--hosts", 4, *two_leaves, "--conf", "AuthInfo=cred_expire=5") as cluster:
        cluster.run("sbatch -N4 --requeue --coll-topo job", cwd=tmp_path)
        # Each update makes the scheduler look again.
        update = "scontrol update JobId=1 Nice=0"
        cluster.run(f'while [ "$(squeue -h)" ]; do {update}; sleep 0.5; done')
    assert [(tmp_path / name).read_text() for name in ("steps", "steps1")] == ["2\n", "2\n"]
    assert_leaf_order((tmp_path / "out1").read_text())


@pytest.fixture(scope="module")
def storing_site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Cluster, Path]]:
    folder = tmp_path_factory.mktemp("stored")
    (folder / "nodes").mkdir()
    (folder / "policy.json").write_text('{"node_facts": "nodes"}')
    with Cluster("--hosts", 4, "--rate", "none", "--policy", folder / "policy.json") as cluster:
        yield cluster, folder


@pytest.fixture
def stored(
    storing_site: tuple[Cluster, Path], monkeypatch: pytest.MonkeyPatch
) -> Iterator[Cluster]:
    cluster, folder = storing_site
    monkeypatch.chdir(folder)
    for host in "n1", "n2", "n3", "n4":
        cluster.run(f"coll-topo discover --node -o nodes/{host}.json", host=host)
    yield cluster


def test_stored_facts_take_no_probe(stored: Cluster) -> None:
    stored.run("coll-topo check --policy policy.json")
    steps, result = run_job(stored, f"srun printenv LD_PRELOAD >preloads; srun {WHERE}", "-N4")
    assert steps == 2 and not our_lines(result)
    assert Path("preloads").read_text().split() == [str(ADAPTER)] * 4
    assert_leaf_order(result.stdout)


@pytest.mark.parametrize("text", [None, "{\n,", '{"version": 1, "kind": "node"}'])
def test_a_bad_stored_file_is_named_and_costs_one_probe(stored: Cluster, text: str | None) -> None:
    if text:
        Path("nodes/n3.json").write_text(text)
        check = stored.run("coll-topo check --policy policy.json", check=False)
        assert check.returncode == 1 and "n3.json" in check.stdout
    else:
        Path("nodes/n3.json").unlink()
    steps, result = run_job(stored, f"srun true; srun {WHERE}", "-N4")
    assert steps == 2 + 1 and len(our_lines(result)) == 1 and "n3.json" in result.stderr
    assert_leaf_order(result.stdout)


def test_a_stored_host_without_the_adapter_stops_injection(stored: Cluster) -> None:
    facts = json.loads(Path("nodes/n2.json").read_text())
    Path("nodes/n2.json").write_text(json.dumps(facts | {"adapter": False}))
    result = stored.run("srun -N4 --coll-topo env")
    assert "LD_PRELOAD" not in result.stdout and "missing on n2" in result.stderr
