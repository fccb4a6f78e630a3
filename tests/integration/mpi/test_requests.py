"""Non-blocking and persistent collectives."""

import pytest
from support.mpis import MPICH4, OPENMPI4, outcomes

UNSERVED = "the runtime has no such collective"


def scenario(mpi, *words, ranks=2):
    result = mpi.run(ranks, mpi.build("requests.c"), *words, timeout=60)
    found = outcomes(result)
    found.pop(("Barrier", "served"), None)
    return found


def test_every_way_to_complete_them_beside_the_librarys(mpi):
    assert scenario(mpi, "mixed") == {("Iallreduce", "served"): 18, ("Iscan", UNSERVED): 9}


def test_looking_at_several_works_under_any_library(mpi):
    assert scenario(mpi, "looked_at") == {("Iallreduce", "served"): 1}


def test_they_advance_outside_mpi(tmp_path):
    assert scenario(OPENMPI4, "unattended", tmp_path / "done") == {("Iallreduce", "served"): 1}


def test_any_order_and_freed_arguments(mpi):
    assert scenario(mpi, "crossed") == {("Iallreduce", "served"): 2, ("Ibcast", "served"): 1}


def test_persistent_ones_start_in_any_order(mpi):
    assert scenario(mpi, "persistent") == {("Allreduce_init", "served"): 2}


def test_a_failure_is_in_its_status(mpi):
    assert scenario(mpi, "mismatch") == {("Iallreduce", "served"): 1}


@pytest.mark.parametrize("mpi", [OPENMPI4, MPICH4], ids=lambda mpi: mpi.name)
def test_a_first_call_waits_for_nobody(mpi):
    assert scenario(mpi, "first") == {("Iallreduce", "no blocking collective came before"): 1}
