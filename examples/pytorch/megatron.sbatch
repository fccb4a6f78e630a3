#!/bin/bash
#SBATCH --nodes=8
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
# A stock NCCL job, without the colltopo package: it gains from placement alone. The shape lists the
# fastest axis first, as Megatron does. Submit from a Megatron-LM checkout, with the model's options:
#   sbatch megatron.sbatch --num-layers 32 --hidden-size 4096 ...
tp=8 pp=2
dp=$((SLURM_NTASKS / (tp * pp)))
srun --coll-topo="tp=$tp,dp=$dp,pp=$pp" python pretrain_gpt.py \
    --tensor-model-parallel-size "$tp" --pipeline-model-parallel-size "$pp" "$@"
