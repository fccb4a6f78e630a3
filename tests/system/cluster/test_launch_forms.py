"""Each way to call srun behaves as it does without the flag, but for the order."""

from collections import Counter
from pathlib import Path

import pytest
from steps import (
    SLURM_ORDER,
    WHERE,
    assert_leaf_order,
    by_rank,
    environments,
    host_order,
    our_lines,
)

LAYOUTS = [
    "-N6",
    "-N6 -n12",
    "-N4-6 -n8",
    "-uN6 --ntasks-per-n=2",
    "--nodes 5 -n 7",
    "-n40",
    "-N6 -n15 -c2",
    "-w n[2-5]",
    "-N5 -x n3",
    "-N6 --exclusive",
    "-N6 -n60 --overcommit",
    "-N6 --gpus-per-node=2",
    "-N6 -n12 --gpus-per-task=1",
    "-N6 --gpus=9",
    "-N6 --gpus=12",
    "-N6 -n12 --gres=gpu:2 --gpu-bind=single:1",
]


def assert_same_but_for_order(plain, planned):
    assert all("--gpus-per-node" in line for line in our_lines(planned)), planned.stderr
    assert Counter(by_rank(planned.stdout)) == Counter(by_rank(plain.stdout))
    assert_leaf_order(planned.stdout)


@pytest.mark.parametrize("options", LAYOUTS)
def test_bare_srun(cluster, options):
    plain = cluster.run(f"srun {options} {WHERE}")
    cluster.wait_until_idle()
    assert_same_but_for_order(plain, cluster.run(f"srun --coll-topo {options} {WHERE}"))


@pytest.mark.parametrize("options", ["", "-n9", "-N4 -r1", "-N4 -x n1", "-n12 -c3", "-n6 --gpus=7"])
def test_inside_an_allocation(cluster, options):
    salloc = (
        "salloc -Q -N6 --exclusive --gpus-per-node=4"
        if "gpus" not in options
        else ("salloc -Q -N6 --exclusive --gres=gpu:4 env SLURM_GRES=gpu:2")
    )
    plain = cluster.run(f"{salloc} srun {options} {WHERE}")
    planned = cluster.run(f"{salloc} srun --coll-topo {options} {WHERE}")
    assert_same_but_for_order(plain, planned)


def test_without_the_flag_nothing_changes(cluster):
    tasks = environments(cluster, "srun -N6")
    assert [task["SLURMD_NODENAME"] for task in tasks] == SLURM_ORDER
    assert not [name for name in tasks[0] if "COLL_TOPO" in name or name in ("RANK", "LD_PRELOAD")]


def test_slurms_own_variables_differ_only_by_rank(cluster):
    def on_n2(options):
        cluster.wait_until_idle()
        tasks = environments(cluster, f"srun -N6 -n12 -c2 -J same {options}")
        return next(task for task in tasks if task["SLURMD_NODENAME"] == "n2")

    plain, planned = on_n2(""), on_n2("--coll-topo")
    changed = {name for name in plain if plain[name] != planned.get(name)}
    by_job = {
        name for name in changed if name.endswith(("JOBID", "_ID", "SLUID", "PID", "PORT", "_TIME"))
    }
    assert changed - by_job == {"SLURM_PROCID", "SLURM_GTIDS", "SLURM_NODEID"}


def test_label_is_the_new_rank(cluster):
    output = cluster.run(f"srun -lN6 -n12 --coll-topo {WHERE}").stdout
    assert [rest.split()[0] for rest in by_rank(output)] == [str(rank) for rank in range(12)]
    assert_leaf_order("\n".join(by_rank(output)))


@pytest.mark.parametrize(
    "submit",
    [
        "sbatch -N6 --coll-topo job",
        "sbatch -N6 --coll-topo=dp=6 --export=NONE job",
        "sbatch flagged-job",
    ],
)
def test_sbatch_passes_the_flag_on(cluster, submit):
    srun = cluster.run("command -v srun").stdout.strip()
    Path("job").write_text(f"#!/bin/sh\n{srun} /bin/{WHERE}\n")
    Path("flagged-job").write_text(f"#!/bin/sh\n#SBATCH -N6 --coll-topo\nsrun {WHERE}\n")
    cluster.run(submit, env={"SBATCH_OUTPUT": "out"})
    cluster.wait_until_idle()
    assert len(by_rank(Path("out").read_text())) == 6
    assert_leaf_order(Path("out").read_text())


