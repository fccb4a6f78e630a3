"""Reducers without Slurm, for ranks on made-up hosts, and the proof that they have summed."""

import contextlib
import json
import os
import re
import subprocess

# Links here are no bottleneck, so the runtime would not use reducers by itself.
FORCED = {"COLL_TOPO_ALGORITHM": "spare-direct", "COLL_TOPO_VERBOSE": "1"}


def on_host(name):
    return {"COLL_TOPO_PLAN": json.dumps({"version": 1, "host": name}), "COLL_TOPO_NICS": "lo"}


@contextlib.contextmanager
def local_reducers(count, hosts, env=None):
    """Yields the variables for the ranks of a job of so many `hosts`, and the processes."""
    with contextlib.ExitStack() as stack:
        entries, processes = [str(hosts)], []
        for name in (f"spare{number}" for number in range(count)):
            process = subprocess.Popen(
                ["coll-topo", "reducer"],
                env=os.environ | on_host(name) | (env or {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            processes.append(stack.enter_context(process))
            _, secret, addresses = process.stdout.readline().split()
            entries.append(f"{name} {secret} 127.0.0.1:{addresses.rpartition(':')[2]}")
        yield FORCED | {"COLL_TOPO_REDUCERS": ";".join(entries)}, processes


def weakest(messages):
    """The number of the reducer with the smallest share. On a busy machine, one may get none."""
    weights = [float(weight) for weight in re.findall(r"counts as (\S+) hosts", messages)]
    return weights.index(min(weights))


def summed(messages):
    """Lists (rank, ranks, bytes) for each group or column of GPUs: what its first rank got from
    reducers in the first call that used them, and in the first after each loss. The calls that time
    them do not count, nor those that had to be repeated."""
    found = re.findall(r"rank (\d+) of (\d+) got (\d+) bytes .* from reducers", messages)
    return [tuple(map(int, row)) for row in found]
