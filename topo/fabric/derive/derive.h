/* The steps from a bare graph to its hierarchy, in the order in which they run. Each returns 0, or
 * -1 without memory. */
#ifndef TOPO_FABRIC_DERIVE_DERIVE_H
#define TOPO_FABRIC_DERIVE_DERIVE_H

#include "topo/base/ints.h"
#include "topo/base/table.h"
#include "topo/fabric/build.h"

struct fabric_index {
    struct table hosts, ports;
    struct table short_names; /* in lower case and without a domain; host_count if ambiguous */
    char *short_name_text;    /* those of all hosts, in their order */
    int *group_hosts, *group_starts; /* hosts by group */
    int *block_hosts, *block_starts;
    double *uplink_mbit[FABRIC_MAX_TIERS]; /* by region */
    double bisection_mbit;
};

int fabric_derive(struct fabric *fabric, struct error *error);

/* Sorts hosts and ports, and lists each switch's links. This one sets `error`. */
int derive_order(struct fabric *fabric, struct error *error);
/* These two mark storage: switches that span leaf groups, and whole separate fabrics. */
int derive_shared(struct fabric *fabric);
int derive_storage(struct fabric *fabric);
/* Leaves each group's `leaves` packed from 0, for derive_rails() to arrange. */
int derive_groups(struct fabric *fabric);
int derive_levels(struct fabric *fabric);
int derive_global_links(struct fabric *fabric);

/* planes[t][s] is the least switch that `s` reaches through switches of level t and below. */
struct planes {
    int *at[FABRIC_MAX_TIERS];
};
int derive_rails(struct fabric *fabric, const struct planes *planes);
int derive_regions(struct fabric *fabric, const struct planes *planes);
void derive_shape(struct fabric *fabric);
int derive_capacity(struct fabric *fabric, const struct planes *planes);
void derive_aggregates(struct fabric *fabric);
int derive_index(struct fabric *fabric);

/* A rate for weighing networks against each other. Rates that we cannot name are mostly too new,
 * so an unknown one counts for more than a management network's. */
static inline double derive_weight(uint32_t mbit)
{
    return mbit ? mbit : 50000;
}

/* Whether a cable only hangs a storage switch off the spines or the core. It joins no leaves, and
 * says nothing about levels. */
static inline bool derive_is_storage_link(const struct fabric *fabric, int a, int b)
{
    const struct fabric_switch *one = &fabric->switches[a], *two = &fabric->switches[b];
    return one->storage != two->storage && one->group < 0 && two->group < 0;
}

/* Sorts the numbers below `count` by keys[], which are below `key_count`; negative keys are left
 * out. Key k has members[starts[k]] up to members[starts[k + 1]]. The caller frees both. */
int bucket_by_key(const int keys[], int count, int key_count, int **members, int **starts);

#endif
