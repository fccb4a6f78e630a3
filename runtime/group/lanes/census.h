/* What ranks tell each other before an uneven all-to-all. No signature can cover counts that differ
 * from pair to pair, and a rank that relays its neighbours' parts must know their lengths. */
#ifndef RUNTIME_GROUP_LANES_CENSUS_H
#define RUNTIME_GROUP_LANES_CENSUS_H

#include "runtime/control/health.h"
#include "runtime/engine/call.h"

/* Start from {0}. */
struct census {
    struct claim *claims; /* to each rank, then from each */
    size_t *tables;       /* of census_of_host() */
    size_t *host_counts;  /* a row of input counts for each rank of this host */
};

/* Returns -1 without memory. */
int census_open(struct census *census, const struct roster *roster);
void census_release(struct census *census);

/* An even all-to-all that tells each rank what it will get. */
struct call census_of_parts(struct census *census, const struct roster *roster,
                            const struct call *call);

/* After that has run, sets call->count to the longest part of any rank. Fails the group and returns
 * -1 if this rank expects other counts. */
int census_settle(const struct census *census, struct health *health, struct call *call);

/* An uneven all-to-all, with no data between hosts, that fills `host_counts`. */
struct call census_of_host(const struct census *census, const struct roster *roster,
                           const struct call *call);

#endif
