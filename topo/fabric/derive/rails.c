/* Numbers the rails. Within a group, a rail is a leaf. Across groups, leaves under the same spines
 * are on the same rail. Only where the cabling allows any match, because every leaf meets every
 * spine, does the commonest device label on each leaf break the tie. */
#include "topo/fabric/derive/derive.h"
#include "topo/fabric/description.h"

struct numbering {
    struct fabric *fabric;
    const struct planes *planes;
    int *labels;                        /* by switch */
    int *plane_rails[FABRIC_MAX_TIERS]; /* by plane */
    int rail_labels[MAX_RAILS];
};

static int find_labels(const struct fabric *fabric, int labels[])
{
    int *keys = ints_create(fabric->port_count, 0), *ports = NULL, *starts = NULL;
    for (int i = 0; keys && i < fabric->port_count; i++) {
        int host = fabric->ports[i].host;
        keys[i] = host >= 0 && fabric->hosts[host].compute ? fabric->ports[i].leaf : -1;
    }
    int result =
        keys ? bucket_by_key(keys, fabric->port_count, fabric->switch_count, &ports, &starts) : -1;
    for (int leaf = 0; result == 0 && leaf < fabric->switch_count; leaf++) {
        for (int i = starts[leaf]; i < starts[leaf + 1]; i++)
            ports[i] = device_label(fabric->ports[ports[i]].device, fabric->ports[ports[i]].number);
        labels[leaf] = ints_mode(ports + starts[leaf], starts[leaf + 1] - starts[leaf], NULL);
    }
    free(keys);
    free(ports);
    free(starts);
    return result;
}

static int compare_leaves(const void *left, const void *right, void *data)
{
    const struct numbering *numbering = data;
    int a = *(const int *)left, b = *(const int *)right;
    if (numbering->labels[a] != numbering->labels[b])
        return numbering->labels[a] < numbering->labels[b] ? -1 : 1;
    const struct fabric_switch *switches = numbering->fabric->switches;
    int order = strverscmp(switches[a].name, switches[b].name);
    return order ? order
                 : (switches[a].guid > switches[b].guid) - (switches[a].guid < switches[b].guid);
}

/* Where the rail of a leaf's plane is kept, or NULL if that plane has more of the group's leaves.
 */
static int *plane_rail(const struct numbering *numbering, int tier, const int leaves[], int count,
                       int which)
{
    const int *planes = numbering->planes->at[tier];
    for (int i = 0; i < count; i++)
        if (i != which && planes[leaves[i]] == planes[leaves[which]])
            return NULL;
    return &numbering->plane_rails[tier][planes[leaves[which]]];
}

static void assign(struct fabric *fabric, struct fabric_group *group, int leaf, int rail)
{
    if (rail >= 0 && fabric->switches[leaf].rail < 0 && group->leaves[rail] < 0) {
        fabric->switches[leaf].rail = rail;
        group->leaves[rail] = leaf;
    }
}

static void match_known_rails(struct numbering *numbering, struct fabric_group *group,
                              const int leaves[])
{
    struct fabric *fabric = numbering->fabric;
    int count = group->rail_count;
    for (int tier = 1; tier < FABRIC_MAX_TIERS; tier++) {
        for (int i = 0; i < count; i++) {
            const int *rail = plane_rail(numbering, tier, leaves, count, i);
            assign(fabric, group, leaves[i], rail ? *rail : -1);
        }
    }
    /* A full group is matched by the order of its labels, which survives a different naming. */
    for (int i = 0; i < count && count < fabric->rail_count; i++)
        for (int rail = 0; rail < fabric->rail_count; rail++)
            if (numbering->labels[leaves[i]] == numbering->rail_labels[rail])
                assign(fabric, group, leaves[i], rail);
}

static void remember_rails(struct numbering *numbering, const int leaves[], int count)
{
    for (int i = 0; i < count; i++) {
        int rail = numbering->fabric->switches[leaves[i]].rail;
        if (numbering->rail_labels[rail] < 0)
            numbering->rail_labels[rail] = numbering->labels[leaves[i]];
        for (int tier = 1; tier < FABRIC_MAX_TIERS; tier++) {
            int *known = plane_rail(numbering, tier, leaves, count, i);
            if (known && *known < 0)
                *known = rail;
        }
    }
}

static void number_group(struct numbering *numbering, struct fabric_group *group)
{
    int leaves[MAX_RAILS], count = group->rail_count;
    memcpy(leaves, group->leaves, sizeof leaves);
    memset(group->leaves, -1, sizeof group->leaves);
    qsort_r(leaves, count, sizeof *leaves, compare_leaves, numbering);
    if (group->compute)
        match_known_rails(numbering, group, leaves);
    for (int i = 0; i < count; i++)
        for (int rail = 0; rail < numbering->fabric->rail_count; rail++)
            assign(numbering->fabric, group, leaves[i], rail);
    if (count == numbering->fabric->rail_count)
        remember_rails(numbering, leaves, count);
}

static void number_rails(struct numbering *numbering)
{
    struct fabric *fabric = numbering->fabric;
    memset(numbering->rail_labels, -1, sizeof numbering->rail_labels);
    for (int rails = fabric->rail_count; rails > 0; rails--)
        for (int i = 0; i < fabric->group_count; i++)
            if (fabric->groups[i].rail_count == rails)
                number_group(numbering, &fabric->groups[i]);
    for (int i = 0; i < fabric->port_count; i++) {
        struct fabric_port *port = &fabric->ports[i];
        port->rail = port->leaf < 0 ? -1 : fabric->switches[port->leaf].rail;
    }
}

int derive_rails(struct fabric *fabric, const struct planes *planes)
{
    struct numbering numbering = {fabric, planes, .labels = ints_create(fabric->switch_count, -1)};
    int result = numbering.labels ? find_labels(fabric, numbering.labels) : -1;
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++)
        if (!(numbering.plane_rails[tier] = ints_create(fabric->switch_count, -1)))
            result = -1;
    if (result == 0)
        number_rails(&numbering);
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++)
        free(numbering.plane_rails[tier]);
    free(numbering.labels);
    return result;
}
