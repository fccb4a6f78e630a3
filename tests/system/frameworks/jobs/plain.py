import torch.distributed as dist
from summing import sum_ranks

dist.init_process_group("gloo")
sum_ranks()
dist.destroy_process_group()
