/* One collective while it is being put on a stream. */
#ifndef RUNTIME_COLL_CUDA_COLLECTIVES_JOB_H
#define RUNTIME_COLL_CUDA_COLLECTIVES_JOB_H

#include "runtime/coll/cuda/domain/domain.h"
#include "runtime/coll/cuda/proxy/bounce.h"
#include "runtime/coll/cuda/proxy/operations.h"

/* The four arrays of a call, and two more of its length to work in. */
#define JOB_ARRAYS 6

struct job {
    struct proxy *proxy;
    struct gpu *gpu;
    struct domain *domain; /* NULL in a group of one */
    struct bounce_buffer **bounces;
    struct call call;

    const struct grid *grid;
    bool direct;    /* the stages are on the GPU */
    bool in_switch; /* NVLS does the sums */
    int rank, size;
    CUdeviceptr input, output;
    size_t element;
    /* Inputs are multiplied by `factor` if the job `scales`, combined by `op`, and the result is
     * divided by `divisor` unless that is 0. */
    bool scales;
    double factor, divisor;
    ct_op op;

    size_t *arrays; /* copies of the call's arrays, which last until its end */
    struct bounce_buffer *bounce;
};

/* Queues job->call, with `request` to complete after it. The members up to `call` are the caller's
 * to fill in. A failure is the GPU's. */
void job_submit(struct job *job, ct_request **request);

/* ---- For the algorithms ---- */

/* Bytes `at` to `at + bytes` of the vector, or of every part. */
struct chunk {
    size_t at, bytes;
    CUdeviceptr stage;      /* with several domains */
    size_t internode_bytes; /* the bytes that it gave to internode_start() */
    uint32_t ticket;        /* of its latest operation */
};

/* With one domain `load` and `unload` follow each other. With several, `load` ends in an inter-node
 * phase, which goes on while the stream works on other chunks. */
struct phases {
    void (*load)(struct job *, struct chunk *);
    void (*unload)(struct job *, struct chunk *);
};

/* Cuts the call's count into chunks of at most `limit` bytes, and runs them. */
void job_run(struct job *job, const struct phases *phases, size_t limit);

/* Waits for the whole domain to come this far. All ranks of the group pass as many barriers. */
void job_barrier(struct job *job);

/* The slot of the round under way, in the window of `column`. */
CUdeviceptr job_slot(const struct job *job, int column);

/* Combines `bytes` at `offset` in all slots of this round. With one domain, that is the result. */
void job_reduce(struct job *job, CUdeviceptr to, size_t offset, size_t bytes);

struct moves job_moves(const struct job *job);
struct moves job_moves_in(const struct job *job);  /* of inputs, so scaled */
struct moves job_moves_out(const struct job *job); /* from a stage, so divided */

/* How much of `total` lies between `at` and `at + bytes`. */
static inline size_t clip(size_t total, size_t at, size_t bytes)
{
    return at >= total ? 0 : (total - at < bytes ? total - at : bytes);
}

static inline size_t whole_vectors(size_t bytes)
{
    return bytes / VECTOR_BYTES * VECTOR_BYTES;
}

void vector_queue(struct job *job);   /* allreduce, reduce, broadcast */
void parts_queue(struct job *job);    /* the rest, but for what exchange_queue() takes */
void exchange_queue(struct job *job); /* gather, scatter and all-to-all in one domain; alltoallv */

/* Does the call's collective among this rank's column, in place in the chunk's stage: on a vector
 * of `bytes`, or on parts of `bytes` that lie internode_stride() apart. */
void internode_start(struct job *job, struct chunk *chunk, size_t bytes);
void internode_continue(struct job *job, struct chunk *chunk);
/* Returns where the result is. */
CUdeviceptr internode_finish(struct job *job, struct chunk *chunk);
size_t internode_stride(const struct job *job, size_t bytes);

#endif
