"""Data-parallel training of a small model, on the CPU or on GPUs.

srun --coll-topo --nodes=2 --ntasks-per-node=2 python train.py
torchrun --standalone --nproc-per-node=2 train.py
"""

import os

import colltopo  # noqa: F401 (registers the backend)
import torch
import torch.distributed as dist
from torch import nn


def main() -> None:
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        dist.init_process_group("cpu:colltopo,cuda:nccl")  # needs PyTorch 2.14
    else:
        device = torch.device("cpu")
        dist.init_process_group("colltopo")

    layers = nn.Sequential(nn.Linear(16, 256), nn.ReLU(), nn.Linear(256, 1))
    model = nn.parallel.DistributedDataParallel(layers.to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    torch.manual_seed(dist.get_rank())
    for step in range(31):
        inputs = torch.randn(64, 16, device=device)
        loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        if step % 10 == 0:
            mean = loss.detach().cpu()
            dist.all_reduce(mean, dist.ReduceOp.AVG)
            if dist.get_rank() == 0:
                print(f"step {step}: loss {mean:.4f} on {dist.get_world_size()} ranks")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
