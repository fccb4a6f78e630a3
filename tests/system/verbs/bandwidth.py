"""Prints the transport's bandwidth on one Soft-RoCE rail, as a share of ib_write_bw's."""

import re
import statistics
import sys
from collections import defaultdict

from guests import Guests, await_true
from ranks import BUILD, RAILS, Ranks

TARGET = 0.95
ROUNDS = 3
TOTAL_BYTES = 32 << 20
BUFFER_BYTES = 8 << 20
PEER_SIZES = (64 << 10, 1 << 20)


def write_bandwidth(guests, size):
    count = TOTAL_BYTES // size
    command = f"ib_write_bw -d rxe0 -x 1 -F -N -s {size} -n {count} -t {min(count, 128)}"
    server = guests.n2.start(command)
    await_true(lambda: guests.n2.run("ss -Hltn sport = 18515"), 120, lambda: server.output)
    table = guests.n1.run(f"{command} n2")
    server.check()
    return float(re.search(rf"^ *{size} +{count} +\S+ +(\S+)", table, re.MULTILINE)[1])


def our_bandwidths(guests):
    command = f"{BUILD}/tests/system/verbs/stream {BUFFER_BYTES} {TOTAL_BYTES // BUFFER_BYTES}"
    with Ranks(guests, ["n1", "n2"], command, rails=RAILS[:1], TRANSPORT="verbs") as ranks:
        return {way: float(rate) for way, rate in map(str.split, ranks.check().splitlines())}


def main(rounds):
    theirs, ours = defaultdict(list), defaultdict(list)
    with Guests() as guests:
        for _ in range(rounds):
            for size in PEER_SIZES:
                theirs[size].append(write_bandwidth(guests, size))
            for way, rate in our_bandwidths(guests).items():
                ours[way].append(rate)

    def describe(rates):
        return f"{statistics.median(rates):6.1f} MiB/s ({min(rates):.1f}-{max(rates):.1f})"

    print(f"Soft-RoCE between two emulated guests; median and range of {rounds} interleaved rounds")
    for size, rates in theirs.items():
        print(f"{f'ib_write_bw, {size >> 10} KiB':28}{describe(rates)}")
    best = max(map(statistics.median, theirs.values()))
    shares = {way: statistics.median(rates) / best for way, rates in ours.items()}
    for way, rates in ours.items():
        print(f"{way:28}{describe(rates)}  {shares[way]:.0%} of the best (target {TARGET:.0%})")
    return min(shares["broadcast"], shares["send"]) >= TARGET


if __name__ == "__main__":
    sys.exit(not main(ROUNDS))
