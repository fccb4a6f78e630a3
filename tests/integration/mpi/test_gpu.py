"""GPU buffers stay with the MPI library unless the user opts in. The stand-in driver crashes any
process that touches its memory from the host."""

import pytest
from support.mpis import ADAPTER, BUILD, MPICH4, outcomes

DRIVER = BUILD / "tests/integration/cuda/built/driver"
pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="the stand-in needs the CUDA toolkit")

PASSED = "communicator carries GPU memory"


def run_with_devices(mask, words):
    library = MPICH4.build("cuda_aware.c", "-shared", "-fPIC", "-Wl,--no-as-needed")
    driver = {"LD_LIBRARY_PATH": DRIVER}
    command = (MPICH4.build("devices.c"), mask)
    return outcomes(MPICH4.run(2, *command, words=words, preload=(ADAPTER, library), env=driver))


@pytest.mark.parametrize("mask", [0b11, 0b10], ids=["all ranks", "one rank"])
def test_default(mask):
    assert run_with_devices(mask, "stats") == {
        ("Barrier", "served"): 1,
        ("Allreduce", PASSED): 1,
        ("Bcast", "served"): 1,
        ("Bcast", "small message on a machine with GPUs"): 1,
    }


@pytest.mark.parametrize(("mask", "outcome"), [(0b11, "served"), (0b01, PASSED)])
def test_opted_in(mask, outcome):
    assert run_with_devices(mask, "stats,cuda") == {
        ("Barrier", "served"): 1,
        ("Allreduce", outcome): 1,
        ("Bcast", "served"): 2,
    }
