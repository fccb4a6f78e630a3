#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
#SBATCH --distribution=block:block
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
address=$(srun --nodes=1 --ntasks=1 -w "$head" hostname --ip-address)
srun torchrun --nnodes 4 --nproc_per_node 1 --rdzv_id "$RANDOM" --rdzv_backend c10d \
    --rdzv_endpoint "$address:29500" plain.py
