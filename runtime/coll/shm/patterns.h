/* Whole collectives of a team that is all on one host, straight through its board. There is no
 * schedule to interpret. */
#ifndef RUNTIME_COLL_SHM_PATTERNS_H
#define RUNTIME_COLL_SHM_PATTERNS_H

#include "runtime/coll/shm/board.h"
#include "runtime/reduce/reduce.h"

/* In step s a rank posts round s, and takes from round s - lag. */
struct board_job {
    struct board *board;
    const struct call *call;
    const struct signature *signature;
    uint64_t first; /* round */
    unsigned turned;
    size_t step;

    /* The rest is planned at the start. */
    void (*offer)(const struct board_job *job, size_t step);
    void (*take)(const struct board_job *job, size_t step);
    size_t chunks, rounds, lag;
    bool turns; /* whether its boxes change direction each time they are used */
    bool brief; /* its data goes with the flags */
    int size, me;
    size_t element;
    size_t bytes; /* of the vector, or of a part */
    size_t chunk; /* of those, per round */
    size_t share; /* of a slot, per rank; 0 if a rank offers the same to all */
    bool far;     /* the buffers do not fit in the cache */
    bool overwrites_input;
    reduce_fn reduce;
};

void board_job_start(struct board_job *job, struct board *board, const struct call *call,
                     const struct signature *signature);
enum advance board_job_advance(struct board_job *job);

#endif
