"""The parts that compare coll-topo with itself under other settings."""

import subprocess
import tempfile
from statistics import geometric_mean

from contestants import COMMAND, OURS, WORK, interleave, srun, time_in_memory, time_on_fabric
from scoreboard import KIB, MIB, note, print_times, size_text, target
from support.cluster import Cluster
from wire import time_on_wire, unshaped_cluster


def _algorithms_for(operation):
    words = [COMMAND, "bench", operation, "--algorithm", "list"]
    return subprocess.check_output(words, text=True).split()


def _compare_choice(options, rounds, unit, time, automatic):
    serves = {operation: _algorithms_for(operation) for operation in options.operations}
    names = sorted({name for names in serves.values() for name in names})

    def measure(contestant):
        wanted = [op for op in serves if contestant in automatic or contestant.name in serves[op]]
        return time(contestant, wanted)

    forced = [OURS.variant(name, COLL_TOPO_ALGORITHM=name) for name in names]
    # The best of many rivals would be the luckiest, so each counts with its own best turn.
    times = interleave(automatic + forced, options.rounds or rounds, measure, min)
    print_times(times, unit)
    for contestant in automatic:
        for operation in serves:
            loss, size, best = max(
                (seconds / times[name][case], case[1], name)
                for case, seconds in times[contestant.name].items()
                if case[0] == operation
                for name in serves[operation]
            )
            what = f"{operation}: {contestant.name} over the best forced algorithm"
            target(f"{what}, at worst ({size_text(size)}, {best})", loss, at_most=1.1)
    for operation in serves if "tuned" in times else []:
        cases = [case for case in times["tuned"] if case[0] == operation]
        ratio = geometric_mean(times["tuned"][case] / times["untuned"][case] for case in cases)
        target(f"{operation}: tuned over untuned, geometric mean", ratio, at_most=1.03)


def choice_memory(options):
    """the automatic algorithm against each forced one, on two ranks"""
    sizes = [8, 512, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 16 * MIB]
    _compare_choice(
        options,
        11,
        "us",
        lambda contestant, operations: time_in_memory(contestant, operations, sizes),
        [OURS.variant("automatic")],
    )


def _before_and_after_tuning(cluster, hosts, per_host):
    WORK.mkdir(parents=True, exist_ok=True)
    path = WORK / "tuning.json"
    print(
        cluster.run(
            [*srun(hosts, per_host), "--coll-topo", COMMAND, "bench", "--tune", path]
        ).stdout
    )
    return [OURS.variant("untuned"), OURS.variant("tuned", COLL_TOPO_TUNING=str(path))]


def choice_wire(options):
    """the same on two unshaped rails, before and after bench --tune"""
    sizes = [8, 4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 16 * MIB]
    with unshaped_cluster() as cluster:
        _compare_choice(
            options,
            5,
            "us",
            lambda who, operations: time_on_wire(cluster, who, 2, operations, sizes),
            _before_and_after_tuning(cluster, 2, 1),
        )


def choice_fabric(options):
    """the same on 16 ranks of the test fabric, before and after bench --tune"""
    sizes = [64, 4 * KIB, 32 * KIB, 256 * KIB, MIB]
    with Cluster() as cluster:
        _compare_choice(
            options,
            3,
            "ms",
            lambda contestant, operations: time_on_fabric(
                cluster, contestant, operations, sizes, 3
            ),
            _before_and_after_tuning(cluster, 8, 2),
        )


def _ratios(times, unit, changed):
    def ratio(*case):
        return times[changed.name][case] / times[OURS.name][case]

    print_times(times, unit, {"ratio": ratio})
    return {case: ratio(*case) for case in times[OURS.name]}


def reproducible(options):
    """the cost of COLL_TOPO_REPRODUCIBLE=1"""
    exact = OURS.variant("reproducible", COLL_TOPO_REPRODUCIBLE="1")
    operations, sizes = ["allreduce", "reduce_scatter"], [4 * KIB, 256 * KIB, 4 * MIB]

    def compare(where, unit, rounds, time):
        times = interleave([OURS, exact], options.rounds or rounds, time)
        ratios = _ratios(times, unit, exact).values()
        note(f"{where}: {min(ratios):.2f}x to {max(ratios):.2f}x the time")

    compare("two ranks", "us", 5, lambda who: time_in_memory(who, operations, sizes))
    with Cluster() as cluster:
        compare("test fabric", "ms", 2, lambda who: time_on_fabric(cluster, who, operations, sizes))


def recording(options):
    """the cost of COLL_TOPO_REPORT, where calls are quickest: on two ranks"""
    sizes = [8, 64 * KIB, 256 * KIB, MIB, 4 * MIB]
    with tempfile.TemporaryDirectory() as folder:
        recorded = OURS.variant("recorded", COLL_TOPO_REPORT=f"{folder}/report.json")
        times = interleave(
            [OURS, recorded],
            options.rounds or 61,
            lambda contestant: time_in_memory(contestant, ["allreduce"], sizes, 20),
        )
    ratios = _ratios(times, "us", recorded)
    cost, size = max((ratio - 1, size) for (_, size), ratio in ratios.items() if size >= 64 * KIB)
    what = f"recording from 64 KiB up, at worst ({size_text(size)})"
    target(what, 100 * cost, at_most=2, unit="%")
