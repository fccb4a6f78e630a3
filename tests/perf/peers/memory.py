"""The parts that run two pinned ranks on shared memory."""

import subprocess
from statistics import geometric_mean

from contestants import (
    COMMAND,
    HERE,
    MEMORY_PEERS,
    OURS,
    OURS_UNDER_MPI,
    UCC,
    build,
    interleave,
    time_in_memory,
)
from scoreboard import KIB, MIB, note, print_times, size_text, target

TINY_SIZES = [8, 64, 512]
SIZES = [4 * KIB << i for i in range(16)]


def memory(options):
    """against the fastest peer at each size"""
    sizes = [size for size in TINY_SIZES + SIZES if size <= options.max_mib * MIB]

    def measure(contestant):
        operations = options.operations
        if contestant.through_adapter:
            operations = ["allreduce"]
        return time_in_memory(contestant, operations, sizes)

    ours = [OURS] + [OURS_UNDER_MPI] * ("allreduce" in options.operations and options.adapter)
    times = interleave(ours + MEMORY_PEERS, options.rounds or 3, measure)

    def lead(operation, size, contestant=OURS, peers=MEMORY_PEERS):
        best = min(times[peer.name][operation, size] for peer in peers)
        return best / times[contestant.name][operation, size]

    def mean_lead(operation, *who):
        return geometric_mean(lead(operation, size, *who) for size in sizes if size in SIZES)

    print_times(times, "us", {"speed-up": lead})
    span = f"geometric mean from 4 KiB to {size_text(sizes[-1])}"
    for operation in options.operations:
        goal = 2.5 if operation == "allreduce" else 1.3
        target(f"{operation} over the fastest peer, {span}", mean_lead(operation), at_least=goal)
        worst = min(sizes, key=lambda size, operation=operation: lead(operation, size))
        what = f"{operation} time over the fastest peer's, at its worst size ({size_text(worst)})"
        target(what, 1 / lead(operation, worst), at_most=1.05)
    if OURS_UNDER_MPI in ours:
        mpis = [peer for peer in MEMORY_PEERS if peer is not UCC]
        figure = mean_lead("allreduce", OURS_UNDER_MPI, mpis)
        target(f"unmodified MPI_Allreduce over the fastest MPI, {span}", figure, at_least=1.5)
        note(f"with UCC among them: {mean_lead('allreduce', OURS_UNDER_MPI):.2f}x")


def teams(_):
    """the time to make a team of two connected ranks"""
    words = [COMMAND, "run", "-n", "2", "--", build(HERE / "teams.c", "native")]
    seconds = float(subprocess.check_output(words, timeout=120))
    target(
        "a split and its first barrier, up to 10,000 alive", seconds * 1e3, at_most=1, unit=" ms"
    )
