import os

import torch
import torch.distributed as dist

# It outlives the group: a Gloo thread that frees a tensor can deadlock with the group's end.
total = torch.zeros(1, dtype=torch.int64)


def sum_ranks() -> None:
    """Prints the line that the tests look for."""
    dist.all_reduce(total.fill_(dist.get_rank()))
    host = os.environ["SLURMD_NODENAME"]
    line = f"rank {dist.get_rank()} of {dist.get_world_size()} on {host} has {int(total)}\n"
    os.write(1, line.encode())
    dist.barrier()
