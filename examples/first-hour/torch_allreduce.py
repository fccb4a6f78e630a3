"""Times a checked allreduce of PyTorch's, as mpi_allreduce.c does MPI's.

srun env MASTER_ADDR=HOST MASTER_PORT=PORT python torch_allreduce.py nccl|gloo BYTES...
"""

import os
import statistics
import sys
import time

import torch
import torch.distributed as dist


def wait(device):
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def time_round(data):
    """Returns the slowest rank's time, in seconds."""
    data.fill_(dist.get_rank() % 100)
    dist.all_reduce(torch.zeros(1, device=data.device))
    wait(data.device)
    start = time.perf_counter()
    dist.all_reduce(data)
    wait(data.device)
    seconds = torch.tensor([time.perf_counter() - start], device=data.device)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    if not (data == sum(rank % 100 for rank in range(dist.get_world_size()))).all():
        sys.exit(f"rank {dist.get_rank()}: a sum is wrong")
    return seconds.item()


def main(backend, *sizes):
    rank, ranks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    device = torch.device("cpu")
    if backend == "nccl":
        device = torch.device("cuda", int(os.environ["SLURM_LOCALID"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    dist.init_process_group(backend, rank=rank, world_size=ranks)
    for size in map(int, sizes):
        data = torch.empty(size // 4, dtype=torch.float32, device=device)
        time_round(data)  # makes the connections
        seconds = statistics.median(time_round(data) for _ in range(51 if size < 1 << 20 else 7))
        if rank == 0:
            print(f"{size} B allreduce, all sums right: {seconds * 1000:.5f} ms", flush=True)
    time.sleep(0.5)  # or Gloo may deadlock, with a worker that needs the GIL to free a tensor
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
