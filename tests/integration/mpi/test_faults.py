import re

from support.mpis import MPICH4, OPENMPI4


def fault(mpi, name, **options):
    result = mpi.run(3, mpi.build("faults.c"), name, **options)
    rows = re.findall(r"rank (\d) after (\S+) s: (.*)", result.stdout)
    return result, {int(rank): (float(seconds), text) for rank, seconds, text in rows}


def test_mismatch_reaches_the_error_handler(mpi):
    _, ends = fault(mpi, "mismatch")
    assert len(ends) == 3
    for _, text in ends.values():
        assert re.search(r"coll-topo: .*rank 1", text)


def test_mismatch_across_a_bound_of_steering_is_an_error():
    _, ends = fault(OPENMPI4, "far_apart", words="", timeout=30)
    assert len(ends) == 3
    for _, text in ends.values():
        assert re.search(r"coll-topo: .*2097152", text)


def test_errors_are_fatal_by_default():
    result, ends = fault(OPENMPI4, "fatal", check=False)
    assert result.returncode != 0 and not ends
    assert re.search(r"coll-topo: .*rank 1", result.stderr)


def test_killed_rank_is_named():
    _, ends = fault(OPENMPI4, "killed", flags=["--enable-recovery"], check=False)
    assert set(ends) == {0, 2}
    for seconds, text in ends.values():
        assert re.search(r"rank 1 \(\S+\)", text) and seconds < 2.2


def test_stopped_rank_is_waited_for():
    _, ends = fault(MPICH4, "stopped")
    assert [text for _, text in ends.values()] == ["fine"] * 3


def test_stopped_rank_is_named_given_a_time_limit():
    _, ends = fault(MPICH4, "stopped", env={"COLL_TOPO_TIMEOUT": "1"})
    for rank in 0, 2:
        assert re.search(r"rank 1 \(\S+\)", ends[rank][1])
