#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
# Two jobs of two nodes. In the second, a node that is not the plan's first is dialled.
# shellcheck disable=SC2016
srun bash -c 'torchrun --nnodes 2 --rdzv_id 1 --rdzv_backend c10d \
    --rdzv_endpoint "n$((2 - ${SLURMD_NODENAME#n} % 2)):29500" plain.py'
