/* The network between hosts: the graph as it is cabled, and the hierarchy derived from it.
 * Everything refers to everything else by index, and -1 stands for none. Callers only read. */
#ifndef TOPO_FABRIC_FABRIC_H
#define TOPO_FABRIC_FABRIC_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "topo/base/error.h"
#include "topo/base/location.h"
#include "topo/fabric/torus.h"

#define FABRIC_MAX_TIERS 8
#define FABRIC_MAX_AGGREGATES (FABRIC_MAX_TIERS - 1)
#define FABRIC_MAX_BLOCK_SIZES 16

/* How fast a cable runs. All 0 where the source does not say, as in Slurm's files. */
struct link_rate {
    uint32_t mbit; /* of all lanes together */
    uint8_t lanes;
};

struct fabric_switch {
    char *name;
    uint64_t guid; /* or its MAC address; 0 in Slurm's files */
    int level;     /* 0 for a leaf, 1 for a spine, 2 for the core; -1 if no host reaches it */
    int rail;      /* of a leaf that serves one rail */
    int group;     /* of a leaf */
    int host_ports;
    bool storage;               /* of a storage or management network, which carries no rail */
    int first_link, link_count; /* its part of fabric.switch_links */
};

/* One cable between switches; parallel cables are separate links. In Slurm's files, end 0 is the
 * parent. */
struct fabric_link {
    int ends[2];
    int ports[2]; /* 0 where they have no numbers */
    struct link_rate rate;
    bool global; /* between two spines, or two groups of a dragonfly: it counts as the core */
};

/* One port of a host adapter. */
struct fabric_port {
    char *device;  /* as the adapter describes itself: a label, not an identity */
    uint64_t guid; /* the port's; 0 where unknown */
    int number;    /* on the adapter */
    int host;      /* -1 if the adapter's description names none */
    int leaf;      /* the switch that it is cabled to */
    int leaf_port;
    char *leaf_port_name; /* on Ethernet, where `device` is an interface; else NULL */
    /* Where its cable really leads; -1 on a storage fabric. A host's ports on one leaf share it. */
    int rail;
    struct link_rate rate;
};

struct fabric_host {
    char *name;
    int group; /* -1 if it is under no switch */
    int pod;
    int block;
    int cell;                   /* its place, if that block is a ring or torus */
    bool compute;               /* cabled or named like the hosts that have every rail */
    int first_port, port_count; /* its part of fabric.ports */
};

/* Hosts that share their leaves, one leaf a rail. */
struct fabric_group {
    int host_count;
    int rail_count;
    int leaves[MAX_RAILS]; /* by rail */
    bool compute;          /* if not, its hosts have few of the rails, as service nodes do */
    /* Two groups are `t` tiers apart for the least t at which region[t] is equal: region[0] is the
     * group itself, region[1] its pod. Regions nest, and each tier's are numbered from 0. */
    int region[FABRIC_MAX_TIERS];
    /* Per leaf, averaged over the group's leaves. 0 where unknown. */
    double host_mbit, uplink_mbit;
    double oversubscription; /* host_mbit over uplink_mbit */
};

/* A multi-node NVLink domain, or a block, ring or torus of Slurm's. */
struct fabric_block {
    char *name;
    int host_count;
    int dims[TORUS_DIMS]; /* of a ring or torus; else 0 */
    /* The ever larger blocks that Slurm puts it in. Each goes by the index of one of its blocks. */
    int aggregates[FABRIC_MAX_AGGREGATES];
};

/* The host name of a cloud's instance. */
struct fabric_alias {
    char *instance, *host;
};

enum fabric_shape {
    FABRIC_TREE, /* or anything that is not recognised */
    FABRIC_DRAGONFLY,
    FABRIC_DRAGONFLY_PLUS
};

