/* The peer table: processes that were introduced to each other at once, and how to reach each.
 * It is constant once made. A peer's number is its rank in the group that introduced them. */
#ifndef RUNTIME_MEMBERSHIP_PEERS_H
#define RUNTIME_MEMBERSHIP_PEERS_H

#include "runtime/membership/bootstrap.h"
#include "runtime/membership/hierarchy.h"
#include "topo/base/netif.h"

#define TOKEN_SIZE 16
#define HOST_NAME_SIZE 64
#define ROUTE_MANAGEMENT (-1) /* any other route is a rail */

#define JOB_RANK_OF_REDUCERS (-2)

struct peer_address {
    uint8_t token[TOKEN_SIZE]; /* a secret that callers must present */
    int32_t job_rank;          /* -1 where unknown */
    uint32_t port;
};

struct peer_host {
    char name[HOST_NAME_SIZE];
    int32_t block, pod, leaf, position;
    double oversubscription;
};

struct peers {
    int self, count;
    uint64_t *ids; /* random, and also the names of the peers' UNIX sockets */
    int *by_id;    /* the peers in the order of their ids */
    struct peer_address *addresses;

    int host_count;
    int *host_of; /* hosts are numbered by their lowest peers */
    struct peer_host *hosts;
    struct labels *locations; /* by host */

    /* IP rails: none on one host, or where the hosts share no network. */
    int rail_count;
    double rail_mbit;
    struct in6_addr *routes; /* by host, then by route; all zero where it has none */
    char interfaces[MAX_RAILS][IF_NAMESIZE]; /* this host's */
    struct location location;                /* likewise */
};

/* The steps of making it, in order. `peers` starts zeroed but for `location`, `self`, `count` and
 * `ids`, which it then owns. Release it in any case. */
int peers_find_hosts(struct peers *peers, struct bootstrap *bootstrap, const char *nic_filter);
int peers_exchange_addresses(struct peers *peers, struct bootstrap *bootstrap, int result,
                             const struct peer_address *own);
void peers_release(struct peers *peers);

/* The peer with this id, or -1. */
int peers_find(const struct peers *peers, uint64_t id);

static inline bool peers_is_local(const struct peers *peers, int peer)
{
    return peers->host_of[peer] == peers->host_of[peers->self];
}

static inline const char *peers_host_name(const struct peers *peers, int peer)
{
    return peers->hosts[peers->host_of[peer]].name;
}

/* The address of a peer's host on a route, or NULL. */
const struct in6_addr *peers_route(const struct peers *peers, int peer, int route);

struct rank_text {
    char text[128];
};

/* Such as "rank 5 (n3)" or, where `rank` is not its job-wide one, "rank 1 (n3, job rank 5)". */
struct rank_text peers_describe_as(const struct peers *peers, int peer, int rank);

static inline int peers_job_rank(const struct peers *peers, int peer)
{
    return peers->addresses[peer].job_rank == -1 ? peer : peers->addresses[peer].job_rank;
}

static inline struct rank_text peers_describe(const struct peers *peers, int peer)
{
    return peers_describe_as(peers, peer, peer);
}

#endif
