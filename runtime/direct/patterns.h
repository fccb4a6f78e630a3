/* What each collective puts on the boards, and takes from them, in each round. */
#ifndef RUNTIME_DIRECT_PATTERNS_H
#define RUNTIME_DIRECT_PATTERNS_H

#include "runtime/control/signature.h"
#include "runtime/engine/call.h"
#include "runtime/reduce/reduce.h"
#include "runtime/transport/shm/segment.h"

#define MAX_LAG ((BOARD_SLOTS - 2) / 2)

struct slot {
    _Atomic uint64_t round;
    struct signature signature;
    char brief[32]; /* so short a message comes with its flag */
    _Alignas(LINE_PAIR) char data[];
};

struct job {
    const struct segment *segment;
    const struct call *call;
    uint64_t first; /* round */
    unsigned turned;

    /* The rest is job_plan()'s. */
    void (*offer)(const struct job *job, size_t step);
    void (*take)(const struct job *job, size_t step);
    size_t chunks, rounds, lag;
    bool turns; /* whether its boxes change direction each time they are used */
    int size, me;
    size_t element;
    size_t bytes;   /* of the vector, or of a part */
    size_t chunk;   /* of those, per round */
    size_t share;   /* of a slot, per rank; 0 if a rank offers the same to all */
    size_t data_at; /* in a slot */
    bool far;       /* the buffers do not fit in the cache */
    bool overwrites_input;
    reduce_fn reduce;
};

void job_plan(struct job *job);

#endif
