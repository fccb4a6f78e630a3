"""Traffic of typical MPI programs, as {(rank, peer): bytes}, and reports that hold it."""

import collections
import itertools
import json
import math


def write_report(path, ranks, traffic, hosts=None, groups=(), nccl=False):
    """`hosts` has each rank's (host, leaf), and `groups` has (ranks, {operation: bytes})."""
    sent, memberships = collections.defaultdict(list), collections.defaultdict(list)
    for number, (members, sizes) in enumerate(groups, 1):
        for index, rank in enumerate(members):
            group = dict(group=f"{number:016x}", size=len(members), index=index, bytes=sizes)
            memberships[rank].append(group)
    for (rank, peer), size in sorted(traffic.items()):
        sent[rank].append([peer, size])
    hosts = hosts or [("n0", 0)] * ranks
    records = [
        dict(rank=rank, pid=1, host=host, leaf=leaf, nccl=nccl, elapsed_seconds=1)
        | dict(operations=[], links=[], timelines=[])
        | dict(sent=sent[rank], memberships=memberships[rank])
        for rank, (host, leaf) in enumerate(hosts)
    ]
    path.write_text(json.dumps({"version": 1, "state": "finished", "ranks": records}))
    return path


def stencil(sides, reach=1):
    """A periodic grid. Faces carry most; with a reach of 3, edges and corners carry some too."""
    cells = {cell: rank for rank, cell in enumerate(itertools.product(*map(range, sides)))}
    traffic = collections.Counter()
    for cell, step in itertools.product(cells, itertools.product((-1, 0, 1), repeat=len(sides))):
        peer = tuple((at + by) % side for at, by, side in zip(cell, step, sides, strict=True))
        axes = sum(map(abs, step))
        if peer != cell and axes <= reach:
            traffic[cells[cell], cells[peer]] += 4096 // 16 ** (axes - 1)
    return traffic


def matrix_transpose(side):
    """Rank (i, j) swaps a block with rank (j, i), and a little with its neighbours."""
    traffic = collections.Counter({pair: 64 for pair in stencil((side, side))})
    for i, j in itertools.permutations(range(side), 2):
        traffic[i * side + j, j * side + i] += 4096
    return traffic


def pencil_transposes(rows, columns):
    """A 3-D FFT: all-to-all along each row of a grid of ranks, and then along each column."""
    traffic = {}
    for i, j in itertools.product(range(rows), range(columns)):
        rank = i * columns + j
        traffic |= {(rank, i * columns + k): 65536 // columns for k in range(columns) if k != j}
        traffic |= {(rank, k * columns + j): 65536 // rows for k in range(rows) if k != i}
    return traffic


def irregular_mesh(ranks, generator, dimensions=3):
    """Scattered points, denser towards one corner, that each talk to their nearest few."""
    points = [[generator.random() ** 1.5 for _ in range(dimensions)] for _ in range(ranks)]
    traffic = {}
    for rank, point in enumerate(points):
        distances = [math.dist(point, other) for other in points]
        for peer in sorted(range(ranks), key=distances.__getitem__)[1 : 3 * dimensions + 1]:
            traffic[rank, peer] = traffic[peer, rank] = generator.randint(200, 4000)
    return traffic


def shuffled(traffic, ranks, generator):
    new = generator.sample(range(ranks), ranks)
    return {(new[rank], new[peer]): size for (rank, peer), size in traffic.items()}


def cost(traffic, hosts, tiers):
    """As the manual defines it for like=, on a tree."""
    return sum(
        size * (9 + tiers(hosts[rank], hosts[peer]))
        for (rank, peer), size in traffic.items()
        if hosts[rank] != hosts[peer]
    )
