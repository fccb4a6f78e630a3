"""What the tests run as tasks, and how they read the result."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

PREFIX = Path(os.environ["CT_PREFIX"])
ADAPTER = PREFIX / "lib" / "libcolltopo-mpi.so"

SLURMD = shutil.which("slurmd") or "/usr/sbin/slurmd"
SLURM_SORTS_BY_LEAF = subprocess.check_output([SLURMD, "-V"], text=True).split()[1] >= "26.05"
SLURM_ORDER = ["n1", "n2", "n3", "n4", "n5", "n6"]

# Each task prints its rank and its host.
WHERE = "sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME'"


def by_rank(output):
    """The rest of each line that starts with a rank, in rank order. Every rank must be there."""
    rows = sorted(
        (int(rank.rstrip(":")), rest)
        for rank, _, rest in (line.strip().partition(" ") for line in output.splitlines())
    )
    assert [rank for rank, _ in rows] == list(range(len(rows))), output
    return [rest for _, rest in rows]


def host_order(output):
    return [host for host, _ in itertools.groupby(by_rank(output))]


def assert_leaf_order(output):
    """Each host's ranks are together, the first host leads, and the ring enters each leaf once."""
    numbers = [int(host[1:]) for host in host_order(output)]
    assert len(set(numbers)) == len(numbers) and numbers[0] == min(numbers), output
    crossings = sum((a - b) % 2 for a, b in zip(numbers, numbers[1:] + numbers[:1], strict=True))
    assert crossings <= 2, output


def environments(cluster, options, **run):
    """Each rank's environment, and its CPUs under the key "cpus"."""
    task = """sh -c 'env; echo cpus=$(taskset -pc $$ | sed "s,.* ,,")'"""
    ranks = {}
    for line in cluster.run(f"{options} --label {task}", **run).stdout.splitlines():
        rank, _, entry = line.partition(": ")
        name, _, value = entry.partition("=")
        ranks.setdefault(int(rank), {})[name] = value
    return [ranks[rank] for rank in range(len(ranks))]


def our_lines(result):
    return [line for line in result.stderr.splitlines() if "coll-topo:" in line]


def job_record(cluster, name):
    """The fields of the newest job of that name, once it has ended."""
    cluster.wait_until_idle()
    jobs = cluster.run("scontrol show job --details --oneliner").stdout.splitlines()
    records = [dict(word.partition("=")[::2] for word in job.split()) for job in jobs]
    named = [record for record in records if record.get("JobName") == name]
    return max(named, key=lambda record: int(record["JobId"]))
