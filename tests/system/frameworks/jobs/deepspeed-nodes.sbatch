#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/$/ slots=1/" >hostfile
srun bash -c "deepspeed --hostfile hostfile --no_ssh --node_rank=\$SLURM_NODEID \
    --master_addr $head --no_local_rank plain.py"
