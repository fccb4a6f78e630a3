"""Builds programs with each MPI library, and runs them with or without the adapter."""

import os
import re
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[1] / "integration" / "mpi" / "programs"
CACHE = Path(os.environ["CT_CACHE"])
BUILD = Path(os.environ["CT_BUILD"])
ADAPTER = Path(os.environ["CT_PREFIX"]) / "lib" / "libcolltopo-mpi.so"

# More ranks than cores, on loopback only, and perhaps as root.
SETTINGS = (
    {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader,tcp",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "UCX_TLS": "self,sm",
        "FI_TCP_IFACE": "lo",
        "FI_SOCKETS_IFACE": "lo",
    }
    | {f"{make}_CC": "gcc" for make in ("OMPI", "MPICH")}
    | {f"{make}_FC": "gfortran" for make in ("OMPI", "MPICH")}
)


def run(command, env=None, timeout=120, check=True):
    """Like subprocess.run(), but leaves no rank behind."""
    words = list(map(str, command))
    with subprocess.Popen(
        words,
        env=os.environ | SETTINGS | (env or {}),
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            raise AssertionError(f"{words} hung: {process.communicate(timeout=30)}") from None
    assert not (check and process.returncode), f"{words}: {process.returncode}\n{stdout}{stderr}"
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)


def outcomes(result):
    """Maps (function, outcome) to its count in the adapter's statistics."""
    rows = re.findall(r"coll-topo: +MPI_(\w+) +(\d+) (?:passed: )?(.*)", result.stderr)
    return {(name, outcome): int(count) for name, count, outcome in rows}


@dataclass
class Mpi:
    name: str
    tools: str  # the path of each tool, with {} for its name
    launch_flags: tuple = ()
    build_flags: tuple = ()
    env: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)  # of tools that it calls otherwise
    built: dict = field(default_factory=dict)

    def tool(self, name):
        return Path(self.tools.format(self.names.get(name, name)))

    def build(self, *words):
        """Compiles the sources among `words`, once, and returns the result's path."""
        if words not in self.built:
            folder = BUILD / "tests" / "mpi" / self.name
            folder.mkdir(parents=True, exist_ok=True)
            output = folder / re.sub(r"\W+", "_", "".join(map(str, words)))[-100:]
            compiler = self.tool("mpifort" if str(words[0]).endswith(".F90") else "mpicc")
            files = [PROGRAMS / w if (PROGRAMS / w).is_file() else w for w in words]
            flags = [*self.build_flags, "-O1", "-g", "-D_GNU_SOURCE"]
            run([compiler, *flags, "-o", output, *files], self.env)
            self.built[words] = output
        return self.built[words]

    def run(
        self, ranks, *command, words="stats", preload=(ADAPTER,), env=None, flags=(), **options
    ):
        variables = {"LD_PRELOAD": ":".join(map(str, preload)), "COLL_TOPO_MPI": words}
        assignments = [f"{name}={value}" for name, value in (variables | (env or {})).items()]
        launcher = [self.tool("mpirun"), *self.launch_flags, *flags, "-n", ranks]
        return run([*launcher, "/usr/bin/env", *assignments, *command], self.env, **options)


_CROWDED = ("--oversubscribe", "--bind-to", "none")
OPENMPI4 = Mpi("openmpi4", "/usr/bin/{}.openmpi", _CROWDED)
MPICH4 = Mpi("mpich4", "/usr/bin/{}.mpich")
OPENMPI5 = Mpi("openmpi5", f"{CACHE}/openmpi5/bin/{{}}", _CROWDED)
MPICH5 = Mpi("mpich5", f"{CACHE}/mpich5/bin/{{}}", build_flags=(f"-Wl,-rpath,{CACHE}/mpich5/lib",))
STANDARD_ABI = Mpi("abi", MPICH5.tools, build_flags=("-mpi-abi", *MPICH5.build_flags))
INTEL = Mpi(
    "intel",
    f"{CACHE}/intel-mpi/bin/{{}}",
    ("-launcher", "fork"),
    (f"-Wl,--disable-new-dtags,-rpath,{CACHE}/intel-mpi/lib",),
    {"I_MPI_ROOT": f"{CACHE}/intel-mpi", "I_MPI_FABRICS": "shm", "I_MPI_PIN": "0"},
    {"mpifort": "mpif90"},
)
MVAPICH = Mpi(
    "mvapich", f"{CACHE}/mvapich/bin/{{}}", build_flags=(f"-Wl,-rpath,{CACHE}/mvapich/lib",)
)
ALL = [OPENMPI4, MPICH4, OPENMPI5, MPICH5, STANDARD_ABI, INTEL, MVAPICH]
