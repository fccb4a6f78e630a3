import pytest
from support.mpis import MPICH4, OPENMPI4, outcomes


@pytest.mark.parametrize("mpi", [OPENMPI4, MPICH4], ids=lambda mpi: mpi.name)
def test_one_element_too_large_to_pack(mpi):
    result = mpi.run(2, mpi.build("scenarios.c", "-pthread"), "giant", timeout=300)
    assert outcomes(result) == {("Bcast", "served"): 1}
