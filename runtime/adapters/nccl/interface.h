/* Version 4 of NCCL's profiler interface, as far as we use it. No package ships its header. */
#ifndef RUNTIME_ADAPTERS_NCCL_INTERFACE_H
#define RUNTIME_ADAPTERS_NCCL_INTERFACE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NCCL_PROFILER_SYMBOL "ncclProfiler_v4"
#define NCCL_SUCCESS 0

/* Each is also a bit of the mask. */
enum nccl_event_type {
    NCCL_GROUP = 1 << 0,
    NCCL_COLLECTIVE = 1 << 1, /* it stops when it is enqueued, and its children come after that */
    NCCL_P2P = 1 << 2,
    NCCL_PROXY_OP = 1 << 3,
    NCCL_PROXY_STEP = 1 << 4,
    NCCL_KERNEL_CHANNEL = 1 << 6,
};

/* A step enters the state. */
enum nccl_event_state {
    NCCL_SEND_AWAITS_GPU = 8,
    NCCL_SEND_AWAITS_PEER = 20, /* it is repeated until the peer has room */
    NCCL_SEND_AWAITS_NETWORK = 9,
    NCCL_RECEIVE_AWAITS_NETWORK = 10,
    NCCL_RECEIVE_AWAITS_FLUSH = 11,
    NCCL_RECEIVE_AWAITS_GPU = 12,
    NCCL_PROXY_OP_RUNS = 19,
    NCCL_KERNEL_CHANNEL_ENDS = 22,
};

struct nccl_event {
    uint8_t type;
    void *parent;
    int rank;
    union {
        struct {
            uint64_t sequence;
            const char *function;
            const void *input;
            void *output;
            size_t count;
            int root;
            const char *type;
            uint8_t channels, warps;
            const char *algorithm, *protocol;
        } collective;
        struct {
            const char *function;
            void *buffer;
            const char *type;
            size_t count;
            int peer;
            uint8_t channels; /* later releases leave it unset */
        } p2p;
        struct {
            pid_t pid; /* if it is another's, so are the context and the parent */
            uint8_t channel;
            int peer, steps, chunk_bytes, is_send;
        } proxy_op;
        struct {
            int number;
        } proxy_step;
        struct {
            uint8_t channel;
            uint64_t gpu_time;
        } kernel;
    };
};

union nccl_state_arguments {
    size_t step_bytes;
    uint64_t gpu_time;
};

struct nccl_profiler {
    const char *name;
    int (*init)(void **context, int *mask, const char *name, uint64_t hash, int hosts, int size,
                int rank, void (*log)(void));
    int (*start_event)(void *context, void **handle, struct nccl_event *event);
    int (*stop_event)(void *handle);
    int (*record_state)(void *handle, int state, union nccl_state_arguments *arguments);
    int (*finalize)(void *context);
};

#endif
