import os

import torch
import torch.distributed as dist


def sum_ranks() -> None:
    """Prints the line that the tests look for."""
    total = torch.tensor([dist.get_rank()])
    dist.all_reduce(total)
    host = os.environ["SLURMD_NODENAME"]
    line = f"rank {dist.get_rank()} of {dist.get_world_size()} on {host} has {int(total)}\n"
    os.write(1, line.encode())
    dist.barrier()
