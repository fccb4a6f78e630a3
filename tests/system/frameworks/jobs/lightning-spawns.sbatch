#!/bin/bash
#SBATCH --nodes=1 --ntasks-per-node=1 --cpus-per-task=2
# This name turns its Slurm mode off.
#SBATCH --job-name=interactive
srun python lit.py 1 2
