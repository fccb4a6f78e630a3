/* Which rank of the job a communicator belongs to. NCCL tells only the rank within it. */
#ifndef RUNTIME_ADAPTERS_NCCL_RANK_H
#define RUNTIME_ADAPTERS_NCCL_RANK_H

#include "runtime/telemetry/recording/statistics.h"
#include "topo/base/location.h"

/* A NIC's time, shared out among the steps that are on it. */
struct nic_clock {
    int steps;
    int64_t changed_at;
    double share; /* the seconds that one step would have had, had it always been there */
};

struct nccl_rank {
    struct statistics *statistics;
    struct kernel_clock *kernels;
    int device;
    int first_rail, rail_count; /* those that its channels take in turn */
    char nics[MAX_RAILS][RECORD_NAME_SIZE];
    struct nic_clock nic_clocks[MAX_RAILS];
};

struct communicator_facts {
    int hosts, size, index;
    bool is_untimed, uses_sockets;
    uint64_t taken; /* a bit for each slot whose rank is already in this communicator */
};

/* Sets `*slot`. NULL without memory. The caller locks, and is on the thread that NCCL gave it. */
struct nccl_rank *nccl_rank_find(const struct communicator_facts *facts, int *slot);

#endif
