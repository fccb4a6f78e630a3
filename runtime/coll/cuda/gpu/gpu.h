/* A group's hold on its GPU, and the work that it can put on a stream.
 *
 * Only the caller's thread gives the GPU work, and only on the caller's stream. CUDA may run a
 * process's streams through one hardware queue, so work added later, or from a thread of ours,
 * could end up behind the very wait that it is meant to end. */
#ifndef RUNTIME_COLL_CUDA_GPU_GPU_H
#define RUNTIME_COLL_CUDA_GPU_GPU_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/coll/cuda/gpu/driver.h"
#include "runtime/coll/cuda/kernels/arguments.h"

/* Counters in pinned memory, by which a stream and a host thread wait for each other. */
struct handshake {
    alignas(128) _Atomic uint32_t posted;   /* by the stream */
    alignas(128) _Atomic uint32_t released; /* by the host */
};

struct gpu_flags {
    struct handshake proxy;
    alignas(128) _Atomic uint32_t aborted;
};

enum kernel {
    KERNEL_MOVE,
    KERNEL_REDUCE,
    KERNEL_SWITCH,
    KERNEL_BARRIER,
    KERNEL_LATCH,
    KERNEL_COUNT,
};

struct gpu {
    CUcontext context;
    CUdevice ordinal;
    int multiprocessors;
    CUmodule module;
    CUfunction kernels[KERNEL_COUNT];
    CUdeviceptr stopped;
    struct gpu_flags *flags;
    CUstream own_stream;     /* for set-up and shutdown */
    CUevent last_collective; /* each recorded after the latest operation of its kind */
    CUevent last_message;

    CUstream stream; /* where work goes now */
    bool failed;     /* once a call has failed, nothing more is queued */
    struct error error;
};

/* Queues work unless an earlier call has failed. */
#define GPU_QUEUE(gpu, name, ...)                                                                  \
    ((gpu)->failed = (gpu)->failed || DRIVER_CALL(&(gpu)->error, name, __VA_ARGS__))

/* All of these need `context` to be current. gpu_close() also follows a failed gpu_open(). */
int gpu_open(struct gpu *gpu, CUcontext context, struct error *error);
void gpu_close(struct gpu *gpu);

/* 0 if the driver does not know it. */
int gpu_attribute(const struct gpu *gpu, CUdevice_attribute attribute);

/* Zeroes whole words, and waits until that is done. */
int gpu_clear(struct gpu *gpu, CUdeviceptr address, size_t bytes, struct error *error);

/* Pinned memory has the same address on the GPU. NULL on failure. */
void *gpu_pin(size_t bytes, struct error *error);

void gpu_post(struct gpu *gpu, struct handshake *handshake, uint32_t ticket);

/* Holds the stream, but no multiprocessor, until the host releases `ticket`. */
void gpu_await(struct gpu *gpu, struct handshake *handshake, uint32_t ticket, unsigned flags);

/* A kernel that waits on PCIe is kept small, to leave the GPU to the program. */
enum reach {
    REACH_GPUS,
    REACH_HOST,
};

/* Copies that share one launch, as far as they fit. */
struct moves {
    struct gpu *gpu;
    enum reach reach;
    bool may_use_engine; /* no peer reads the result, so the copy need not heed `stopped` */
    int count;
    struct move_arguments arguments;
};

void moves_add(struct moves *moves, CUdeviceptr to, CUdeviceptr from, size_t bytes);
void moves_flush(struct moves *moves);

/* These fill in `stopped` and `aborted`. */
void gpu_reduce(struct gpu *gpu, struct reduce_arguments *arguments, enum reach reach);
void gpu_reduce_in_switch(struct gpu *gpu, struct switch_arguments *arguments);
void gpu_barrier(struct gpu *gpu, struct barrier_arguments *arguments);
void gpu_latch(struct gpu *gpu);

#endif
