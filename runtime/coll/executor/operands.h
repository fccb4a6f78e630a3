/* Copies and reductions whose inputs may have to be scaled first. */
#ifndef RUNTIME_COLL_EXECUTOR_OPERANDS_H
#define RUNTIME_COLL_EXECUTOR_OPERANDS_H

#include "runtime/coll/executor/layout.h"
#include "runtime/coll/shm/copy.h"

struct operand {
    const char *data;
    bool scaled;
};

struct arithmetic {
    ct_type type;
    size_t element;
    reduce_fn reduce;
    double scale; /* of whatever is read from the input */
};

static inline struct operand operand_of(const struct arithmetic *arithmetic, struct place place,
                                        const char *data)
{
    return (struct operand){data, place.buffer == INPUT && arithmetic->scale != 1};
}

static inline struct operand operand_past(struct operand operand, size_t bytes)
{
    return (struct operand){operand.data + bytes, operand.scaled};
}

static inline void operand_copy(const struct arithmetic *arithmetic, char *to, struct operand from,
                                size_t bytes)
{
    if (from.scaled)
        reduce_scale(to, from.data, bytes / arithmetic->element, arithmetic->type,
                     arithmetic->scale);
    else if (to != from.data && 2 * bytes > copy_cache_budget())
        copy_span((struct span){to, UNTOUCHED}, (struct span){(char *)from.data, FAR}, bytes);
    else if (to != from.data)
        memcpy(to, from.data, bytes);
}

/* The kernels commute bit for bit, so the order of the two does not matter. */
static inline void operands_combine(const struct arithmetic *arithmetic, char *to,
                                    struct operand left, struct operand right, size_t bytes)
{
    enum {
        TILE = 4096
    };
    size_t tile = left.scaled || right.scaled ? TILE : bytes;
    for (size_t at = 0; at < bytes; at += tile) {
        _Alignas(CACHE_LINE) char scaled[2][TILE];
        struct operand sides[] = {operand_past(left, at), operand_past(right, at)};
        size_t length = MIN(tile, bytes - at);
        for (int side = 0; side < 2; side++) {
            if (!sides[side].scaled)
                continue;
            operand_copy(arithmetic, scaled[side], sides[side], length);
            sides[side].data = scaled[side];
        }
        arithmetic->reduce(to + at, sides[0].data, sides[1].data, length / arithmetic->element,
                           NULL);
    }
}

#endif
