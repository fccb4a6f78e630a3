"""Data-parallel training that goes on when ranks die or hosts lose their rails.

srun --coll-topo --kill-on-bad-exit=0 --nodes=4 python survive.py
coll-topo run -n 4 -- python survive.py
"""

import colltopo
import torch
import torch.distributed as dist
from colltopo import elastic
from torch import nn

STEPS = 31


def train(model: nn.Module, step: torch.Tensor) -> None:
    # Some survivors may have finished the step that failed for others, so all follow rank 0. A
    # broadcast that fails leaves its output undefined, hence the copies.
    for tensor in [step, *model.state_dict().values()]:
        dist.broadcast(copy := tensor.clone(), 0)
        tensor.copy_(copy)
    half = elastic.split(dist.get_rank() % 2)

    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    while step < STEPS:
        torch.manual_seed(int(step) * dist.get_world_size() + dist.get_rank())
        inputs = torch.randn(64, 16)
        loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad, dist.ReduceOp.AVG)
        dist.all_reduce(mean := loss.detach(), dist.ReduceOp.AVG, half)
        if step % 10 == 0 and dist.get_rank() == 0:
            print(f"step {step}: loss {mean:.4f} on {dist.get_world_size()} ranks", flush=True)
        optimizer.step()
        step += 1


def main() -> None:
    model = nn.Sequential(nn.Linear(16, 256), nn.ReLU(), nn.Linear(256, 1))
    step = torch.tensor(0)
    elastic.init_process_group()
    while True:
        try:
            train(model, step)
            break
        except colltopo.CollectiveError as error:
            print(error, flush=True)
            size = dist.get_world_size()
            elastic.shrink()
            if dist.get_world_size() == size:
                raise  # no rank was at fault, so it would happen again
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
