/* Finds the leaf groups. Hosts on the same set of leaves form a pattern. The heaviest patterns
 * found the groups and the others join them, so that a stray cable cannot fuse two groups. */
#include "topo/fabric/derive/derive.h"
#include "topo/fabric/description.h"

struct pattern {
    int host; /* the first that has it */
    int hosts;
    int leaf_count;
    int *leaves; /* rising */
    int group;
};

struct grouping {
    struct fabric *fabric;
    struct pattern *of_host; /* only a pattern's first host has its `hosts` and `group` */
    int *leaves;             /* behind the patterns */
    int *first_alike;        /* by host */
    int *order;
    int *founders; /* by group */
    size_t group_room;
};

static void read_pattern(struct grouping *grouping, int host)
{
    const struct fabric *fabric = grouping->fabric;
    const struct fabric_host *at = &fabric->hosts[host];
    int *leaves = grouping->leaves + at->first_port, count = 0, distinct = 0;
    for (int i = at->first_port; i < at->first_port + at->port_count; i++)
        if (fabric->ports[i].leaf >= 0 && !fabric->switches[fabric->ports[i].leaf].storage)
            leaves[count++] = fabric->ports[i].leaf;
    qsort(leaves, count, sizeof *leaves, ints_compare);
    for (int i = 0; i < count; i++)
        if (i == 0 || leaves[i] != leaves[distinct - 1])
            leaves[distinct++] = leaves[i];
    grouping->of_host[host] = (struct pattern){host, 0, distinct, leaves, -1};
}

static int compare_leaves(const struct pattern *a, const struct pattern *b)
{
    if (a->leaf_count != b->leaf_count)
        return a->leaf_count - b->leaf_count;
    return memcmp(a->leaves, b->leaves, a->leaf_count * sizeof *a->leaves);
}

static int by_leaves(const void *left, const void *right, void *data)
{
    const struct pattern *all = data, *a = &all[*(const int *)left], *b = &all[*(const int *)right];
    int order = compare_leaves(a, b);
    return order ? order : a->host - b->host;
}

static int by_weight(const void *left, const void *right, void *data)
{
    const struct pattern *all = data, *a = &all[*(const int *)left], *b = &all[*(const int *)right];
    /* One host that straddles two leaves does not outweigh the hosts that have one each. */
    int order = (b->hosts > 1) - (a->hosts > 1);
    if (order == 0)
        order = b->hosts * b->leaf_count - a->hosts * a->leaf_count;
    return order ? order : a->host - b->host;
}

static void sort_patterns(struct grouping *grouping)
{
    int count = grouping->fabric->host_count, *order = grouping->order;
    struct pattern *all = grouping->of_host;
    for (int host = 0; host < count; host++) {
        read_pattern(grouping, host);
        order[host] = host;
    }
    qsort_r(order, count, sizeof *order, by_leaves, all);
    for (int i = 0, first = 0; i < count; i++) {
        if (i == 0 || compare_leaves(&all[first], &all[order[i]]) != 0)
            first = order[i];
        all[first].hosts++;
        grouping->first_alike[order[i]] = first;
    }
    qsort_r(order, count, sizeof *order, by_weight, all);
}

static void claim_free_leaves(struct fabric *fabric, const struct pattern *pattern)
{
    struct fabric_group *group = &fabric->groups[pattern->group];
    for (int i = 0; i < pattern->leaf_count && group->rail_count < MAX_RAILS; i++) {
        if (fabric->switches[pattern->leaves[i]].group >= 0)
            continue;
        fabric->switches[pattern->leaves[i]].group = pattern->group;
        group->leaves[group->rail_count++] = pattern->leaves[i];
    }
}

static int place_pattern(struct grouping *grouping, struct pattern *pattern)
{
    struct fabric *fabric = grouping->fabric;
    int owners[FABRIC_MAX_HOST_PORTS], owned = 0, shared;
    for (int i = 0; i < pattern->leaf_count; i++)
        if ((owners[owned] = fabric->switches[pattern->leaves[i]].group) >= 0)
            owned++;
    pattern->group = ints_mode(owners, owned, &shared);
    if (2 * shared < pattern->leaf_count && 2 * owned < pattern->leaf_count) {
        if (ARRAY_RESERVE(&fabric->groups, &grouping->group_room, fabric->group_count + 1) < 0)
            return -1;
        pattern->group = fabric->group_count++;
        grouping->founders[pattern->group] = pattern->host;
    }
    /* A further leaf is a rail if a fair share of the group uses it. */
    struct fabric_group *group = &fabric->groups[pattern->group];
    if (group->host_count == 0 || (pattern->hosts > 1 && 4 * pattern->hosts >= group->host_count))
        claim_free_leaves(fabric, pattern);
    group->host_count += pattern->hosts;
    return 0;
}

/* The group that shows how many rails there are. A lone host is weak evidence. */
static int find_model_group(const struct fabric *fabric)
{
    int model = 0;
    for (int i = 1; i < fabric->group_count; i++) {
        const struct fabric_group *group = &fabric->groups[i], *best = &fabric->groups[model];
        if (group->rail_count > best->rail_count && (group->host_count > 1 || best->host_count < 2))
            model = i;
    }
    return model;
}

static void mark_compute(struct grouping *grouping)
{
    struct fabric *fabric = grouping->fabric;
    int model = find_model_group(fabric);
    const char *model_name = fabric->hosts[grouping->founders[model]].name;
    int rails = fabric->groups[model].rail_count;
    for (int i = 0; i < fabric->group_count; i++) {
        struct fabric_group *group = &fabric->groups[i];
        group->compute = 2 * group->rail_count > rails ||
                         names_alike(fabric->hosts[grouping->founders[i]].name, model_name);
        while (group->rail_count > rails)
            fabric->switches[group->leaves[--group->rail_count]].group = -1;
    }
    fabric->rail_count = rails;
    for (int i = 0; i < fabric->host_count; i++) {
        struct fabric_host *host = &fabric->hosts[i];
        host->group = grouping->of_host[grouping->first_alike[i]].group;
        if (host->group < 0 || !fabric->groups[host->group].compute)
            continue;
        host->compute =
            2 * grouping->of_host[i].leaf_count > rails ||
            names_alike(host->name, fabric->hosts[grouping->founders[host->group]].name);
    }
}

static int find_groups(struct grouping *grouping)
{
    sort_patterns(grouping);
    for (int i = 0; i < grouping->fabric->host_count; i++) {
        struct pattern *pattern = &grouping->of_host[grouping->order[i]];
        if (pattern->hosts > 0 && pattern->leaf_count > 0 && place_pattern(grouping, pattern) < 0)
            return -1;
    }
    if (grouping->fabric->group_count > 0)
        mark_compute(grouping);
    return 0;
}

int derive_groups(struct fabric *fabric)
{
    struct grouping grouping = {
        .fabric = fabric,
        .of_host = calloc(fabric->host_count + 1, sizeof *grouping.of_host),
        .leaves = ints_create(fabric->port_count, 0),
        .first_alike = ints_create(fabric->host_count, 0),
        .order = ints_create(fabric->host_count, 0),
        .founders = ints_create(fabric->host_count, 0),
    };
    bool ready = grouping.of_host && grouping.leaves && grouping.first_alike && grouping.order &&
                 grouping.founders;
    int result = ready ? find_groups(&grouping) : -1;
    free(grouping.of_host);
    free(grouping.leaves);
    free(grouping.first_alike);
    free(grouping.order);
    free(grouping.founders);
    return result;
}
