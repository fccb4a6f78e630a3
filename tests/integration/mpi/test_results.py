"""The adapter gives the results that the library gives."""

import re
from pathlib import Path

import pytest
from support.cluster import Cluster
from support.mpis import ALL, CACHE, MPICH4, MPICH5, OPENMPI4, PROGRAMS, STANDARD_ABI, outcomes, run

COLLECTIVES = {
    *("Allreduce", "Reduce", "Bcast", "Allgather", "Reduce_scatter", "Reduce_scatter_block"),
    *("Gather", "Scatter", "Alltoall", "Alltoallv", "Barrier"),
}

# No Fortran or mpi4py is built for the MPI 5 ABI yet.
with_bindings = pytest.mark.parametrize(
    "mpi", [mpi for mpi in ALL if mpi is not STANDARD_ABI], ids=lambda mpi: mpi.name, indirect=True
)


def served(result):
    return {name for name, outcome in outcomes(result) if outcome == "served"}


def differential(mpi):
    return mpi.build("differential.c", "cases.c")


def test_random_calls_on_one_node(mpi):
    command = (differential(mpi), 1, 440)
    native = mpi.run(3, *command, preload=())
    ours = mpi.run(3, *command, words="stats,eager")
    assert len(native.stdout.splitlines()) == 440
    assert ours.stdout.splitlines() == native.stdout.splitlines()
    assert served(ours) == COLLECTIVES
    assert sum(n for (_, outcome), n in outcomes(ours).items() if outcome == "served") > 280


@pytest.mark.parametrize(("mpi", "plugin"), [(OPENMPI4, "pmix"), (MPICH4, "pmi2")])
def test_random_calls_through_slurm(mpi, plugin):
    command = [differential(mpi), 2, 220]
    native = OPENMPI4.run(7, differential(OPENMPI4), *command[1:], preload=())
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        srun = ["srun", "--coll-topo", f"--mpi={plugin}", "-N4", "-n7", "--ntasks-per-node=2"]
        ours = cluster.run(srun + command, env={"COLL_TOPO_MPI": "stats,eager"}, timeout=120)
    assert ours.stdout.splitlines() == native.stdout.splitlines()
    assert served(ours) == COLLECTIVES


@with_bindings
def test_fortran(mpi):
    # conda-forge's MPICH has modules for a newer gfortran than Debian 12's.
    modules = [] if mpi is MPICH5 else ["-DMODULE=mpi", "-DMODULE=mpi_f08"]
    for flag in ["-fallow-argument-mismatch", *modules]:
        result = mpi.run(2, mpi.build("bindings.F90", flag))
        assert outcomes(result) == {(name, "served"): 1 for name in COLLECTIVES}


@with_bindings
def test_mpi4py(mpi, tmp_path):
    linked = run(["ldd", differential(mpi)]).stdout
    library = Path(re.search(r"/\S+/libmpi(ch)?\.so\S+", linked)[0])
    (tmp_path / library.name.replace("mpich", "mpi")).symlink_to(library)  # Debian renames MPICH
    env = {"MPI4PY_LIBMPI": library, "LD_LIBRARY_PATH": f"{tmp_path}:{library.parent}"}
    result = mpi.run(2, CACHE / "mpi4py/bin/python", PROGRAMS / "with_mpi4py.py", env=env)
    assert served(result) == {"Allreduce", "Bcast", "Alltoallv", "Barrier"}
