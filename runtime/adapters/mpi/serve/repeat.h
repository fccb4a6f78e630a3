/* Programs repeat their calls, and a library may need only 100 ns for one. So a call like the last
 * of its kind, which went to the library, follows it with no more than a comparison. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_REPEAT_H
#define RUNTIME_ADAPTERS_MPI_SERVE_REPEAT_H

#include "runtime/adapters/mpi/native/library.h"

/* All that decides a call's outline, where its types and operation are predefined. */
struct repeat_key {
    int64_t send_count, receive_count;
    mpi_handle send_type, receive_type, op;
    int root;
    bool in_place;
};

struct repeat {
    struct repeat_key key;
    uint64_t *calls; /* its bucket's count */
    uint64_t until;  /* that count at which steering must look again; 0 if there is no such call */
};

static inline __attribute__((always_inline)) struct repeat_key
repeat_key_of(const struct mpi_call *call, int size)
{
    mpi_handle mask = mpi.is.handle_mask;
    struct repeat_key key = {call->send.count,
                             call->receive.count,
                             call->send.type & mask,
                             call->receive.type & mask,
                             call->op & mask,
                             call->root,
                             call->send.buffer == mpi.is.in_place};
    /* Roots take turns in many programs. With both sides alike, that changes no outline. */
    if (key.send_count == key.receive_count && key.send_type == key.receive_type && key.root > 0 &&
        key.root < size)
        key.root = 0;
    if (call->kind == MPI_CALL_ALLGATHERV || call->kind == MPI_CALL_REDUCE_SCATTER)
        for (int rank = 0; call->receive.counts && rank < size; rank++)
            key.receive_count += array_item(call->receive.counts, call->wide, rank);
    return key;
}

/* Counts the call if it is one. */
static inline __attribute__((always_inline)) bool
repeat_passes(const struct repeat *last, const struct mpi_call *call, int size)
{
    if (!last->until || *last->calls >= last->until)
        return false;
    struct repeat_key key = repeat_key_of(call, size);
    bool same =
        key.send_count == last->key.send_count && key.receive_count == last->key.receive_count &&
        key.send_type == last->key.send_type && key.receive_type == last->key.receive_type &&
        key.op == last->key.op && key.root == last->key.root && key.in_place == last->key.in_place;
    *last->calls += same;
    return same;
}

#endif
