/* With reducers a call runs in pieces, so that the copy of an input that is overwritten stays
 * small. Each piece gets its own choice. */
#ifndef RUNTIME_COLL_SELECT_PIECES_H
#define RUNTIME_COLL_SELECT_PIECES_H

#include "topo/base/array.h"

#define PIECE_BYTES ((size_t)64 << 20)

static inline size_t piece_length(size_t count, size_t element)
{
    return howmany(count, howmany(count * element, PIECE_BYTES));
}

#endif
