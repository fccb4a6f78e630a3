#!/bin/bash
#SBATCH --nodes=4 --ntasks-per-node=1
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun accelerate launch --multi_gpu --num_processes 4 --num_machines "$SLURM_NNODES" \
    --machine_rank 0 --rdzv_backend c10d --main_process_ip "$head" --main_process_port 29500 \
    accelerated.py
