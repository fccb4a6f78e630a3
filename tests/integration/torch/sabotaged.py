"""Runs examples/pytorch/survive.py with faults. Usage: sabotaged.py HOST..., in a cluster.

Rank 1 dies in the join, rank 2 in the first split, and rank 3 in the shrink after that. Then n3
loses its rails. The ranks are forked, since importing torch takes seconds.
"""

import ctypes
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch._dynamo  # imported here, so that the ranks need not
from colltopo._library import library

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/pytorch/survive.py"
LIMIT = 90  # seconds

fork = multiprocessing.get_context("fork")
recovered, rails_are_cut = fork.Event(), fork.Event()


def precede(name, action):
    function = getattr(library, name)
    setattr(library, name, lambda *arguments: (action(), function(*arguments))[1])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def await_cut():
    if torch.distributed.get_world_size() == len(sys.argv[1:]) - 3:
        recovered.set()
        rails_are_cut.wait()


def run_rank(rank, host):
    pid = Path("/run/cluster/hosts", host).read_text().strip()
    for kind in "net", "uts":
        assert ctypes.CDLL(None).setns(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY), 0) == 0
    os.environ["COLL_TOPO_RANK"] = str(rank)
    if rank == 0:
        precede("ct_group_split", await_cut)
    if rank == 2:
        precede("ct_group_split", die)
    if rank == 3:
        precede("ct_group_shrink", lambda: torch.distributed.is_initialized() and die())
    runpy.run_path(str(EXAMPLE), run_name="__main__")


def main(hosts):
    os.dup2(1, 2)
    torch.set_num_threads(1)
    command = ["coll-topo", "rendezvous", f"--ranks={len(hosts)}"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    os.environ |= dict(server.stdout.readline().strip().split("=") for _ in range(2))
    os.environ["COLL_TOPO_SIZE"] = str(len(hosts))
    ranks = [fork.Process(target=run_rank, args=place) for place in enumerate(hosts)]
    limit = time.monotonic() + LIMIT

    # Rank 1 waits alone in the join. Its threads show that the launcher has admitted it.
    ranks[1].start()
    tasks = Path(f"/proc/{ranks[1].pid}/task")
    while not any("ct-" in name.read_text() for name in tasks.glob("*/comm")):
        assert time.monotonic() < limit
        time.sleep(0.01)
    ranks[1].kill()
    for rank in ranks[:1] + ranks[2:]:
        rank.start()

    recovered.wait(limit - time.monotonic())
    for rail in "rail0", "rail1":
        subprocess.run(["cluster", "cut", "n3", rail], check=True)
    rails_are_cut.set()
    for rank in ranks:
        rank.join(max(0, limit - time.monotonic()))
    print("exit codes", *(rank.exitcode for rank in ranks))
    for process in [*ranks, server]:
        process.kill()


main(sys.argv[1:])