def test_salloc_passes_the_flag_on(cluster):
    assert_leaf_order(cluster.run(f"salloc -N6 --coll-topo srun {WHERE}").stdout)


def test_job_array(cluster):
    Path("job").write_text(f"#!/bin/sh\nsrun {WHERE}\n")
    cluster.run("sbatch -N6 --coll-topo --array=1-3 -o out%a job")
    cluster.wait_until_idle()
    for index in (1, 2, 3):
        assert_leaf_order(Path(f"out{index}").read_text())


def test_concurrent_steps_share_the_allocation(cluster):
    # Neither step can end before the other has started.
    Path("task").write_text(
        'touch "started$1"; until [ -e started1 ] && [ -e started2 ]; do sleep 0.02; done\n'
        "echo $SLURM_PROCID $SLURMD_NODENAME; echo $MASTER_PORT >port$1\n"
    )
    step = "srun -n6 -c4 --exact --mem=100 sh task $i >out$i"
    Path("job").write_text(f"for i in 1 2; do {step} & done; wait\n")
    assert not our_lines(cluster.run("salloc -N6 --exclusive --coll-topo sh job"))
    assert_leaf_order(Path("out1").read_text())
    assert_leaf_order(Path("out2").read_text())
    assert Path("port1").read_text() != Path("port2").read_text()


def test_multi_prog_follows_the_new_ranks(cluster):
    Path("task").write_text("echo $SLURM_PROCID $SLURMD_NODENAME; echo $SLURM_PROCID $1 >&2\n")
    Path("programs").write_text("0-1 sh task first\n2-5 sh task second\n")
    result = cluster.run("srun -N6 --coll-topo --multi-prog programs")
    assert_leaf_order(result.stdout)
    assert by_rank(result.stderr) == ["first"] * 2 + ["second"] * 4


def test_export_none_still_carries_the_plan(cluster):
    task = "/bin/sh -c 'echo $RANK $SLURMD_NODENAME $MINE ${COLL_TOPO_PLAN:+planned}'"
    output = cluster.run(f"srun -N6 --coll-topo --export=NONE {task}", env={"MINE": "x"}).stdout
    assert all(rest.split()[1:] == ["planned"] for rest in by_rank(output))
    assert_leaf_order(output.replace(" planned", ""))


def test_output_patterns_use_the_new_ranks(cluster):
    cluster.run(f"srun -N6 --coll-topo -o out-%t-%N -e errors-%s {WHERE}")
    outputs = list(Path().glob("out-*"))
    for path in outputs:
        assert path.name.split("-")[1:] == path.read_text().split()
    assert_leaf_order("".join(path.read_text() for path in outputs))
    assert len(outputs) == 6
    assert [path.name for path in Path().glob("errors-*")] == ["errors-0"]


@pytest.mark.parametrize(("options", "readers"), [("", range(6)), ("--input=1", [1])])
def test_stdin(cluster, options, readers):
    task = "sh -c 'read line; echo $SLURM_PROCID $line'"
    output = cluster.run(f"srun -N6 --coll-topo {options} {task}", input="hello\n").stdout
    assert by_rank(output) == ["hello" if rank in readers else "" for rank in range(6)]


def test_the_probe_starts_nothing_of_the_users(cluster):
    for name in ("prolog", "epilog", "task-prolog", "task-epilog"):
        Path(name).write_text(f"#!/bin/sh\necho {name} >>{Path.cwd()}/log\n")
        Path(name).chmod(0o755)
    env = {
        "SLURM_EPILOG": Path.cwd() / "epilog",
        "SLURM_TASK_EPILOG": Path.cwd() / "task-epilog",
        "SLURM_STDOUTMODE": Path.cwd() / "out-%s",
    }
    prologs = "--prolog=./prolog --task-prolog=$PWD/task-prolog"
    cluster.run(f"srun -N4 --coll-topo {prologs} true", env=env)
    counts = Counter(Path("log").read_text().split())
    assert counts == {"prolog": 1, "epilog": 1, "task-prolog": 4, "task-epilog": 4}
    assert [path.name for path in Path().glob("out-*")] == ["out-0"]


