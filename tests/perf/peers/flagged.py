"""The parts that time an MPI library with the flag against the same library without it."""

import re
from dataclasses import replace
from statistics import geometric_mean, quantiles

from contestants import (
    HERE,
    INTEL,
    MPICH,
    OPEN_MPI_4,
    OPEN_MPI_5,
    SOURCE,
    build,
    interleave,
    prefix_of,
    run_in_memory,
    run_on_fabric,
    time_on_fabric,
)
from fabric import LARGE, MEDIUM, link_bound
from scoreboard import KIB, MIB, note, print_times, size_text, target
from support.cluster import Cluster
from wire import on_wire, unshaped_cluster

LIBRARIES = [OPEN_MPI_4, OPEN_MPI_5, MPICH, INTEL]
COLLECTIVES = "Allreduce,Reduce,Reduce_scatter,Reduce_scatter_block,Bcast,Allgather,Allgatherv,"
COLLECTIVES += "Gather,Gatherv,Scatter,Scatterv,Alltoall,Alltoallv,Barrier"
SIZES = [8, 512, 4 * KIB, 64 * KIB, 512 * KIB, 2 * MIB, 16 * MIB]
SLOWER = 1.05


def flagged(contestant, **env):
    name = " ".join([contestant.name, "flagged", *env.values()])
    return replace(contestant.variant(name, **env), through_adapter=True)


def _libraries(options):
    return [mpi for mpi in LIBRARIES if mpi.library in (options.libraries or [mpi.library])]


def _judge(name, ratios, noise):
    """`ratios` maps cases to flagged time over plain time. `noise` has the same for plain twice."""
    spread = quantiles([max(ratio, 1 / ratio) for ratio in noise], n=20)[-1]
    slower = {case: ratio for case, ratio in ratios.items() if ratio > SLOWER * spread}
    note(f"{name}: {1 / geometric_mean(ratios.values()):.2f}x as fast; noise {spread:.2f}x")
    for (operation, size), ratio in slower.items():
        note(f"  {operation} of {size_text(size)} takes {ratio:.2f}x")
    target(
        f"{name}: of {len(ratios)} cases, slower beyond the noise", len(slower), at_most=0, unit=""
    )


def _paired(options, run, **env):
    for mpi in _libraries(options):
        sizes = ",".join(str(size) for size in SIZES if size <= options.max_mib * MIB)
        command = [
            build(HERE / "paired.c", mpi.library),
            COLLECTIVES,
            sizes,
            str(options.rounds or 9),
        ]
        rows = re.findall(
            r"^pair (\w+) (\d+) (\S+) (\S+) (\S+)", run(flagged(mpi, **env), command), re.M
        )
        times = {(name, int(size)): list(map(float, rest)) for name, size, *rest in rows}
        ratios = {case: 2 * ours / (one + other) for case, (ours, one, other) in times.items()}
        for name in COLLECTIVES.split(","):
            print(f"{name:<22}" + "".join(f"{r:6.2f}" for c, r in ratios.items() if c[0] == name))
        _judge(mpi.name, ratios, [one / other for _, one, other in times.values()])


def flag_memory(options):
    """each MPI's 14 collectives on shared memory, with the flag over without it"""
    _paired(options, run_in_memory)


def _paired_on_wire(options, **env):
    with unshaped_cluster() as cluster:
        _paired(
            options,
            lambda mpi, command: run_on_fabric(cluster, on_wire(mpi, 1), command, 2, 1),
            **env,
        )


def flag_wire(options):
    """the same on one unshaped rail"""
    _paired_on_wire(options)


def flag_wire_mpi(options):
    """the same on the library's own sends"""
    _paired_on_wire(options, COLL_TOPO_TRANSPORT="mpi")


def _compare(mpi, rounds, measure):
    again = mpi.variant("again")
    times = interleave([flagged(mpi), mpi, again], rounds, measure)
    ours, plain, again = times.values()
    ratios = {case: 2 * ours[case] / (plain[case] + again[case]) for case in ours}
    _judge(mpi.name, ratios, [plain[case] / again[case] for case in ours])


def flag_fabric(options):
    """five collectives on the test fabric, with the flag over without it"""
    with Cluster() as cluster:
        for mpi in _libraries(options):
            # Intel MPI cannot share memory on several of these hosts at once.
            shape = (8, 1 if mpi is INTEL else 2)
            _compare(
                mpi,
                options.rounds or 3,
                lambda who, shape=shape: time_on_fabric(
                    cluster, who, options.operations, [64, 2 * KIB, 16 * KIB, MEDIUM], 11, *shape
                ),
            )


