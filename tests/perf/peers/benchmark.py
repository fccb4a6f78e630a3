"""Times coll-topo beside its peers, and prints each speed target with its figure.

Needs idle cores. Open MPI 5, UCC, MPICH 5 and Intel MPI are installed on first use.
"""

import argparse
import sys
import time

import applications
import costs
import fabric
import flagged
import memory
import scoreboard
import wire
from contestants import OPERATIONS

PARTS = {
    part.__name__.replace("_", "-"): part
    for part in [
        memory.memory,
        memory.teams,
        wire.wire,
        wire.wire_two_rails,
        wire.bare_socket,
        fabric.fabric,
        fabric.medium,
        fabric.layouts,
        fabric.libfabric,
        fabric.overlap,
        flagged.flag_memory,
        flagged.flag_wire,
        flagged.flag_wire_mpi,
        flagged.flag_fabric,
        flagged.flag_imb,
        flagged.flag_forms,
        flagged.one_sided,
        applications.applications,
        costs.choice_memory,
        costs.choice_wire,
        costs.choice_fabric,
        costs.reproducible,
        costs.recording,
    ]
}


def parse_options():
    listing = "\n".join(f"  {name:<15}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="tests/perf/peers/suite",
        description=__doc__,
        epilog=f"parts:\n{listing}\n\nexample:\n  %(prog)s memory --operations allreduce",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument(
        "--libraries", nargs="+", choices=[mpi.library for mpi in flagged.LIBRARIES]
    )
    parser.add_argument("--rounds", type=int, help="turns that each contestant gets")
    parser.add_argument(
        "--max-mib", type=int, default=128, help="largest size in memory and unshaped"
    )
    parser.add_argument(
        "--no-adapter", dest="adapter", action="store_false", help="leave out the MPI adapter"
    )
    options = parser.parse_args()
    for name in set(options.parts) - set(PARTS):
        parser.error(f'no part "{name}"; choose from {", ".join(PARTS)}')
    return options


def main():
    options = parse_options()
    for name in options.parts or PARTS:
        print(f"\n== {name}: {PARTS[name].__doc__}", flush=True)
        started = time.monotonic()
        PARTS[name](options)
        print(f"== {name} took {time.monotonic() - started:.0f} s")
    return 1 if scoreboard.missed else 0


if __name__ == "__main__":
    sys.exit(main())
