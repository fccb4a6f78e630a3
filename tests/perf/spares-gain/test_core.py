"""Bytes for each second of a reducer's CPU, beside a socket that only sends them back.

The senders have one core. The other is shared with busy loops, so that data always waits there.
"""

import contextlib
import os
import signal
import time
from pathlib import Path

from support.cluster import Cluster

ECHO = Path(__file__).with_name("echo.py")
REDUCER = "^[^ ]*/coll-topo reducer"
SECONDS = 4


@contextlib.contextmanager
def running(cluster, command, **start):
    process = cluster.start(command, **start)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def rate(cluster, pattern):
    (pid,) = cluster.run(["pgrep", "-f", pattern]).stdout.split()
    cluster.run(f"taskset -a -p -c 1 {pid}")

    def reading():
        ticks = cluster.run(f"cut -d ' ' -f 14,15 /proc/{pid}/stat").stdout.split()
        return cluster.bytes_sent()["n4", "rail0"], sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    spin = "taskset -c 1 sh -c 'while :; do :; done'"
    with running(cluster, spin), running(cluster, spin):
        before = reading()
        time.sleep(SECONDS)
        after = reading()
    return (after[0] - before[0]) / (after[1] - before[1])


def test_a_reducers_core():
    with Cluster("--hosts", 4, "--leaves", 1, "--rate", "none") as cluster:
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                running(cluster, f"exec /usr/bin/python3 {ECHO}", host="n4")
            ).stdout.readline()
            for host in "n1", "n2", "n3":
                call = f"exec taskset -c 0 /usr/bin/python3 {ECHO} 10.100.0.4"
                stack.enter_context(running(cluster, call, host=host))
            bare = rate(cluster, "echo.py$")
        bench = "taskset -c 0 coll-topo bench -b 32M -e 32M -n 100000 -a spare-direct"
        job = f"salloc -Q --exclusive -N4 srun -N3 --coll-topo=spares=reduce {bench}"
        env = {"COLL_TOPO_NICS": "rail0", "COLL_TOPO_ALGORITHM": "spare-direct"}
        with running(cluster, job, env=env):
            time.sleep(SECONDS)
            ours = rate(cluster, REDUCER)
    print(f"\nGB each way a second: socket {bare / 1e9:.2f}, reducer {ours / 1e9:.2f}")
    assert ours >= 0.9 * bare
