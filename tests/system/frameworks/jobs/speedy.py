import os

import deepspeed
from summing import sum_ranks

# Its Slurm launcher sets no rank, and leaves that to mpi4py or to the script.
if os.environ.get("SLURM_RANKS"):
    os.environ["RANK"] = os.environ["SLURM_PROCID"]
    os.environ["LOCAL_RANK"] = os.environ["SLURM_LOCALID"]
    os.environ["WORLD_SIZE"] = os.environ["SLURM_NTASKS"]
# On CPUs it would first compile this, for a minute.
deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
deepspeed.init_distributed("gloo")
sum_ranks()
