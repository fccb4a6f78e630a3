"""ddp.py LATE-RANK: DDP with 4 MB of gradients. The late rank's loader is slower."""

import sys
import time

import colltopo  # noqa: F401 (registers the backend)
import torch
import torch.distributed as dist

torch.set_num_threads(1)
dist.init_process_group("colltopo")
layers = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=2)
for _ in range(12):
    time.sleep(0.13 if dist.get_rank() == int(sys.argv[1]) else 0.1)
    model.zero_grad()
    model(torch.randn(32, 512)).square().mean().backward()
dist.destroy_process_group()
