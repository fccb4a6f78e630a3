#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
# One torchrun per node. It takes its node rank and the master's address from the plugin, so leave
# out --node-rank and --rdzv-backend: a dynamic rendezvous would number the nodes anew.
srun --coll-topo torchrun --nnodes="$SLURM_NNODES" --nproc-per-node=2 train.py
