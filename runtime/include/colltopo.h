/* libcolltopo: collective communication shaped by where the ranks sit.
 *
 * All ranks of a group make the same collective calls in the same order. A function that returns
 * ct_status explains a failure through ct_last_error(). CT_ERROR_ARGUMENT leaves the group usable;
 * after any other error it can only be shrunk or destroyed.
 *
 * Threads: different groups are independent. One group may be called from several threads, but the
 * program must give its collectives one order. ct_group_abort() may be called at any time.
 *
 * SPDX-License-Identifier: MIT */
#ifndef COLLTOPO_H
#define COLLTOPO_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct ct_group ct_group;
typedef struct ct_request ct_request;

typedef enum {
    CT_OK = 0,
    CT_ERROR_ARGUMENT = 1,
    CT_ERROR_SYSTEM = 2,      /* out of memory or descriptors, or a device failed */
    CT_ERROR_PEER = 3,        /* a rank died, left, stopped or is cut off */
    CT_ERROR_MISMATCH = 4,    /* ranks made different calls */
    CT_ERROR_DEADLINE = 5,    /* a rank was later than the deadline */
    CT_ERROR_ABORTED = 6,     /* a rank called ct_group_abort() */
    CT_ERROR_UNSUPPORTED = 7, /* this build or machine cannot do it */
} ct_status;

typedef enum {
    CT_INT8 = 0,
    CT_UINT8 = 1,
    CT_INT16 = 2,
    CT_UINT16 = 3,
    CT_INT32 = 4,
    CT_UINT32 = 5,
    CT_INT64 = 6,
    CT_UINT64 = 7,
    CT_FLOAT16 = 8,
    CT_BFLOAT16 = 9,
    CT_FLOAT32 = 10,
    CT_FLOAT64 = 11,
} ct_type;

typedef enum {
    CT_SUM = 0,
    CT_SCALED_SUM = 1, /* each input times its rank's ct_options.scale; floating types */
    CT_PRODUCT = 2,
    CT_MIN = 3, /* a NaN wins, here and in CT_MAX */
    CT_MAX = 4,
    CT_AVERAGE = 5, /* integers round toward zero */
    CT_AND = 6,     /* the bitwise operations take integer types */
    CT_OR = 7,
    CT_XOR = 8,
} ct_op;

typedef enum {
    CT_HOST_MEMORY = 0,
    CT_CUDA_MEMORY = 1,
} ct_memory;

/* The last argument of every operation. NULL, or all zero, is a blocking call on host memory. */
typedef struct {
    /* If set, the call returns at once and stores a request here. The operation goes on in the
     * background, and owns its buffers until the request is complete. Count arrays are copied. */
    ct_request **request;
    double scale; /* for CT_SCALED_SUM */
    ct_memory memory;
    /* With CT_CUDA_MEMORY a call returns once it is queued on this cudaStream_t, and a request is
     * complete when the GPU has finished. */
    void *stream;
    void *reserved[4]; /* leave zero */
} ct_options;

/* ---- Groups ---- */

/* Gathers `bytes` from every rank into `all`, in rank order. Returns 0 on success. */
typedef int (*ct_allgather_fn)(void *context, const void *mine, void *all, size_t bytes);

enum {
    /* Fail with CT_ERROR_UNSUPPORTED, on all ranks, rather than use TCP beside an RDMA fabric. */
    CT_GROUP_NO_SLOWER_FABRIC = 1,
    /* A silent rank, such as one under a debugger, only earns a warning, unless COLL_TOPO_TIMEOUT
     * is set. */
    CT_GROUP_PATIENT = 2,
};

typedef struct {
    int rank;
    int size;
    ct_allgather_fn allgather; /* used only during ct_group_create() */
    /* Optional. Called over and over, on the caller's thread, while a blocking call waits. */
    void (*idle)(void *context);
    void *context;
    unsigned flags;
    /* Seconds that a rank may be late, or 0 for ever. COLL_TOPO_DEADLINE overrides it. */
    double deadline;
    void *reserved[3]; /* leave zero */
} ct_group_config;

/* The group of all ranks that `srun --coll-topo` or `coll-topo run` started. A program started in
 * any other way is a group of one. */
ct_status ct_group_join(ct_group **group);

/* A group of the caller's making. Set-up succeeds or fails on all ranks alike. */
ct_status ct_group_create(const ct_group_config *config, ct_group **group);

/* Collective. Ranks of one `color` form a group, ordered by `key` and then by rank. A negative
 * color gives NULL. The new group may outlive its parent. It succeeds on all survivors or on none.
 */
ct_status ct_group_split(ct_group *parent, int color, int key, ct_group **group);

