/* Stands for the transport in a build without the verbs header. */
#include "runtime/transport/fabric.h"
#include "runtime/transport/vote.h"

static enum transport_outcome vote_against(struct worker *worker, struct bootstrap *bootstrap,
                                           struct transport **made)
{
    (void)made;
    error_format(bootstrap->error, "this build of coll-topo has no RDMA transport");
    return vote(
        worker->peers, bootstrap,
        (struct ballot){.outcome = fabric_is_present() ? TRANSPORT_UNUSABLE : TRANSPORT_ABSENT});
}

const struct transport_ops verbs_transport = {.name = "verbs", .open = vote_against};
