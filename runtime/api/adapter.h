/* What the MPI adapter gets beyond <colltopo.h>. The two are installed together, so none of it is a
 * public interface. */
#ifndef RUNTIME_API_ADAPTER_H
#define RUNTIME_API_ADAPTER_H

#include "runtime/call.h"
#include "runtime/transport/mpi/messaging.h"

/* In ct_group_config.flags: reserved[0] is a struct adapter_group. The two public flags hold, and
 * the group's waits keep calling `idle` rather than sleep. */
#define CT_GROUP_UNDER_MPI (1U << 31)

/* ct_group_create() takes the first, and fills in the rest, alike on all ranks. */
struct adapter_group {
    const struct messaging *messaging;

    int host_count, leaf_count;
    int most_ranks; /* on a host */
    bool over_mpi;  /* so nothing moves unless the program is in a call */
    bool has_board; /* meaningful on one host only */
    bool reproducible, has_reducers;
    int64_t serve_from[COLLECTIVE_COUNT]; /* bytes, from the tuning file; -1 where it is silent */

    ct_status (*submit)(ct_group *group, struct call *call, const ct_options *options);
    void (*advance)(const ct_request *request); /* does what can be done at once */
};

#endif
