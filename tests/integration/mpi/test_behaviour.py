"""Correct programs behave as they do without the adapter."""

import pytest
from support.mpis import ADAPTER, MPICH4, OPENMPI4, outcomes


def scenario(mpi, name, ranks=2, **options):
    return mpi.run(ranks, mpi.build("scenarios.c", "-pthread"), name, **options)


def test_pending_message_makes_progress(mpi):
    assert outcomes(scenario(mpi, "pending", timeout=30)) == {("Barrier", "served"): 2}


def test_threads_use_communicators_at_once(mpi):
    result = scenario(mpi, "threads")
    assert outcomes(result) == {("Allreduce", "served"): 151}


def test_attribute_callbacks_make_collective_calls(mpi):
    assert outcomes(scenario(mpi, "callbacks")) == {
        ("Allreduce", "served"): 4,
        ("Allreduce", "communicator being freed"): 3,
    }


def test_invalid_arguments_get_the_librarys_errors(mpi):
    result = scenario(mpi, "invalid")
    assert result.stdout == scenario(mpi, "invalid", preload=()).stdout
    assert outcomes(result)["Allreduce", "served"] == 1


def test_short_lived_communicators_are_served(mpi):
    assert outcomes(scenario(mpi, "short_lived", words="stats")) == {
        ("Allreduce", "served"): 1,
        ("Bcast", "the library is faster"): 64,
        ("Bcast", "one of many communicators, and little used"): 36,
    }


def test_inter_communicators_pass(mpi):
    assert outcomes(scenario(mpi, "inter", 3)) == {("Allreduce", "inter-communicator"): 1}


def test_any_number_of_communicators_is_served():
    assert outcomes(scenario(OPENMPI4, "numerous")) == {("Bcast", "served"): 301}


@pytest.mark.parametrize("name", ["late", "forks"])
def test_is_no_failure(name):
    result = scenario(OPENMPI4, name, env={"COLL_TOPO_TIMEOUT": "1"})
    assert outcomes(result) == {("Allreduce", "served"): 2}


def test_spawned_process_without_the_adapter():
    result = scenario(OPENMPI4, "spawn")
    assert outcomes(result) == {("Allreduce", "communicator spans several jobs"): 1}


def test_gather_with_room_to_spare_at_the_root(mpi):
    assert outcomes(scenario(mpi, "roomy_gather", timeout=30)) == {("Gather", "served"): 1}


def test_uneven_calls_with_room_to_spare(mpi):
    found = outcomes(scenario(mpi, "roomy_uneven", timeout=30))
    assert found == {("Gatherv", "served"): 1, ("Scatterv", "served"): 1}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("roomy_broadcast_first", {("Bcast", "ranks have given different sizes"): 10}),
        ("roomy_broadcast_later", {("Bcast", "the library is faster"): 300}),
        ("roomy_scatter", {("Scatter", "ranks have given different sizes"): 1}),
        ("roomy_gather_in_place", {("Gather", "ranks have given different sizes"): 1}),
    ],
)
def test_room_to_spare_that_only_one_rank_sees(name, expected):
    assert outcomes(scenario(OPENMPI4, name, words="stats", timeout=30)) == expected


def test_gather_with_too_little_room_at_the_root():
    assert "does not fit" in scenario(OPENMPI4, "narrow_gather", timeout=30).stderr


@pytest.mark.parametrize("ranks", [2, 5])
def test_all_ranks_get_one_result_of_an_operation_that_breaks_ties(ranks):
    result = scenario(OPENMPI4, "ties", ranks)
    assert outcomes(result) == {("Allreduce", "served"): 2}


def test_timing_steers_only_calls_whose_result_is_exact():
    library = MPICH4.build("lopsided.c", "-shared", "-fPIC", "-Wl,--no-as-needed")
    # Through the transport, the runtime's broadcast is no match for one that does nothing.
    found = outcomes(
        scenario(
            MPICH4,
            "repeated",
            words="stats",
            preload=(ADAPTER, library),
            env={"COLL_TOPO_ALGORITHM": "ring"},
        )
    )
    assert found["Bcast", "to time the library"] == 18
    assert found["Bcast", "the library is faster"] == 400 - 24 - 36
    assert found["Allgatherv", "the library is faster"] == 256 + 18
    assert found["Allgatherv", "served"] == 400 - 256 - 18
    assert found["Alltoallv", "the library is faster"] == 400
    assert found["Allreduce", "served"] == 400


def test_off():
    result = scenario(OPENMPI4, "simple", words=" Off, stats,fast")
    assert outcomes(result) == {("Allreduce", "turned off by COLL_TOPO_MPI"): 1}
    assert 'unknown word "fast"' in result.stderr


def test_silent_by_default():
    result = scenario(OPENMPI4, "simple", words="")
    assert result.stdout + result.stderr == ""
