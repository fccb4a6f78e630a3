#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/$/ slots=1/" >hostfile
[[ ! $SLURM_RANKS ]] || export MASTER_ADDR=$head MASTER_PORT=29500
deepspeed --hostfile hostfile --launcher slurm --no_ssh_check --master_addr "$head" speedy.py
