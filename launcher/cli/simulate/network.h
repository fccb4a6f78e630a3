/* The links between a job's hosts, one for each direction of a cable, and the loads that traffic
 * puts on them. Switches split traffic over all shortest paths in proportion to their rates, as
 * adaptive routing does at best. */
#ifndef LAUNCHER_CLI_SIMULATE_NETWORK_H
#define LAUNCHER_CLI_SIMULATE_NETWORK_H

#include "runtime/coll/algorithms/schedule.h"
#include "topo/fabric/fabric.h"

/* Rates are in bytes per second. */
struct network_request {
    const struct fabric *fabric; /* NULL: one switch for each rail */
    const char *const *hosts;    /* all in the fabric */
    int host_count;
    int rail_count;
    double rate;             /* of a host's link, where the fabric gives none */
    double oversubscription; /* of each tier, where the fabric has no real cables */
};

struct network_link {
    int from, to; /* switches, or -1 for `host` */
    int host, rail;
    double rate;
};

struct network {
    struct network_request request;
    int switch_count, link_count;
    char **switch_names;
    bool *is_leaf;
    /* Link i's other direction is link i ^ 1. A host's even link goes up, and link 0 is a host's.
     */
    struct network_link *links;
    size_t link_capacity;
    int *nic; /* host * rail_count + rail -> the link up from it, or -1 */
    /* The same for a host's link to its own router in a ring or torus, and which one that is. */
    int *torus_nic, *torus_of;
    struct routing *routing;
};

/* What `request` points to must outlive the network. NULL on failure. */
struct network *network_create(const struct network_request *request, struct error *error);
void network_destroy(struct network *network);

static inline bool link_has_host(const struct network_link *link)
{
    return link->host >= 0;
}

const char *network_link_name(const struct network *network, int link, char *text, size_t size);

/* Spreads a transfer over those of `rails` that both hosts have, or else over all that they share.
 * It reaches `loads`, which has an entry per link, by the next network_route(). */
int network_offer(struct network *network, int from, int to, rail_mask rails, double bytes,
                  double *loads, struct error *error);
void network_route(struct network *network, double *loads);

/* For network.c and toruses.c. The first two give an index, or -1 without memory. */
int network_add_cable(struct network *network, struct network_link link);
int network_add_switches(struct network *network, int count);
/* Hosts of one ring or torus reach each other through it, and all others through the tree. */
int network_add_toruses(struct network *network, struct error *error);
struct routing *routing_create(const struct network *network);
void routing_destroy(struct routing *routing);

#endif
