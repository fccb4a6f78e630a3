"""Between hosts, tensors reach the transport as they are. It runs on the stand-in for efa."""

import ctypes
import json
import os
import re

import torch
import torch.distributed as dist
from integration.ofi.providers import STANDIN, STRICT
from ranks import run_ranks


def exchange(rank, size):
    ctypes.CDLL(str(STANDIN / "libfabric.so.1"))
    os.environ |= STRICT["efa"] | {"COLL_TOPO_TRANSPORT": "ofi", "COLL_TOPO_VERBOSE": "1"}
    os.environ["COLL_TOPO_PLAN"] = json.dumps({"version": 1, "host": f"n{rank}"})
    group = dist.new_group(backend="colltopo")
    for count in (64 << 10, 1 << 20):
        mine, both = torch.full((count,), rank + 1.0), torch.empty(size * count)
        dist.all_gather_into_tensor(both, mine, group=group)
        assert both.sum() == 3 * count
        dist.all_to_all_single(torch.empty_like(both), both, group=group)
        dist.reduce_scatter_tensor(mine, both, group=group)
        dist.all_reduce(mine, group=group)
        dist.broadcast(mine, 0, group=group)
        (dist.send if rank else dist.recv)(mine, 1 - rank, group=group)
        assert mine.eq(6).all()


def test_large_tensors_are_not_copied(capfd):
    run_ranks(exchange, 2, backend="gloo")
    counts = re.findall(
        r"sent (\d+) bytes to other hosts, and copied (\d+)", capfd.readouterr().err
    )
    # All that is copied is the envelope of each message.
    assert [(int(sent) > 1 << 20, int(copied) < 256) for sent, copied in counts] == [
        (True, True)
    ] * 2
