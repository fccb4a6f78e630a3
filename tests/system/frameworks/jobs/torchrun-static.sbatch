#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash -c "torchrun --nnodes=$SLURM_NNODES --nproc_per_node=1 --node_rank=\$SLURM_NODEID \
    --master_addr=$head --master_port=6000 plain.py"
