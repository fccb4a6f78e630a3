/* One rank's part in a collective, as steps on blocks. A schedule knows no sizes and no transport.
 *
 * Segments. The executor cuts the data into segments and runs the whole schedule once for each,
 * each with scratch blocks of its own.
 *  - For a vector collective, a segment is a run of the vector, cut into `blocks` blocks of
 *    ceil(length / blocks) elements; the last ones may be short or empty. A broadcast has its one
 *    buffer as both INPUT and OUTPUT. A barrier is run as an allreduce of one byte.
 *  - Otherwise block r is the segment's piece of rank r's part. A buffer with one part has only
 *    block 0. In an all-to-all, scratch holds only parts from ranks of this host.
 *
 * Stages. A send and its receive carry the same stage number. Steps are listed by stage; within a
 * stage come sends, then receives, then local steps. The sends run in order, and beside them the
 * other steps run in order. A step waits for all earlier stages, and a local step also for its own
 * stage's sends, so a receive must not write what its stage sends. Between two ranks the blocks
 * form one ordered stream, and no schedule may count on that stream buffering anything. Empty
 * blocks are not sent.
 *
 * Node stages. Where all ranks of a host mark a stage, its steps between them may run as one
 * exchange through the host's board instead, in the place of the mark. That comes after the stage's
 * receives, and those from other hosts come first.
 *
 * Pipelining. Segment s runs stage k at tick s * stride + k, on every rank, and older segments go
 * first within a tick. So about (stages spanned / stride) segments are in flight.
 *
 * INPUT is never written, and unless `apart` may be the same memory as OUTPUT (see colltopo.h).
 * Reading INPUT yields this rank's contribution, scaled if the operation asks. OUTPUT of a reduce
 * or gather exists only on the root, and so does INPUT of a scatter. A reducer has neither. */
#ifndef RUNTIME_COLL_ALGORITHMS_SCHEDULE_H
#define RUNTIME_COLL_ALGORITHMS_SCHEDULE_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/collective.h"
#include "runtime/membership/hierarchy.h"
#include "topo/base/location.h"

/* What one rank's scratch may take: schedule_slots() x scratch_blocks x the bytes of a block. */
#define SCRATCH_LIMIT ((size_t)12 << 20)

enum step_kind {
    STEP_SEND,        /* from -> peer */
    STEP_RECV,        /* to = peer's */
    STEP_RECV_REDUCE, /* to = from (op) peer's */
    STEP_COPY,        /* to = from */
    STEP_NODE,        /* marks a node stage */
};

enum buffer {
    INPUT,
    OUTPUT,
    SCRATCH
};

struct place {
    enum buffer buffer;
    int block;
};

struct step {
    uint8_t kind;
    bool swapped;     /* STEP_RECV_REDUCE: to = peer's (op) from */
    bool same_to_all; /* STEP_NODE: each rank sends the same to all that it sends to */
    rail_mask rails;  /* STEP_SEND between hosts: spread the data evenly over these */
    int stage;
    int peer;
    /* The step moves `count` consecutive blocks of each place. They have the lengths of blocks
     * `block` onward of the vector, or of the parts of ranks `block` onward. */
    int block;
    int count;
    int addressee; /* of the parts that an all-to-all relays through scratch; `block` sent them */
    struct place to, from;
};

struct schedule {
    bool apart;         /* set before building: this rank's INPUT and OUTPUT share no memory */
    int blocks;         /* of a vector; the same on all ranks */
    int stride;         /* the same on all ranks */
    int scratch_blocks; /* per segment, on this rank */
    size_t step_count;
    size_t step_capacity;
    struct step *steps;
};

/* How many segments' scratch must exist at once, if there are that many segments. */
static inline int schedule_slots(const struct schedule *schedule)
{
    if (schedule->step_count == 0)
        return 1;
    return schedule->steps[schedule->step_count - 1].stage / schedule->stride -
           schedule->steps[0].stage / schedule->stride + 2;
}

struct algorithm;

/* Fills `schedule`, which is zeroed or holds an earlier schedule whose memory is reused. Returns 0,
 * or -1 without memory. */
int schedule_build(struct schedule *schedule, const struct algorithm *algorithm,
                   enum collective collective, const struct hierarchy *hierarchy, int rank,
                   int root);
void schedule_release(struct schedule *schedule);

const char *algorithm_name(const struct algorithm *algorithm);

#endif
