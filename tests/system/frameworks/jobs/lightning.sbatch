#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
srun python lit.py 4 1
