/* What ranks tell each other before an uneven all-to-all that may be relayed: a rank that passes on
 * its neighbours' parts must know their lengths. */
#ifndef RUNTIME_COLL_COUNT_EXCHANGE_H
#define RUNTIME_COLL_COUNT_EXCHANGE_H

#include "runtime/call.h"
#include "runtime/membership/health.h"

/* Start from {0}. */
struct count_exchange {
    struct claim *claims; /* to each rank, then from each */
    size_t *tables;       /* of count_exchange_rows() */
    size_t *host_counts;  /* a row of input counts for each rank of this host */
};

/* Returns -1 without memory. */
int count_exchange_open(struct count_exchange *exchange, const struct members *members);
void count_exchange_release(struct count_exchange *exchange);

/* An even all-to-all that tells each rank what it will get. */
struct call count_exchange_parts(struct count_exchange *exchange, const struct members *members,
                                 const struct call *call);

/* After that has run, sets call->count to the longest part of any rank. Fails the team and returns
 * -1 if this rank expects other counts. */
int count_exchange_settle(const struct count_exchange *exchange, struct health *health,
                          const struct signature *signature, struct call *call);

/* An uneven all-to-all, with no data between hosts, that fills `host_counts`. */
struct call count_exchange_rows(const struct count_exchange *exchange,
                                const struct members *members, const struct call *call);

#endif
