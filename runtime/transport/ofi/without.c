/* Stands for the transport in a build without libfabric's headers. */
#include "runtime/transport/fabric.h"
#include "runtime/transport/vote.h"

static enum transport_outcome vote_against(struct worker *worker, struct bootstrap *bootstrap,
                                           struct transport **made)
{
    (void)made;
    error_format(bootstrap->error, "this build of coll-topo has no libfabric transport");
    return vote(worker->peers, bootstrap,
                (struct ballot){.outcome = fabric_needs_libfabric() ? TRANSPORT_UNUSABLE
                                                                    : TRANSPORT_ABSENT});
}

const struct transport_ops ofi_transport = {.name = "ofi", .open = vote_against};
