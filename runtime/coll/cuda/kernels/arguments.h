/* What the kernels take. Addresses are the GPU's. */
#ifndef RUNTIME_COLL_CUDA_KERNELS_ARGUMENTS_H
#define RUNTIME_COLL_CUDA_KERNELS_ARGUMENTS_H

#include <stdint.h>

#include "colltopo.h"

#define MAX_DOMAIN 72 /* an NVL72 rack */
#define VECTOR_BYTES 16
#define BLOCK_THREADS 256
#define RESIDENT_BLOCKS 3 /* per multiprocessor: with more, the reduction spills registers */
#define COPY_UNROLL 4

/* Every kernel does nothing once the word at `stopped` is set. A rank that gave up a wait thus
 * neither feeds its peers wrong data nor reads the memory of one that is gone. */

struct piece {
    uint64_t to, from, bytes;
};

/* Row y of the grid copies pieces[y], times `factor` if it `scales`, or else over `divisor`. */
struct move_arguments {
    uint64_t stopped;
    double factor;
    double divisor; /* or 0 */
    int32_t scales;
    ct_type type;
    struct piece pieces[MAX_DOMAIN];
};

/* Combines the sources pairwise, in the host's fixed tree. They are aligned to a vector, and may be
 * read up to the end of their last one. */
struct reduce_arguments {
    uint64_t stopped;
    uint64_t to, bytes;
    double divisor; /* or 0 */
    ct_type type;
    ct_op op;
    int32_t count;
    uint64_t from[MAX_DOMAIN];
};

/* A sum made by the NVLink switch. `from` is a multicast address, and so is `to` if `spreads`. */
struct switch_arguments {
    uint64_t stopped;
    uint64_t to, from, bytes;
    double divisor; /* or 0 */
    ct_type type;
    int32_t spreads;
};

struct barrier_peer {
    uint64_t signal; /* this rank's word in the peer's inbox */
    uint32_t word;   /* the peer's word in this rank's inbox, in bytes from its start */
    uint32_t epoch;
};

/* Thread i tells peer i that the stream has come this far, and waits to hear the same. It gives up,
 * and sets `stopped`, once the host sets the word at `aborted`. */
struct barrier_arguments {
    uint64_t stopped, aborted;
    uint64_t inbox;
    int32_t count;
    struct barrier_peer peers[MAX_DOMAIN];
};

/* Copies `aborted` to `stopped`, after a wait that the host may have ended by aborting. */
struct latch_arguments {
    uint64_t stopped, aborted;
};

#endif
