/* Runs a node stage through the host's board. What one rank sends another is one run of bytes, and
 * each round moves a share of every such run. */
#ifndef RUNTIME_COLL_EXECUTOR_NODE_H
#define RUNTIME_COLL_EXECUTOR_NODE_H

#include "runtime/coll/executor/operands.h"
#include "runtime/coll/shm/board.h"

struct node_exchange {
    struct board *board;
    const struct layout *layout;
    const struct arithmetic *arithmetic;
    const struct signature *signature;
    size_t done; /* bytes of each run, in earlier rounds of this stage */
    bool posted;
};

/* `mark` is the stage's instruction. After DONE it is ready for another. */
enum advance node_exchange_advance(struct node_exchange *exchange, const struct program *program,
                                   const struct step *mark, int64_t segment);

#endif
