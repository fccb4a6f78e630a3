"""The adapter gives the results that the library gives."""

import functools
import re
from pathlib import Path

import pytest
from support.cluster import Cluster
from support.mpis import (
    ALL,
    CACHE,
    INTEL,
    MPICH4,
    MPICH5,
    MVAPICH,
    OPENMPI4,
    OPENMPI5,
    PROGRAMS,
    STANDARD_ABI,
    outcomes,
    run,
)

IN_FORTRAN = {
    *("Allreduce", "Reduce", "Bcast", "Allgather", "Reduce_scatter", "Reduce_scatter_block"),
    *("Gather", "Scatter", "Alltoall", "Alltoallv", "Barrier"),
}
BLOCKING = IN_FORTRAN | {"Allgatherv", "Gatherv", "Scatterv"}
NON_BLOCKING = {f"I{name.lower()}" for name in BLOCKING}
PERSISTENT = {f"{name}_init" for name in BLOCKING}

# No Fortran or mpi4py is built for the MPI 5 ABI yet.
with_bindings = pytest.mark.parametrize(
    "mpi", [mpi for mpi in ALL if mpi is not STANDARD_ABI], ids=lambda mpi: mpi.name, indirect=True
)


def served(result):
    return {name for name, outcome in outcomes(result) if outcome == "served"}


def differential(mpi):
    return mpi.build("differential.c", "cases.c")


@functools.cache
def reference(ranks, seed, cases):
    """Open MPI's own results. Its tuned MPI_Allgatherv hangs where ranks use different types."""
    command = (differential(OPENMPI4), seed, cases, 1)
    lines = OPENMPI4.run(ranks, *command, preload=(), env={"OMPI_MCA_coll": "^tuned"}).stdout
    assert len(lines.splitlines()) == cases
    return lines.splitlines()


def test_random_calls_on_one_node(mpi):
    ours = mpi.run(3, differential(mpi), 1, 420, 3)
    assert ours.stdout.splitlines() == reference(3, 1, 420)
    # Open MPI's header says MPI 3.1.
    assert served(ours) == BLOCKING | NON_BLOCKING | (
        set() if mpi in (OPENMPI4, OPENMPI5) else PERSISTENT
    )
    assert sum(n for (_, outcome), n in outcomes(ours).items() if outcome == "served") > 320


@pytest.mark.parametrize(
    ("mpi", "plugin", "transport", "forms"),
    [
        (OPENMPI4, "pmix", "tcp", 2),
        (MPICH4, "pmi2", "tcp", 3),
        (OPENMPI4, "pmix", "mpi", 1),
        (MPICH4, "pmi2", "mpi", 1),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_random_calls_through_slurm(mpi, plugin, transport, forms):
    env = {"COLL_TOPO_MPI": "stats,eager", "COLL_TOPO_TRANSPORT": transport, "COLL_TOPO_VERBOSE": 1}
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        srun = ["srun", "--coll-topo", f"--mpi={plugin}", "-N4", "-n7", "--ntasks-per-node=2"]
        ours = cluster.run([*srun, differential(mpi), 2, 224, forms], env=env, timeout=120)
    assert ours.stdout.splitlines() == reference(7, 2, 224)
    assert served(ours) >= BLOCKING and f"7 ranks on 4 hosts, over {transport}" in ours.stderr


@with_bindings
def test_fortran(mpi):
    # conda-forge's MPICH and MVAPICH have modules for a newer gfortran than Debian 12's.
    modules = [] if mpi in (MPICH5, MVAPICH) else [["-DMODULE=mpi"], ["-DMODULE=mpi_f08", "-DF08"]]
    if mpi is INTEL:  # it has no mpi_f08 for gfortran
        folder = next(mpi.tool("mpicc").parents[1].glob("include/mpi/gfortran/12.*"))
        modules = [["-DMODULE=mpi", f"-I{folder}"]]
    for flags in [["-fallow-argument-mismatch"], *modules]:
        result = mpi.run(2, mpi.build("bindings.F90", *flags))
        assert outcomes(result) == {
            (name, "served"): 1 for name in IN_FORTRAN | {"Iallreduce", "Ibarrier"}
        }


@with_bindings
def test_mpi4py(mpi, tmp_path):
    linked = run(["ldd", differential(mpi)]).stdout
    library = Path(re.search(r"/\S+/libmpi(ch)?\.so\S+", linked)[0])
    (tmp_path / library.name.replace("mpich", "mpi")).symlink_to(library)  # Debian renames MPICH
    env = {"MPI4PY_MPIABI": "mpich"} if mpi in (INTEL, MVAPICH) else {}
    if mpi is MVAPICH:
        (tmp_path / "libmpi.so.12").symlink_to(library)
    env |= {"MPI4PY_LIBMPI": library, "LD_LIBRARY_PATH": f"{tmp_path}:{library.parent}"}
    result = mpi.run(2, CACHE / "mpi4py/bin/python", PROGRAMS / "with_mpi4py.py", env=env)
    assert served(result) == {
        "Allreduce",
        "Bcast",
        "Alltoallv",
        "Barrier",
        "Iallgatherv",
        "Allreduce_init",
    }
