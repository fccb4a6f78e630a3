"""The adapter is preloaded into every task, whatever that is."""

import re
import shutil
import sys

from support.mpis import ADAPTER, MPICH4, OPENMPI4, PROGRAMS, outcomes, run

PRELOAD = {"LD_PRELOAD": str(ADAPTER), "COLL_TOPO_MPI": "stats"}
SERVED_ONCE = {("Allreduce", "served"): 1}


def simple(mpi, *flags):
    return mpi.build("scenarios.c", "-pthread", *flags), "simple"


def stranger(path, *flags):
    run(["gcc", "-shared", "-fPIC", "-o", path, PROGRAMS / "stranger.c", *flags])
    return path


def test_needs_only_libc():
    needed = re.findall(r"NEEDED +(\S+)", run(["objdump", "-p", ADAPTER]).stdout)
    assert "libc.so.6" in needed
    assert all(re.match(r"lib(c|dl|pthread)\.so|ld-linux", name) for name in needed)


def test_other_programs_see_no_mpi():
    script = """import ctypes, os
assert not any(hasattr(ctypes.CDLL(None), "MPI_" + f) for f in ("Init", "Initialized", "Comm_rank"))
maps = open("/proc/self/maps").read()
assert "libcolltopo-mpi.so" in maps and "libcolltopo.so" not in maps
assert len(os.listdir("/proc/self/task")) == 1"""
    assert run([sys.executable, "-c", script], PRELOAD).stderr == ""


def test_address_sanitizer_still_starts(tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    run(["gcc", "-fsanitize=address", "-o", tmp_path / "main", tmp_path / "main.c"])
    assert run([tmp_path / "main"], PRELOAD).stderr == ""


def test_linked():
    command = simple(MPICH4, f"-L{ADAPTER.parent}", "-lcolltopo-mpi")
    result = MPICH4.run(2, *command, preload=(), env={"LD_LIBRARY_PATH": ADAPTER.parent})
    assert outcomes(result) == SERVED_ONCE


def test_profiler_on_either_side():
    profiler = MPICH4.build("profiler.c", "-shared", "-fPIC")
    for preload in (ADAPTER, profiler), (profiler, ADAPTER):
        result = MPICH4.run(2, *simple(MPICH4), preload=preload)
        assert result.stdout.count("profiled") == 2
        assert outcomes(result) == SERVED_ONCE


def test_runtime_missing_on_one_rank(tmp_path):
    alone = shutil.copy(ADAPTER, tmp_path)
    script = f'[ "$PMI_RANK" = 1 ] && export LD_PRELOAD={alone}; exec "$@"'
    result = MPICH4.run(3, "sh", "-c", script, "sh", *simple(MPICH4))
    assert outcomes(result) == {("Allreduce", "the runtime cannot serve this communicator"): 1}
    assert result.stderr.count("another rank cannot load libcolltopo") == 1


def test_runtime_refuses():
    result = OPENMPI4.run(3, *simple(OPENMPI4), env={"COLL_TOPO_TIMEOUT": "soon"})
    assert outcomes(result) == {("Allreduce", "the runtime cannot serve this communicator"): 1}
    assert len(re.findall("leaving collectives to the MPI.*COLL_TOPO_TIMEOUT", result.stderr)) == 1


def test_unknown_mpi_without_large_counts(tmp_path):
    library = stranger(tmp_path / "libstranger.so")
    run(["gcc", "-o", tmp_path / "user", PROGRAMS / "stranger_user.c", library])
    result = run([tmp_path / "user"], PRELOAD)
    assert result.stdout == "alltoallv 1 2 3 4 5 6 7\n"
    assert result.stderr.count("cannot be served: Stranger MPI 4.0") == 1
    assert "has no large-count functions" in result.stderr
    assert outcomes(result) == {
        (name, "unknown MPI library"): 1 for name in ("Alltoallv", "Barrier")
    }


def test_local_libraries_each_keep_their_own_mpi(tmp_path):
    stub = stranger(tmp_path / "libstub.so", "-DSERIAL")
    solver = tmp_path / "libsolver.so"
    (tmp_path / "solver.c").write_text(
        "int MPI_Barrier(int); int f(void) { return MPI_Barrier(41); }"
    )
    run(["gcc", "-shared", "-fPIC", "-o", solver, tmp_path / "solver.c", stub])
    real, _ = simple(MPICH4, "-shared", "-fPIC")
    script = f"""import ctypes
solver = ctypes.CDLL("{solver}")
assert solver.f() == 42
assert ctypes.CDLL("{real}").main(2, (ctypes.c_char_p * 3)(b"", b"pending", None)) == 0
assert solver.f() == 42"""
    assert outcomes(MPICH4.run(2, sys.executable, "-c", script)) == {("Barrier", "served"): 2}
