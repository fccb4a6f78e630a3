/* Who is in a group, and how to reach each of them. Constant once the group exists. */
#ifndef RUNTIME_CONTROL_ROSTER_H
#define RUNTIME_CONTROL_ROSTER_H

#include "runtime/schedule/hierarchy.h"
#include "topo/base/netif.h"

#define TOKEN_SIZE 16
#define CARD_NAME_SIZE 64

/* How to reach one rank's switchboard. */
struct contact {
    uint8_t token[TOKEN_SIZE]; /* a secret that callers must present */
    uint64_t socket_name;      /* of its abstract UNIX sockets */
    uint16_t port;
};

/* What each rank tells all others when a group starts. */
struct card {
    uint32_t protocol;
    int32_t job_rank; /* its rank in the whole job, or -1 */
    int32_t pid;
    int32_t block, pod, leaf;
    float oversubscription;
    uint64_t machine; /* equal for ranks that can share memory */
    struct contact contact;
    char host[CARD_NAME_SIZE];
    int8_t planned_rails[MAX_RAILS]; /* indexes in `netifs`, or -1 */
    struct netif_list netifs;
};

struct member {
    struct contact contact;
    int job_rank;
    int pid;
};

struct roster_host {
    char name[CARD_NAME_SIZE];
    struct netif_list netifs;
    int8_t rails[MAX_RAILS]; /* indexes in `netifs`; -1 where the host lacks the rail */
};

struct roster {
    int rank;
    int size;
    int rail_count; /* of IP rails; 0 on one host, or where the hosts share no IP network */
    struct seat seat;
    struct member *members;
    struct roster_host *hosts; /* in the hierarchy's order */
    struct hierarchy *hierarchy;
};

/* Fills in all of `card` but its contact and job rank. */
void card_init(struct card *card, const struct seat *seat, const char *nic_filter);

struct roster *roster_create(const struct card *cards, int rank, int size, const struct seat *seat,
                             struct error *error);
void roster_destroy(struct roster *roster);

static inline const struct roster_host *roster_host_of(const struct roster *roster, int rank)
{
    return &roster->hosts[roster->hierarchy->host_of[rank]];
}

static inline bool roster_is_local(const struct roster *roster, int rank)
{
    return roster->hierarchy->host_of[rank] == roster->hierarchy->host_of[roster->rank];
}

/* The interface of `rank` on `rail`, or NULL. */
const struct netif *roster_rail(const struct roster *roster, int rank, int rail);

struct rank_text {
    char text[128];
};

/* Such as "rank 5 (n3)"; in a sub-group, "rank 1 (n3, job rank 5)". */
struct rank_text roster_describe(const struct roster *roster, int rank);

#endif
