import os

from accelerate import Accelerator
from summing import sum_ranks

accelerator = Accelerator(cpu=True)
if accelerator.num_processes > 1:
    sum_ranks()
else:
    print(f"seed {os.environ['SLURM_PROCID']} runs alone")
accelerator.end_training()
