"""The parts that run on the test fabric: 8 hosts with two rails of 100 Mbit/s."""

import re

from contestants import (
    FABRIC_PEERS,
    OPEN_MPI_4,
    OURS,
    OURS_UNDER_MPI,
    SOURCE,
    build,
    interleave,
    srun,
    time_on_fabric,
)
from integration.ofi.providers import TCP
from scoreboard import KIB, MIB, note, print_times, size_text, target
from support.cluster import Cluster

RAILS = ["rail0", "rail1"]
BYTES_PER_SECOND = len(RAILS) * 100e6 / 8  # out of a host, and also out of a leaf
LARGE, MEDIUM = 4 * MIB, 256 * KIB


def link_bound(operation, size, hosts=8, per_host=2):
    """The seconds that the busiest link needs for what any algorithm must send over it."""
    others = (hosts - 1) / hosts
    across_the_spine = (hosts // 2) * (hosts - hosts // 2) * per_host / hosts
    sizes_sent = {
        "allreduce": 2 * others,
        "allgather": others,
        "reduce_scatter": others,
        "broadcast": 1,
        "alltoall": across_the_spine,
    }
    return sizes_sent[operation] * size / BYTES_PER_SECOND


def traffic_during(cluster, measure):
    """Returns what `measure` does, and the bytes sent meanwhile by (host, interface)."""
    before = cluster.bytes_sent()
    result = measure()
    return result, {place: sent - before[place] for place, sent in cluster.bytes_sent().items()}


def _race(options, size, calls):
    def measure(contestant):
        operations = ["allreduce"] if contestant.through_adapter else options.operations
        times, sent = traffic_during(
            cluster, lambda: time_on_fabric(cluster, contestant, operations, [size], calls)
        )
        on_rails = sum(count for (_, interface), count in sent.items() if interface in RAILS)
        assert on_rails > size * calls, f"{contestant.name} went round the fabric"
        return times

    ours = [OURS] + [OURS_UNDER_MPI] * ("allreduce" in options.operations and options.adapter)
    with Cluster() as cluster:
        times = interleave(ours + FABRIC_PEERS, options.rounds or 1, measure)
    print_times(times, "ms", {"link bound": lambda *case: link_bound(*case) * 1e3})
    return times


def _lead(times, case):
    return min(times[peer.name][case] for peer in FABRIC_PEERS) / times[OURS.name][case]


def fabric(options):
    """16 ranks and 4 MiB, against the link bound and the peers"""
    times = _race(options, LARGE, calls=3)
    for case, seconds in times[OURS.name].items():
        target(f"{case[0]} of 4 MiB over the link bound", seconds / link_bound(*case), at_most=1.03)
        note(f"{_lead(times, case):.2f}x as fast as the fastest peer")
    for case, seconds in times.get(OURS_UNDER_MPI.name, {}).items():
        what = "unmodified MPI_Allreduce of 4 MiB over"
        target(f"{what} the link bound", seconds / link_bound(*case), at_most=1.1)
        target(f"{what} plain srun", times[OPEN_MPI_4.name][case] / seconds, at_least=3)


def medium(options):
    """16 ranks and 256 KiB, against the peers"""
    times = _race(options, MEDIUM, calls=9)
    for case in times[OURS.name]:
        what = f"{case[0]} of {size_text(MEDIUM)} over the fastest peer"
        target(what, _lead(times, case), at_least=1)


def layouts(_):
    """allreduce on other layouts, and the byte counters"""
    with Cluster() as cluster:
        for hosts, per_host in (8, 2), (8, 1), (8, 4), (7, 2):
            times, sent = traffic_during(
                cluster,
                lambda shape=(hosts, per_host): time_on_fabric(
                    cluster, OURS, ["allreduce"], [LARGE], 7, *shape
                ),
            )
            seconds = times["allreduce", LARGE]
            bound = link_bound("allreduce", LARGE, hosts, per_host)
            what = f"{hosts} hosts x {per_host} ranks: {seconds * 1e3:.0f} ms, over the link bound"
            target(what, seconds / bound, at_most=1.1)
            rails = [sent[f"n{i + 1}", rail] for i in range(hosts) for rail in RAILS]
            management = sum(sent[f"n{i + 1}", "mgmt"] for i in range(hosts))
            target(
                "  bytes of the busiest NIC over the idlest", max(rails) / min(rails), at_most=1.05
            )
            share = 100 * management / sum(rails)
            target("  bytes on the management network, launch included", share, at_most=1, unit="%")


def libfabric(options):
    """16 ranks and 4 MiB through libfabric's tcp provider, against the link bound"""
    through = OURS.variant("libfabric", COLL_TOPO_TRANSPORT="ofi", **TCP)
    with Cluster() as cluster:
        times = time_on_fabric(cluster, through, options.operations, [LARGE], calls=5)
    for case, seconds in times.items():
        what = f"{case[0]} of 4 MiB: {seconds * 1e3:.0f} ms, over the link bound"
        target(what, seconds / link_bound(*case), at_most=1.1)


def overlap(_):
    """how much communication examples/c/overlap.c hides"""
    program = build(SOURCE / "examples" / "c" / "overlap.c", "native")
    with Cluster("--hosts", 2) as cluster:
        output = cluster.run([*srun(2, 1), "--coll-topo", program], timeout=150).stdout
    print(output)
    hidden = float(re.search(r"hidden\s+(-?[\d.]+)%", output)[1])
    target(
        "communication hidden behind arithmetic, 2 hosts x 1 rank", hidden, at_least=85, unit="%"
    )