@pytest.mark.parametrize("options", ["-m cyclic", "-m cyclic:block", "-m plane=2"])
def test_the_users_distribution_wins(cluster, options):
    plain = cluster.run(f"srun -N6 -n18 {options} {WHERE}")
    cluster.wait_until_idle()
    planned = cluster.run(f"srun -N6 -n18 {options} --coll-topo {WHERE}")
    assert by_rank(planned.stdout) == by_rank(plain.stdout)
    assert len(our_lines(planned)) == 1 and "--distribution" in planned.stderr


@pytest.mark.parametrize("distribution", ["block", "block:block", "*:block", "block,pack"])
def test_a_block_distribution_asks_for_no_order(cluster, distribution):
    def check(command, **run):
        cluster.wait_until_idle()
        result = cluster.run(command, **run)
        assert len(by_rank(result.stdout)) == 48 and not our_lines(result)
        assert_leaf_order(result.stdout)

    check(f"srun -N6 -n48 -m '{distribution}' --coll-topo {WHERE}")
    check(f"srun -N6 -n48 --coll-topo {WHERE}", env={"SLURM_DISTRIBUTION": distribution})
    Path("job").write_text(
        f"#!/bin/sh\n#SBATCH -N6 -n48 -o out --coll-topo -m {distribution}\nsrun {WHERE}\n"
    )
    check('sbatch job >id; while [ "$(squeue -h)" ]; do sleep 0.03; done; cat out')


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        ("-m cyclic true", "--distribution"),
        ("true torchrun --nnodes=6 --rdzv-backend=etcd", "etcd"),
        ("true torchrun --nnodes=6 --rdzv-backend=c10d --local-addr=x", "local address"),
        ("--coll-topo=explain,env=none true torchrun --nnodes=6 --rdzv-backend=c10d", "env=none"),
    ],
)
def test_where_the_order_cannot_be_had_no_gain_is_claimed(cluster, launch, reason):
    result = cluster.run(f"srun -N6 --coll-topo=explain {launch}")
    assert len(our_lines(result)) == 1 and reason in our_lines(result)[0]
    crossings = next(line for line in result.stderr.splitlines() if "leaf crossings" in line)
    assert crossings.split()[-2:] == ["6", "6"] and "n[1-6] (Slurm's" in result.stderr


def test_the_users_host_file_wins(cluster):
    Path("hosts").write_text("n4\nn1\nn2\nn3\n")
    result = cluster.run(f"srun -n4 --coll-topo {WHERE}", env={"SLURM_HOSTFILE": "hosts"})
    assert host_order(result.stdout) == ["n4", "n1", "n2", "n3"]


def test_order_keep(cluster):
    result = cluster.run(f"srun -N6 --coll-topo=order=keep {WHERE}")
    assert host_order(result.stdout) == SLURM_ORDER and not result.stderr


def test_a_heterogeneous_step_runs_and_says_so(cluster):
    srun = f"srun --coll-topo -N4 -n4 {WHERE} : -N2 -n2 {WHERE}"
    result = cluster.run(f"salloc -Q -N6 {srun}")
    assert host_order(result.stdout) == SLURM_ORDER
    assert len(our_lines(result)) == 1 and "heterogeneous" in result.stderr


def test_pty_runs_and_says_so(cluster):
    script = ["script", "-qec", "srun -N4 --coll-topo --pty sh -c 'tty || :'", "/dev/null"]
    output = cluster.run(script).stdout
    assert "/dev/pts/" in output and output.count("coll-topo: steps with --pty") == 1


def test_the_daemons_of_mpirun_are_no_ranks(cluster):
    Path("orted").symlink_to("/usr/bin/env")
    result = cluster.run("srun -N2 --coll-topo ./orted")
    assert "COLL_TOPO_RANK" not in result.stdout and "LOCAL_RANK" not in result.stdout
    assert result.stdout.count("COLL_TOPO_PLAN=") == 2 and not our_lines(result)


def test_a_task_may_start_a_step_of_its_own(cluster):
    inner = "srun --coll-topo --overlap -N6 -n6 sh -c 'echo $RANK $SLURMD_NODENAME $WORLD_SIZE'"
    output = cluster.run(f"salloc -N6 srun --coll-topo -N1 -n1 {inner}").stdout
    assert [rest.split()[1] for rest in by_rank(output)] == ["6"] * 6