def _parse_imb(output):
    times = {}
    for name, table in re.findall(r"# Benchmarking (\w+)(.*?)(?=# Benchmarking|\Z)", output, re.S):
        for size, mean in re.findall(r"^ +(\d+) +\d+ +\S+ +\S+ +([\d.]+)$", table, re.M):
            if int(size) >= 8:
                times[name, int(size)] = float(mean) / 1e6
    return times


def flag_imb(options):
    """the Intel MPI Benchmarks from a cold start, on shared memory and one unshaped rail"""
    names = COLLECTIVES.replace(",Barrier", "").split(",")
    words = [prefix_of("intel") / "bin" / "IMB-MPI1", *names, "-msglog", "3:22", "-iter", "200,8"]
    with unshaped_cluster() as cluster:
        for mpi in MPICH, INTEL:
            command = ["env", f"LD_LIBRARY_PATH={prefix_of(mpi.library)}/lib", *words]
            for run in (
                run_in_memory,
                lambda who, line: run_on_fabric(cluster, on_wire(who, 1), line, 2, 1),
            ):
                _compare(
                    mpi,
                    options.rounds or 3,
                    lambda who, run=run, command=command: _parse_imb(run(who, command)),
                )


def _parse_forms(output):
    return {
        word: float(seconds) for word, seconds in re.findall(r"^form (\w+) (\S+)", output, re.M)
    }


def flag_forms(_):
    """other forms of call and of launch on the test fabric, against the link bound"""
    program = [build(HERE / "forms.c", "openmpi4"), str(LARGE)]
    ours, bound = flagged(OPEN_MPI_4), link_bound("allreduce", LARGE)
    with Cluster() as cluster:
        times = _parse_forms(run_on_fabric(cluster, ours, [*program, "iallreduce", "allgatherv"]))
        target("MPI_Iallreduce over the link bound", times["iallreduce"] / bound, at_most=1.1)
        target(
            "MPI_Allgatherv over it",
            times["allgatherv"] / link_bound("allgather", LARGE),
            at_most=1.15,
        )
        on_sends = flagged(OPEN_MPI_4, COLL_TOPO_TRANSPORT="mpi")
        times = _parse_forms(run_on_fabric(cluster, on_sends, [*program, "allreduce"]))
        target(
            "MPI_Allreduce on the library's sends over it", times["allreduce"] / bound, at_most=1.2
        )
        job = ["salloc", "--coll-topo", "-N8", "--ntasks-per-node=2", "mpirun.openmpi"]
        output = cluster.run(
            [*job, "--allow-run-as-root", "--bind-to", "none", *program, "allreduce"]
        ).stdout
        target(
            "MPI_Allreduce under mpirun over it",
            _parse_forms(output)["allreduce"] / bound,
            at_most=1.1,
        )
    with Cluster("--hosts", 2) as cluster:
        times = _parse_forms(
            run_on_fabric(cluster, ours, [*program, "iallreduce", "work", "overlap"], 2, 1)
        )
    hidden = (times["iallreduce"] + times["work"] - times["overlap"]) / min(
        times["iallreduce"], times["work"]
    )
    target("MPI_Iallreduce hidden behind arithmetic, 2 hosts", 100 * hidden, at_least=85, unit="%")


def one_sided(options):
    """MPI_Fetch_and_op on a rank that waits in a barrier, with the flag over without it"""
    source = SOURCE / "tests/integration/mpi/programs/scenarios.c"
    with unshaped_cluster() as cluster:
        places = {
            "memory": run_in_memory,
            "wire": lambda who, line: run_on_fabric(cluster, on_wire(who, 1), line, 2, 1),
        }
        for mpi in OPEN_MPI_4.variant("Open MPI 4", OMPI_MCA_osc="pt2pt"), MPICH:
            line = [build(source, mpi.library), "one_sided"]
            times = interleave(
                [flagged(mpi), mpi],
                options.rounds or 3,
                lambda who, line=line: {
                    (name, 4): float(run(who, line)) for name, run in places.items()
                },
            )
            print_times(times, "us")
            ours, plain = times.values()
            for case in ours:
                target(f"{mpi.name}, {case[0]}", ours[case] / plain[case], at_most=1.15)
