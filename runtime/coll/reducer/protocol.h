/* What a job's ranks and its reducers say to each other.
 *
 * The first rank of a world calls each reducer with its secret, and relays the all-gather by which
 * ranks and reducers make a team of their own. Failures of that team never reach the job's.
 *
 * The first rank of any team that wants reducers sends them an attachment, and each answers with
 * one byte in the attachment's tag space. There, a request comes before the data of each allreduce.
 */
#ifndef RUNTIME_COLL_REDUCER_PROTOCOL_H
#define RUNTIME_COLL_REDUCER_PROTOCOL_H

#include "runtime/collective.h"
#include "runtime/membership/hierarchy.h"
#include "runtime/membership/rendezvous/protocol.h"
#include "runtime/transport/stream.h"
#include "topo/base/digest.h"

/* The step's number of hosts, and then "HOST SECRET ADDRESS:PORT,..." for each reducer, all parted
 * by semicolons. */
#define REDUCERS_VARIABLE "COLL_TOPO_REDUCERS"

/* The answer to the secret is one byte. An invitation follows, and then for each all-gather the
 * reducer's part one way and the whole the other. */
struct invitation {
    int32_t rank, size;
    int32_t first_reducer; /* they come after the job's ranks */
};

static inline uint64_t control_tag(uint64_t team)
{
    return digest_add(DIGEST_START, &team, sizeof team);
}

/* Its `size` ranks follow, and then its reducers. With no ranks, it ends the attachment. */
struct attachment {
    uint64_t tag;
    int32_t size, reducer_count;
};

struct participant {
    uint64_t process; /* 0 for a reducer that is gone */
    struct labels location;
};

struct reducer_request {
    struct signature signature;
    uint64_t count, segment;
    double oversubscription;
    uint32_t algorithm;          /* its index */
    float weights[MAX_REDUCERS]; /* only the attachment's are sent */
};

static inline size_t request_size(int reducer_count)
{
    return offsetof(struct reducer_request, weights) + reducer_count * sizeof(float);
}

static inline struct transfer control_transfer(void *data, size_t bytes)
{
    return (struct transfer){.signature = {.count = bytes, .collective = SEND_RECV},
                             .data = data,
                             .bytes = bytes,
                             .rails = ALL_RAILS};
}

#endif
