/* What this NCCL, in this process, can safely and truly tell us. */
#ifndef RUNTIME_ADAPTERS_NCCL_ENVIRONMENT_H
#define RUNTIME_ADAPTERS_NCCL_ENVIRONMENT_H

#include <stdbool.h>

struct nccl_environment {
    int steady_mask; /* the events to ask for at every call */
    /* A send to a socket ends once it is copied to the kernel, so its time says nothing of the
     * link. */
    bool uses_sockets;
};

/* `log` is NCCL's logger, and `hosts` the communicator's. NCCL has opened its network by the time
 * that it calls the profiler. */
struct nccl_environment nccl_environment_find(void (*log)(void), int hosts);

#endif
