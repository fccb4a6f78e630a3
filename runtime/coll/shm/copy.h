/* Copies and reductions between a rank's buffers and the boards, which ask for the right cache
 * lines ahead of time. */
#ifndef RUNTIME_COLL_SHM_COPY_H
#define RUNTIME_COLL_SHM_COPY_H

#include "runtime/reduce/reduce.h"

/* Where an operand's lines are expected to be. */
enum cache_state {
    NEAR,        /* in this core's cache */
    FAR,         /* in memory, and so is what follows */
    UNTOUCHED,   /* the same, and this call only writes it */
    WITH_PEER,   /* in another core's cache */
    FOR_KEEPING, /* the same, and this core will be the next to write them */
};

struct span {
    char *at;
    enum cache_state state;
};

struct copy {
    struct span to, from;
    struct span with; /* to = from (op) with, if `reduce` is set */
    reduce_fn reduce;
    size_t element;
};

void copy_run(const struct copy *copy, size_t bytes);
void copy_span(struct span to, struct span from, size_t bytes);
/* The same for an output that is FAR or UNTOUCHED. Memory would be idle meanwhile, so it also
 * fetches as many bytes at `next`. */
void copy_fetching(struct span to, struct span from, size_t bytes, const char *next);

/* Buffers of more than this, in all, are FAR. */
size_t copy_cache_budget(void);

#endif
