#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
# One torchrun per node. It takes its node rank and the master's address from the plugin.
srun --coll-topo torchrun --nnodes="$SLURM_NNODES" --nproc-per-node=2 train.py
