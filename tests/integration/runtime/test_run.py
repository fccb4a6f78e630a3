import os
import signal
import subprocess

import pytest


def run(*words, **options):
    command = ["coll-topo", "run", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=30, **options)


def test_ranks_know_their_place_and_only_the_first_reads_input():
    script = 'echo "$COLL_TOPO_RANK/$COLL_TOPO_SIZE $(cat)"'
    lines = run("-n", "3", "sh", "-c", script, input="text").stdout.splitlines()
    assert sorted(lines) == ["0/3 text", "1/3 ", "2/3 "]


def test_ranks_share_out_the_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    show = ["python3", "-c", "import os; os.write(1, b'%d ' % len(os.sched_getaffinity(0)))"]
    assert run("-n", str(len(cpus)), *show).stdout.split() == ["1"] * len(cpus)
    assert run("-n", "2", "--no-bind", *show).stdout.split() == [str(len(cpus))] * 2


def test_the_status_is_the_first_failure():
    assert run("-n", "2", "sh", "-c", "exit $((COLL_TOPO_RANK * 7))").returncode == 7
    missing = run("-n", "2", "no-such-program")
    assert missing.returncode == 127 and missing.stderr.count("cannot run") == 1


def test_a_signal_reaches_the_ranks():
    command = ["coll-topo", "run", "-n", "2", "sh", "-c", "echo up; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.terminate()
        assert job.wait(10) == 128 + signal.SIGTERM


@pytest.mark.parametrize("words", ["", "true", "-n", "-n 2", "-n 0 true", "-n x true", "-q true"])
def test_bad_usage(words):
    result = run(*words.split())
    assert result.returncode == 2 and "--help" in result.stderr
