"""A score that no order of an allocation can beat.

The score is a sum over tiers. At one tier, take a region's number of hosts in each stage's ring.
A ring that is not all in one region has an edge into each of its pieces, which costs 10. Where the
number changes by d from one stage to the next, d pipeline edges have one end in the region. So a
region costs at least 10 for each piece, plus its largest number: the ends of rising to it and of
falling again. Only the first and the last stage are spared one of those.
"""

import collections
import functools
import math


@functools.cache
def most_sets(remainders, ring, carried=0):
    """Into how many sets the remainders can be parted, if each set must make whole rings."""
    most = 0
    for value in set(remainders):
        at, total = remainders.index(value), (carried + value) % ring
        rest = remainders[:at] + remainders[at + 1 :]
        most = max(most, (total == 0) + most_sets(rest, ring, total))
    return most


def fewest_pieces(sizes, ring):
    """A connected set of k regions and r rings has at least k + r - 1 pieces."""
    remainders = tuple(sorted(size % ring for size in sizes if size % ring))
    return len(remainders) + sum(remainders) // ring - most_sets(remainders, ring)


def least_height(size, pieces, ring):
    """Of a region with that many pieces, and perhaps some rings of its own."""
    if pieces <= size <= pieces * (ring - 1):
        return math.ceil(size / pieces)
    shared = range(size % ring, size + 1, ring)
    return ring if any(pieces <= hosts <= pieces * (ring - 1) for hosts in shared) else math.inf


def tier_bound(sizes, ring):
    if len(sizes) == 1:
        return 0
    needed, costs = fewest_pieces(sizes, ring), {0: 0}
    for size in sizes:
        later = collections.defaultdict(lambda: math.inf)
        for so_far, cost in costs.items():
            for pieces in range(size + 1):
                count = min(needed, so_far + pieces)
                total = cost + 10 * pieces + least_height(size, pieces, ring)
                later[count] = min(later[count], total)
        costs = later
    return costs[needed] - ring


def lower_bound(yardstick, hosts, ring):
    def sizes(tiers):
        firsts = (next(h for h in hosts if yardstick.tiers(h, host) <= tiers) for host in hosts)
        return list(collections.Counter(firsts).values())

    return tier_bound(sizes(0), ring) + tier_bound(sizes(1), ring)
