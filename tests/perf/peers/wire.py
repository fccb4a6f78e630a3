"""The parts that run on an unshaped link: two hosts with one pinned rank each."""

from dataclasses import replace
from statistics import geometric_mean

from contestants import (
    MPICH,
    OPEN_MPI_4,
    OPEN_MPI_5,
    OURS,
    UCC,
    Contestant,
    interleave,
    time_on_fabric,
)
from scoreboard import KIB, MIB, note, print_times, size_text, target
from support.cluster import Cluster

PEERS = [OPEN_MPI_4, OPEN_MPI_5, UCC, MPICH]
SIZES = [8, 64, 512] + [size * KIB for size in (2, 6, 24, 96, 384, 1536)]
SIZES += [size * MIB for size in (4, 12, 48, 128)]
LARGE = 4 * MIB


def unshaped_cluster():
    return Cluster("--hosts", 2, "--rate", "none")


def on_wire(contestant, rails):
    names = ",".join(f"rail{rail}" for rail in range(rails))
    env = dict.fromkeys(["COLL_TOPO_NICS", "OMPI_MCA_btl_tcp_if_include", "UCX_NET_DEVICES"], names)
    env["OMPI_MCA_mpi_yield_when_idle"] = "0"
    return replace(contestant, fabric_env=contestant.fabric_env | env)


def time_on_wire(cluster, contestant, rails, operations, sizes):
    return time_on_fabric(cluster, on_wire(contestant, rails), operations, sizes, 5, 2, 1)


def _race(options, rails):
    sizes = [size for size in SIZES if size <= options.max_mib * MIB]
    with unshaped_cluster() as cluster:
        times = interleave(
            [OURS, *PEERS],
            options.rounds or 3,
            lambda contestant: time_on_wire(cluster, contestant, rails, options.operations, sizes),
        )

    def over(*peers):
        return lambda *case: min(times[peer.name][case] for peer in peers) / times[OURS.name][case]

    leads = {"Open MPI 4": over(OPEN_MPI_4), "the fastest": over(*PEERS)}
    print_times(times, "us", {f"over {name}": lead for name, lead in leads.items()})
    for name, lead in leads.items():
        cells = {case: lead(*case) for case in times[OURS.name]}
        operation, size = worst = min(cells, key=cells.get)
        target(f"over {name}, geometric mean", geometric_mean(cells.values()), at_least=1.25)
        what = f"over {name}, at worst ({operation} of {size_text(size)})"
        target(what, cells[worst], at_least=0.95)
        note(f"{sum(cell < 0.95 for cell in cells.values())} of {len(cells)} cells are under 0.95")


def wire(options):
    """one unshaped rail, against the peers"""
    _race(options, 1)


def wire_two_rails(options):
    """two unshaped rails, against the peers"""
    _race(options, 2)


def bare_socket(options):
    """large transfers on one unshaped rail, against a socket with nothing above it"""
    sizes = [size for size in SIZES if LARGE <= size <= options.max_mib * MIB]
    with unshaped_cluster() as cluster:
        address = cluster.run("ip -4 -brief address show rail0", host="n1").stdout.split()[2]
        socket = Contestant("socket", "socket", {"FIRST_RANK_ADDRESS": address.split("/")[0]})
        times = interleave(
            [OURS, socket],
            options.rounds or 7,
            lambda who: time_on_wire(cluster, who, 1, ["broadcast", "allgather"], sizes),
        )

    def share(*case):
        return 100 * times[socket.name][case] / times[OURS.name][case]

    print_times(times, "us", {"%": share})
    for operation, way in ("broadcast", "one way"), ("allgather", "both ways"):
        figure = geometric_mean(share(operation, size) for size in sizes)
        target(f"{way}, of the socket's speed", figure, at_least=95, unit="%")
