import os
import re
import subprocess

import pytest
from jobs import MATRIX, PROGRAMS, SCENARIOS, run_local

PRELOAD = f"export LD_PRELOAD={PROGRAMS}/.libs/allocator.so"


@pytest.mark.parametrize("layout", ["aa", "ab"])
@pytest.mark.heavy
def test_more_than_two_to_the_31_elements(layout):
    assert len(run_local(layout, SCENARIOS, "large", 2**31 + 12345).stdout.split()) == 2


@pytest.mark.parametrize("layout", ["aaaa", "aabb", "abcd"])
@pytest.mark.heavy
def test_buffers_stay_under_32_mib(layout):
    grown = run_local(layout, SCENARIOS, "large", 128 << 20).stdout.split()
    assert max(map(int, grown)) <= 32 << 10


def allocations(layout, rounds):
    env = {"COUNT_ALLOCATIONS": "1"}
    output = run_local(layout, SCENARIOS, "repeat", rounds, before=PRELOAD, env=env).stdout
    return max(map(int, re.findall(r"allocations (\d+)", output)))


@pytest.mark.parametrize("layout", ["aaa", "aab"])
def test_the_steady_state_allocates_nothing(layout):
    """A pool may grow to its bound at any time, but not once a round."""
    assert allocations(layout, 2000) - allocations(layout, 20) < 20


def assert_ends_cleanly(result, cause):
    assert result.returncode in (0, 1), result.stderr
    assert result.returncode == 0 or re.search(cause, result.stdout), result.stdout


@pytest.mark.heavy
def test_any_allocation_may_fail():
    failures = 0
    for nth in range(1, allocations("aab", 2) + 1):
        before = f"((COLL_TOPO_RANK == 0)) && {PRELOAD} FAIL_ALLOCATION={nth}"
        result = run_local("aab", SCENARIOS, "repeat", 2, before=before, check=False, timeout=30)
        assert_ends_cleanly(result, "memory")
        failures += result.returncode
    assert failures > 20


@pytest.mark.parametrize("rank", [0, 1])
def test_few_descriptors_give_a_clear_error(rank):
    statuses = []
    for limit in [*range(4, 30), 64]:
        before = f"((COLL_TOPO_RANK != {rank})) || ulimit -n {limit}"
        result = run_local("aab", SCENARIOS, "repeat", 2, before=before, check=False, timeout=30)
        assert_ends_cleanly(result, "ulimit -n")
        statuses.append(result.returncode)
    assert statuses[0] == 1 and statuses[-1] == 0


def test_a_file_size_limit_gives_an_error_not_a_signal():
    result = run_local("aa", SCENARIOS, "barriers", before="ulimit -f 64", check=False)
    assert result.returncode == 1 and result.stdout.count("ulimit -f") == 2


def test_a_full_dev_shm_does_not_matter_and_a_killed_job_leaves_no_file():
    script = f"""mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full &&
        ip link set lo up && coll-topo run -n 3 -- {MATRIX} -n 60 &&
        ! coll-topo run -n 3 -- timeout -s KILL 0.5 {MATRIX} -n 9999999 && ls /dev/shm"""
    output = subprocess.check_output(
        ["unshare", "-Urmn", "sh", "-c", script], text=True, timeout=60
    )
    assert output.count("done 3") == 3 and output.endswith("\nfull\n")


def test_another_user_cannot_open_the_shared_memory():
    command = ["coll-topo", "run", "-n", "2", "--", MATRIX, "-n", "9999999"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        try:
            assert job.stdout.readline() == b"ready\n"
            with open(f"/proc/{job.pid}/task/{job.pid}/children") as children:
                folder = f"/proc/{children.read().split()[0]}/fd"
            paths = [f"{folder}/{fd}" for fd in os.listdir(folder)]
            memory = next(path for path in paths if "memfd:coll-topo" in os.readlink(path))
            # Without root, a new user namespace is as much of a stranger as there can be.
            stranger = ["unshare", "-U"] if os.getuid() else ["setpriv", "--reuid=65534"]
            assert subprocess.run(["head", "-c1", memory], capture_output=True).returncode == 0
            refusal = subprocess.run([*stranger, "head", "-c1", memory], capture_output=True)
            assert b"Permission denied" in refusal.stderr
        finally:
            job.terminate()
