/* The alpha-beta model: how to cut a call into segments, and how long it then takes. */
#ifndef RUNTIME_COLL_SELECT_COST_H
#define RUNTIME_COLL_SELECT_COST_H

#include "runtime/coll/select/selection.h"

/* The share of a message's latency during which its sender can start no other, in shared memory and
 * over RDMA. */
#define COST_GAP_SHARE 0.25

/* `algorithm` serves `collective`. The other arguments are those of selection_choose(). */
struct choice cost_evaluate(const struct selection *selection, const struct algorithm *algorithm,
                            const struct hierarchy *hierarchy, enum collective collective,
                            size_t count, size_t element_size);

#endif