struct fabric {
    int host_count, port_count, switch_count, link_count, group_count, block_count;
    struct fabric_host *hosts; /* in natural name order */
    struct fabric_port *ports; /* by host; those without one come last */
    struct fabric_switch *switches;
    struct fabric_link *links;
    int *switch_links;           /* indexes of links, by switch */
    struct fabric_group *groups; /* in tree order, so every region is one run */
    struct fabric_block *blocks; /* in the source's order */
    int block_sizes[FABRIC_MAX_BLOCK_SIZES], block_size_count;
    int aggregate_tiers; /* the entries of each block's `aggregates` in use */
    /* For fabric_merge(): names for other sources' hosts, and whether a switch or block of the same
     * name there is the same one. */
    struct fabric_alias *aliases;
    int alias_count;
    bool unique_names;
    int rail_count; /* 1 for a plain tree, 0 without switches */
    int pod_count;
    enum fabric_shape shape; /* a dragonfly's groups are its pods */
    int tier_count;          /* levels of switches that join hosts: 3 for leaf, spine and core */
    bool cabled;             /* from a sweep or LLDP, so links and ports are real cables */
    bool cyclic; /* Slurm's switches list each other, so levels are distances from the leaves */
    struct error warning; /* a doubt about the source, for people; "" if there is none */
    struct fabric_index *index;
};

/* Read any known fabric format, told by content. `name` stands for the text in messages. NULL on
 * failure. Slurm's answer when it has no topology gives a fabric without hosts. */
struct fabric *fabric_read(const char *path, struct error *error);
struct fabric *fabric_parse(const char *text, const char *name, struct error *error);
void fabric_destroy(struct fabric *fabric);

/* A new fabric from several. Switches come from the sweeps, if there are any. Else a host's
 * switches come from the first source that gives it some, as its block always does. Of sweeps that
 * reach the same hosts, those that give them less bandwidth are storage. */
struct fabric *fabric_merge(const struct fabric *const sources[], int count, struct error *error);

/* A new fabric that holds only blocks: hosts[i] is in blocks[i], or in none if that is "". For
 * merging in the nodes' `nvlink_domain`. */
struct fabric *fabric_of_blocks(const char *const hosts[], const char *const blocks[], int count,
                                struct error *error);

/* By name; failing that, ignoring letter case and the domain on either side. */
int fabric_find_host(const struct fabric *fabric, const char *name);
int fabric_find_port(const struct fabric *fabric, uint64_t guid);

/* The leaf group of a live node, from its ports' GUIDs. It works for unnamed adapters too. */
int fabric_group_of_guids(const struct fabric *fabric, const uint64_t guids[], int count);

/* The switch at the other end of the `nth` link of switch `from`. */
static inline int fabric_neighbour(const struct fabric *fabric, int from, int nth)
{
    const int *ends =
        fabric->links[fabric->switch_links[fabric->switches[from].first_link + nth]].ends;
    return ends[ends[0] == from];
}

/* "dragonfly", "dragonfly+", or NULL for a tree. */
const char *fabric_shape_name(const struct fabric *fabric);

/* A host's first port on `rail`. */
int fabric_port_on_rail(const struct fabric *fabric, int host, int rail);

/* Switch tiers above the leaf between two leaf groups, within a rail: 0 in one group, 1 through a
 * spine, 2 through the core. With no path, or a group of -1, it is the most of `tier_count` and 1.
 */
static inline int fabric_group_tiers(const struct fabric *fabric, int a, int b)
{
    int tiers = 0, most = fabric->tier_count > 1 ? fabric->tier_count : 1;
    if (a < 0 || b < 0)
        return most;
    while (tiers < most && fabric->groups[a].region[tiers] != fabric->groups[b].region[tiers])
        tiers++;
    return tiers;
}

/* A table of `count` by `count`, to be freed: the fewest cables between the first leaves of each
 * two of `groups`, or 0 without a path. NULL without memory. */
uint8_t *fabric_group_hops(const struct fabric *fabric, const int groups[], int count);

/* The capacity of the cables that leave a region upwards, on an average rail; 0 where unknown. */
double fabric_uplink_mbit(const struct fabric *fabric, int tier, int region);

/* The most that one half of the hosts can send the other, as the narrowest tier limits it. */
double fabric_bisection_mbit(const struct fabric *fabric);

/* The `host_count` hosts of a group or block, rising; in a ring or torus, by cell. */
const int *fabric_group_hosts(const struct fabric *fabric, int group);
const int *fabric_block_hosts(const struct fabric *fabric, int block);

/* Those hosts' names, as a host list. The caller frees it. NULL without memory. */
char *fabric_hostlist(const struct fabric *fabric, const int hosts[], int count);

/* The snapshot, which fabric_read() reads back. Returns 0 or -1. */
int fabric_write_json(const struct fabric *fabric, const char *path, struct error *error);

#endif
