"""DDP's gradients are summed by a reducer, in the whole job and in a sub-group."""

import os

import torch
import torch.distributed as dist
from ranks import run_ranks
from support.reducers import local_reducers, on_host, summed
from torch.nn.parallel import DistributedDataParallel

WIDTH = 256


def train(rank, size):
    for members in range(size), range(1, size):
        group = dist.new_group(list(members))
        if rank not in members:
            continue
        layer = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        model = DistributedDataParallel(layer, process_group=group)
        model(torch.full((WIDTH,), 12.0 * rank)).sum().backward()
        mean = 12 * sum(members) / len(members)
        torch.testing.assert_close(layer.weight.grad, torch.full((WIDTH, WIDTH), mean))
    dist.barrier()  # once rank 0 has left, the others go on without reducers


def test_ddp(monkeypatch, capfd):
    def join_on_own_host(*arguments, rank, **options):
        os.environ.update(on_host(f"n{rank}"))
        join(*arguments, rank=rank, **options)

    join = dist.init_process_group
    monkeypatch.setattr(dist, "init_process_group", join_on_own_host)
    with local_reducers(1, 4) as (variables, _):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        run_ranks(train, 4)
    said = capfd.readouterr().err
    assert {ranks for _, ranks, _ in summed(said)} == {3, 4}, said
