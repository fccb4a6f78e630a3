#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun bash restart.sh "$head"
