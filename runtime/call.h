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
    bool opaque;  /* the buffers are registered device memory, which only a NIC may touch */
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

/* A float16 sum soon overflows, so an average shrinks its inputs first, by an exact factor. */
static inline bool call_scales_input(const struct call *call)
{
    return call->op == CT_SCALED_SUM || (call->op == CT_AVERAGE && call->type == CT_FLOAT16);
}

static inline double call_input_scale(const struct call *call, int size)
{
    if (!call_scales_input(call))
        return 1;
    if (call->op == CT_SCALED_SUM)
        return call->scale;
    double scale = 1;
    while (scale * size > 1)
        scale /= 2;
    return scale;
}

#endif
