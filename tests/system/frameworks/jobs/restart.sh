#!/bin/bash
# Every worker fails once, so the agents meet a second time.
if [[ $TORCHELASTIC_RUN_ID ]]; then
    [[ -e failed-$SLURMD_NODENAME ]] && echo "again $RANK $SLURMD_NODENAME $MASTER_ADDR" && exit
    touch "failed-$SLURMD_NODENAME"
    until [[ $(echo failed-* | wc -w) == 4 ]]; do sleep 0.1; done
    exit 1
fi
exec torchrun --nnodes 4 --max_restarts 3 --monitor_interval 1 --rdzv_id 1 --rdzv_backend c10d \
    --rdzv_endpoint "$1:29500" --no_python bash "$0"
