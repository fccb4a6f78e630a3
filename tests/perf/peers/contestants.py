"""Builds timing.c against each library, and runs it on this machine or on the test fabric."""

import functools
import os
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[2]
BUILD = Path(os.environ.get("CT_BUILD", SOURCE / "build" / "default"))
PREFIX = Path(os.environ.get("CT_PREFIX", BUILD / "install"))
WORK = BUILD / "peers"
COMMAND = PREFIX / "bin" / "coll-topo"

OPERATIONS = ["allreduce", "allgather", "reduce_scatter", "broadcast", "alltoall"]
INSTALLERS = {
    "openmpi5": "conda_env openmpi5 openmpi=5",  # it brings UCC along
    "mpich5": "conda_env mpich5 mpich=5",
    "intel": "python_env intel-mpi impi-rt impi-devel",
}

# Whatever a test fabric's hosts seem, they share one kernel, and UCX would go through its memory.
UCX_ON_RAILS = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "rail0,rail1"}


@dataclass(frozen=True)
class Contestant:
    name: str
    library: str  # "native", "socket", "openmpi4", or a key of INSTALLERS
    env: dict = field(default_factory=dict)
    fabric_env: dict = field(default_factory=dict)
    through_adapter: bool = False

    def variant(self, name, **env):
        return replace(self, name=name, env=self.env | env)


