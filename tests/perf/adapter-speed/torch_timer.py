"""torch_timer.py BACKEND,... JOB...: prints the seconds of each job on each backend, as JSON.

A job is the bytes of an all-reduce, or "ddp" for a training step with 16 MiB of gradients.
"""

import json
import os
import sys
import time
from statistics import median

import torch
import torch.distributed as dist


def make_job(name, group):
    if name == "ddp":
        layers = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024, bias=False) for _ in range(4)))
        model = torch.nn.parallel.DistributedDataParallel(
            layers, process_group=group, init_sync=False
        )
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

        def step():
            model(torch.ones(2, 1024)).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

        return step
    dist.all_reduce(tensor := torch.ones(int(name) // 4), group=group)
    assert tensor.eq(dist.get_world_size()).all()
    tensor.zero_()
    return lambda: dist.all_reduce(tensor, group=group)


def seconds(job, repeats):
    """Per call, on the slowest rank."""
    dist.barrier()
    started = time.perf_counter()
    for _ in range(repeats):
        job()
    elapsed = torch.tensor((time.perf_counter() - started) / repeats)
    dist.all_reduce(elapsed, dist.ReduceOp.MAX)
    return elapsed.item()


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    backends = sys.argv[1].split(",")
    rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
    size = int(os.environ.get("WORLD_SIZE") or os.environ["SLURM_NTASKS"])
    dist.init_process_group(backends[0], rank=rank, world_size=size)
    groups = {backend: dist.new_group(backend=backend) for backend in backends}
    results = {}
    for name in sys.argv[2:]:
        jobs = {backend: make_job(name, group) for backend, group in groups.items()}
        repeats = {backend: int(0.1 / seconds(job, 2)) + 1 for backend, job in jobs.items()}
        rounds = 9 if len(jobs) > 1 else 3
        times = [{b: seconds(job, repeats[b]) for b, job in jobs.items()} for _ in range(rounds)]
        results[name] = {backend: median(each[backend] for each in times) for backend in jobs}
    if rank == 0:
        print(json.dumps(results))
    dist.destroy_process_group()


main()
