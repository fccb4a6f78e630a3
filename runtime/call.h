/* One operation as the user asked for it, with its arguments already checked. */
#ifndef RUNTIME_CALL_H
#define RUNTIME_CALL_H

#include <stdint.h>

#include "colltopo.h"
#include "runtime/collective.h"

struct call {
    enum collective collective;
    ct_type type;
    ct_op op;
    int root;     /* 0 if there is none; the peer for SEND_RECV */
    bool sending; /* SEND_RECV: `input` goes out, rather than `output` coming in */
    bool opaque; /* the buffers are registered device memory, which only a NIC may touch */
    size_t count; /* of the vector, or of one part (the longest, if they differ) */
    double scale;
    const void *input;
    void *output;
    /* One entry per rank, in elements. REDUCE_SCATTERV has the first two, ALLTOALLV all four. */
    const size_t *input_counts, *input_offsets, *output_counts, *output_offsets;
    const size_t *host_counts; /* ALLTOALLV: the input_counts of this host's ranks, row by row */
};

/* What an attempt to advance an operation came to. */
enum headway {
    STUCK,
    MOVED,
    DONE
};

#endif