OURS = Contestant("coll-topo", "native")
OURS_UNDER_MPI = Contestant("coll-topo via MPI", "openmpi4", through_adapter=True)
OPEN_MPI_4 = Contestant("Open MPI 4", "openmpi4")
OPEN_MPI_5 = Contestant("Open MPI 5", "openmpi5", fabric_env={"OMPI_MCA_btl": "self,sm,tcp"})
HAN = OPEN_MPI_4.variant("Open MPI 4 han", OMPI_MCA_coll_han_priority="100")
UCC = Contestant(
    "UCC",
    "openmpi5",
    {"OMPI_MCA_coll_ucc_enable": "1", "OMPI_MCA_coll_ucc_priority": "100"},
    OPEN_MPI_5.fabric_env | UCX_ON_RAILS,
)
MPICH = Contestant("MPICH 5", "mpich5", fabric_env=UCX_ON_RAILS)
INTEL = Contestant("Intel MPI", "intel", fabric_env={"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "rail0"})
# han needs several hosts. From Open MPI 5 on, it is the default there.
MEMORY_PEERS = [OPEN_MPI_4, OPEN_MPI_5, UCC, MPICH]
FABRIC_PEERS = [OPEN_MPI_4, HAN, OPEN_MPI_5, UCC, MPICH]


@functools.cache
def prefix_of(library):
    """Installs it if need be."""
    script = '. "$CT_SOURCE/tests/support/suite.sh" && . "$CT_SOURCE/tests/support/conda.sh"'
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "coll-topo-tests"
    env = {"CT_SOURCE": str(SOURCE), "CT_CACHE": str(cache)} | os.environ
    words = ["bash", "-c", f"{script} && {INSTALLERS[library]}"]
    return Path(subprocess.check_output(words, env=env, text=True).strip())


def environment_of(library):
    if library != "intel":
        return {}
    return {"I_MPI_ROOT": str(prefix_of(library)), "FI_PROVIDER_PATH": f"{prefix_of(library)}/lib"}


@functools.cache
def build(source, library, *extra):
    """Compiles a C program against a library, and returns its path."""
    if library == "native":
        compiler = "cc"
        link = ["-DNATIVE", f"-I{PREFIX}/include", f"-L{PREFIX}/lib", "-lcolltopo"]
        link += [f"-Wl,-rpath,{PREFIX}/lib"]
    elif library == "socket":
        compiler, link = "cc", ["-DBARE_SOCKET"]
    elif library == "openmpi4":
        compiler, link = "mpicc.openmpi", []
    else:
        compiler = prefix_of(library) / "bin" / "mpicc"
        link = [f"-Wl,--disable-new-dtags,-rpath,{prefix_of(library)}/lib"]
    WORK.mkdir(parents=True, exist_ok=True)
    program = WORK / "-".join([source.stem, library, *(path.stem for path in extra)])
    words = [compiler, "-O2", "-D_GNU_SOURCE", "-rdynamic", f"-I{SOURCE}", source, *extra]
    env = os.environ | {"OMPI_CC": "cc", "MPICH_CC": "cc"} | environment_of(library)
    subprocess.run([*words, "-o", program, *link], env=env, check=True)
    return program


def _arguments(operations, sizes, calls):
    return [",".join(operations), ",".join(map(str, sizes)), str(calls)]


def _parse(output):
    rows = (line.split() for line in output.splitlines() if line.startswith("time "))
    return {(operation, int(size)): float(seconds) for _, operation, size, seconds in rows}


def run_in_memory(contestant, command):
    """The output of two ranks."""
    env = os.environ | contestant.env | environment_of(contestant.library)
    if contestant.library == "native":
        launch = [COMMAND, "run", "-n", "2", "--"]
    elif contestant.library in ("mpich5", "intel"):
        launch = [prefix_of(contestant.library) / "bin" / "mpiexec", "-n", "2"]
        env["I_MPI_FABRICS"] = "shm"
    else:
        debian = contestant.library == "openmpi4"
        launch = ["mpirun.openmpi" if debian else prefix_of("openmpi5") / "bin" / "mpirun"]
        launch += ["--allow-run-as-root", "--host", "localhost:2", "--bind-to", "none", "-n", "2"]
        launch += ["--mca", "btl", "^tcp"]
    if contestant.through_adapter:
        launch += ["env", f"LD_PRELOAD={PREFIX}/lib/libcolltopo-mpi.so"]
    return subprocess.check_output([*launch, *command], env=env, text=True, timeout=300)


def time_in_memory(contestant, operations, sizes, calls=3):
    """Maps (operation, size) to seconds, for two ranks that pin themselves to a core each."""
    program = build(HERE / "timing.c", contestant.library)
    return _parse(run_in_memory(contestant, [program, *_arguments(operations, sizes, calls)]))


def srun(hosts, per_host):
    return ["srun", f"--nodes={hosts}", f"--ntasks-per-node={per_host}"]


def run_on_fabric(cluster, contestant, command, hosts=8, per_host=2, **options):
    """The output under srun. Only coll-topo gets --coll-topo."""
    words = srun(hosts, per_host)
    if contestant.library not in ("native", "socket"):
        words += ["--mpi=pmix" if contestant.library.startswith("openmpi") else "--mpi=pmi2"]
    if contestant.library == "native" or contestant.through_adapter:
        words += ["--coll-topo"]
    env = contestant.env | contestant.fabric_env | environment_of(contestant.library)
    return cluster.run([*words, *command], env=env, timeout=300, **options).stdout


def time_on_fabric(cluster, contestant, operations, sizes, calls=3, hosts=8, per_host=2):
    """Like time_in_memory()."""
    yields = contestant.library in ("mpich5", "intel") and hosts * per_host > os.cpu_count()
    program = build(HERE / "timing.c", contestant.library, *[HERE / "yield.c"] * yields)
    command = [program, *_arguments(operations, sizes, calls)]
    return _parse(run_on_fabric(cluster, contestant, command, hosts, per_host))


def interleave(contestants, rounds, measure, summary=statistics.median):
    """Lets each take a turn in each round. Returns times[name][operation, size]."""
    samples = {contestant.name: defaultdict(list) for contestant in contestants}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}:", end="", flush=True)
        for contestant in reversed(contestants) if number % 2 else contestants:
            print(f" [{contestant.name}]", end="", flush=True)
            for case, seconds in measure(contestant).items():
                samples[contestant.name][case].append(seconds)
        print()
    return {
        name: {case: summary(values) for case, values in cases.items()}
        for name, cases in samples.items()
    }
