"""GPU buffers stay with the MPI library unless the user opts in. The stand-in driver crashes any
process that touches its memory from the host."""

import pytest
from support.mpis import ADAPTER, BUILD, MPICH4, outcomes

DRIVER = BUILD / "tests/integration/cuda/built/driver"
pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not DRIVER.exists(), reason="the stand-in needs the CUDA toolkit"),
]

PASSED = "communicator carries GPU memory"
FASTER = "the library is faster"


def run_with_devices(mask, words, before=0, after=1):
    library = MPICH4.build("cuda_aware.c", "-shared", "-fPIC", "-Wl,--no-as-needed")
    driver = {"LD_LIBRARY_PATH": DRIVER}
    command = (MPICH4.build("devices.c"), mask, before, after)
    return outcomes(MPICH4.run(2, *command, words=words, preload=(ADAPTER, library), env=driver))


@pytest.mark.parametrize("mask", [0b11, 0b10], ids=["all ranks", "one rank"])
def test_default(mask):
    assert run_with_devices(mask, "stats") == {
        ("Barrier", "served"): 1,
        ("Allreduce", PASSED): 1,
        ("Bcast", FASTER): 1,
        ("Bcast", "served"): 1,
    }


def test_gpu_memory_between_polls_goes_through_the_host_until_the_next():
    assert run_with_devices(0b10, "stats", before=6, after=14) == {
        ("Barrier", "served"): 1,
        ("Allreduce", "served"): 16,
        ("Allreduce", PASSED): 4,
        ("Bcast", FASTER): 1,
        ("Bcast", "served"): 1,
    }


@pytest.mark.parametrize(("mask", "outcome"), [(0b11, "served"), (0b01, PASSED)])
def test_opted_in(mask, outcome):
    assert run_with_devices(mask, "stats,cuda") == {
        ("Barrier", "served"): 1,
        ("Allreduce", outcome): 1,
        ("Bcast", FASTER): 1,
        ("Bcast", "served"): 1,
    }
