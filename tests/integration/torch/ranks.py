"""Runs a function on several ranks. They are forked, since importing torch takes seconds."""

import faulthandler
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
import traceback
from pathlib import Path

import colltopo  # noqa: F401
import pytest
import torch
import torch._dynamo  # imported here, so that the ranks need not
import torch.distributed as dist

LIMIT = 60  # seconds
RELEASE = tuple(int(number) for number in torch.__version__.split(".")[:2])

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.set_num_threads(1)


def _rank_main(function, rank, size, folder, backend, options):
    faulthandler.dump_traceback_later(LIMIT - 1, file=sys.__stderr__)
    try:
        dist.init_process_group(
            backend, f"file://{folder}/store", rank=rank, world_size=size, **options
        )
        result = function(rank, size)
        if dist.is_initialized():
            dist.destroy_process_group()
    except BaseException:  # pytest's own failures are no Exception
        result = AssertionError(f"rank {rank}: {traceback.format_exc(limit=-4)}")
    Path(folder, str(rank)).write_bytes(pickle.dumps(result))


def run_ranks(function, size=3, backend="colltopo", dying=(), **options):
    """Returns what function(rank, size) returned on each rank that is not meant to die."""
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            fork.Process(target=_rank_main, args=(function, rank, size, folder, backend, options))
            for rank in range(size)
        ]
        for process in ranks:
            process.start()
        survivors = [rank for rank in range(size) if rank not in dying]
        limit = time.monotonic() + LIMIT
        for rank in survivors:
            ranks[rank].join(max(0, limit - time.monotonic()))
        endings = [ranks[rank].exitcode for rank in survivors]
        for process in ranks:
            process.kill()
            process.join()
        files = [Path(folder, str(rank)) for rank in survivors]
        results = [pickle.loads(file.read_bytes()) for file in files if file.exists()]
    failures = [str(result) for result in results if isinstance(result, AssertionError)]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    assert endings == [0] * len(survivors)
    return results


def on_ranks(size=3, **options):
    """Makes a test of function(rank, size)."""

    def decorate(function):
        def test():
            run_ranks(function, size, **options)

        return test

    return decorate


def since(*release):
    """Leaves a test out on earlier releases, which lack what it is about."""
    return lambda test: test if release <= RELEASE else None
