#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
# One task per rank. The plugin sets RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.
# With GPUs, add --gpus-per-node and as many tasks per node.
srun --coll-topo python train.py