/* After a failure, called by all survivors: makes a group of them, in their old order, however many
 * more fail meanwhile. The broken group must still be destroyed. It is NULL after a ct_group_join()
 * that gave CT_ERROR_PEER. */
ct_status ct_group_shrink(ct_group *broken, ct_group **group);

/* Fails the pending and later operations of all ranks with CT_ERROR_ABORTED and this reason. */
void ct_group_abort(ct_group *group, const char *reason);

/* Replaces ct_group_config.deadline, unless COLL_TOPO_DEADLINE is set. Rank 0's value holds. */
ct_status ct_group_set_deadline(ct_group *group, double seconds);

/* Waits for this rank's pending operations, then frees the group. Accepts NULL. */
void ct_group_destroy(ct_group *group);

int ct_group_rank(const ct_group *group);
int ct_group_size(const ct_group *group);

/* The rank that broke the group, or -1. */
int ct_group_failed_rank(const ct_group *group);

/* ---- Collectives ----
 *
 * Counts are in elements. A call is in place when its smaller buffer is this rank's own part of the
 * larger one, or both are the same. Buffers may not overlap in any other way. A buffer that only
 * the root uses may be NULL elsewhere. */

ct_status ct_allreduce(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                       ct_op op, const ct_options *options);
ct_status ct_reduce(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                    ct_op op, int root, const ct_options *options);
ct_status ct_broadcast(ct_group *group, void *buffer, size_t count, ct_type type, int root,
                       const ct_options *options);
ct_status ct_barrier(ct_group *group, const ct_options *options);

/* In these, `count` is one rank's part, and the larger buffer holds all parts in rank order. */
ct_status ct_reduce_scatter(ct_group *group, const void *input, void *output, size_t count,
                            ct_type type, ct_op op, const ct_options *options);
ct_status ct_allgather(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                       const ct_options *options);
ct_status ct_gather(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                    int root, const ct_options *options);
ct_status ct_scatter(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                     int root, const ct_options *options);
/* Not in place. */
ct_status ct_alltoall(ct_group *group, const void *input, void *output, size_t count, ct_type type,
                      const ct_options *options);

/* Rank r receives counts[r] elements. All ranks pass the same counts. */
ct_status ct_reduce_scatterv(ct_group *group, const void *input, void *output, const size_t *counts,
                             ct_type type, ct_op op, const ct_options *options);
/* Offsets are in elements; NULL means that the parts follow each other. Not in place. */
ct_status ct_alltoallv(ct_group *group, const void *input, const size_t *input_counts,
                       const size_t *input_offsets, void *output, const size_t *output_counts,
                       const size_t *output_offsets, ct_type type, const ct_options *options);

/* ---- Point to point ----
 *
 * Messages between two ranks match in order, and must agree in count and type. They are independent
 * of the collectives. A send may wait for its receive. */

ct_status ct_send(ct_group *group, const void *buffer, size_t count, ct_type type, int peer,
                  const ct_options *options);
ct_status ct_recv(ct_group *group, void *buffer, size_t count, ct_type type, int peer,
                  const ct_options *options);

typedef struct {
    void *buffer;
    size_t count;
    ct_type type;
    int peer;
    int sending; /* or else receiving */
} ct_message;

/* For CUDA memory: passes the messages together, so that their order cannot deadlock. */
ct_status ct_batch(ct_group *group, const ct_message *messages, size_t count,
                   const ct_options *options);

/* ---- Requests ---- */

/* Whether the operation is complete, so that ct_wait() would return at once. */
int ct_test(const ct_request *request);

/* Waits for the operation, frees the request, and returns the operation's status. Call it once for
 * each request, before its group is destroyed. */
ct_status ct_wait(ct_request *request);

/* ---- Memory ---- */

/* Spares RDMA transfers the pinning of this host buffer, until it is deregistered. Do that before
 * freeing it. Local, optional, and harmless on other transports. */
ct_status ct_register(ct_group *group, void *buffer, size_t bytes);
ct_status ct_deregister(ct_group *group, void *buffer);

/* ---- Reports ----
 *
 * For communication that this library does not run, so that a job's report can account for it. */

/* Returns whether the job is being recorded. Call it first, with this process's job-wide rank. */
int ct_record_start(int rank);

/* Brackets a wait for other ranks, which would otherwise count as computation. A poll that found
 * nothing is not done. One thread makes both calls. */
void ct_record_wait_begin(void);
void ct_record_wait_end(int is_done);

/* Notes a message to a job-wide rank. */
void ct_record_send(int peer, size_t bytes);

/* What libnccl-profiler-colltopo.so exports as ncclProfiler_v4. */
const void *ct_nccl_profiler(void);

/* ---- Text ---- */

/* Why this thread's last failed call failed. Valid until its next one. */
const char *ct_last_error(void);
const char *ct_version(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
