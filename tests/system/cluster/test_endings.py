"""However a job ends, srun's status and Slurm's record are what they are without the flag."""

from pathlib import Path

import pytest
from steps import job_record

# srun is started as from a terminal, with SIGINT live.
SCENARIO = """
env --default-signal srun -N4 -J ending {flag} sh -c '
    trap "echo caught; exit 0" USR1
    touch started$SLURM_PROCID; {body}' 2>errors &
until [ -e started0 -a -e started1 -a -e started2 -a -e started3 ]; do sleep 0.02; done
{action}
wait $!
"""
LINGER = "while :; do sleep 0.05; done"

ENDINGS = {
    "success": ("true", ""),
    "exit code": ("exit $((SLURM_PROCID == 1 ? 7 : 0))", ""),
    "a task is killed": ("[ $SLURM_PROCID = 2 ] && kill -KILL $$; true", ""),
    "SIGUSR1 is passed on": (LINGER, "sleep 0.2; kill -USR1 $!"),
    "SIGTERM": (LINGER, "sleep 0.2; kill -TERM $!"),
    # srun sends SIGINT and SIGKILL at once, so a task that heeds the first may die of either.
    "Ctrl-C twice": (
        f'trap "" INT; {LINGER}',
        "until grep -q Ctrl-C errors; do kill -INT $!; sleep 0.3; done",
    ),
    "srun is killed": (LINGER, "kill -KILL $!"),
    "scancel": (LINGER, "scancel --name=ending"),
}


def play(cluster, flag, body, action):
    for path in Path().glob("started*"):
        path.unlink()
    result = cluster.run(SCENARIO.format(flag=flag, body=body, action=action), check=False)
    record = job_record(cluster, "ending")
    return result.returncode, result.stdout, record["JobState"], record["ExitCode"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_ending(cluster, ending):
    assert play(cluster, "--coll-topo", *ENDINGS[ending]) == play(cluster, "", *ENDINGS[ending])
    assert "rendezvous" not in cluster.run("cat /proc/[0-9]*/cmdline", check=False).stdout


def test_the_record_of_a_good_job(cluster):
    cluster.run("srun -N6 -J good --time=5 --comment=kept --coll-topo true")
    record = job_record(cluster, "good")
    fields = ("JobState", "ExitCode", "DerivedExitCode", "TimeLimit", "Comment", "NumNodes")
    assert [record[field] for field in fields] == [
        "COMPLETED",
        "0:0",
        "0:0",
        "00:05:00",
        "kept",
        "6",
    ]


def test_the_first_step_keeps_its_number_and_its_time_limit(cluster):
    show = "sh -c '[ $RANK != 0 ] || squeue -h -s -o %i,%l'"
    output = cluster.run(f"salloc -N4 srun --coll-topo --time=3 {show}").stdout
    assert ".0,3:00" in output
