/* Gives each switch its level. Slurm's files state who is above whom. In a sweep it is the distance
 * from the leaves, where the work is to know the leaves: managers and storage hang off spines and
 * cores, and some leaves are empty. */
#include "topo/fabric/derive/derive.h"

/* Extends the levels outwards from the switches of level 0. */
static void measure_from_leaves(struct fabric *fabric, int queue[])
{
    int count = 0;
    for (int i = 0; i < fabric->switch_count; i++) {
        if (fabric->switches[i].level == 0)
            queue[count++] = i;
        else
            fabric->switches[i].level = -1;
    }
    for (int next = 0; next < count; next++) {
        const struct fabric_switch *from = &fabric->switches[queue[next]];
        for (int i = 0; i < from->link_count; i++) {
            int other = fabric_neighbour(fabric, queue[next], i);
            if (fabric->switches[other].level < 0 &&
                !derive_is_storage_link(fabric, queue[next], other)) {
                fabric->switches[other].level = from->level + 1;
                queue[count++] = other;
            }
        }
    }
}

/* Puts each parent above its highest child. Returns false if the parents form a cycle. */
static bool follow_parents(struct fabric *fabric, int queue[], int waiting[])
{
    int count = 0;
    for (int i = 0; i < fabric->link_count; i++)
        waiting[fabric->links[i].ends[0]] += fabric->links[i].ends[0] != fabric->links[i].ends[1];
    for (int i = 0; i < fabric->switch_count; i++) {
        fabric->switches[i].level = 0;
        if (waiting[i] == 0)
            queue[count++] = i;
    }
    for (int next = 0; next < count; next++) {
        const struct fabric_switch *child = &fabric->switches[queue[next]];
        for (int i = 0; i < child->link_count; i++) {
            int parent = fabric->links[fabric->switch_links[child->first_link + i]].ends[0];
            if (parent == queue[next])
                continue;
            fabric->switches[parent].level = MAX(fabric->switches[parent].level, child->level + 1);
            if (--waiting[parent] == 0)
                queue[count++] = parent;
        }
    }
    return count == fabric->switch_count;
}

static bool is_surely_leaf(const struct fabric *fabric, const struct fabric_switch *at)
{
    if (!fabric->cabled)
        return at->host_ports > 0;
    if (at->group >= 0 && fabric->groups[at->group].rail_count > 1 &&
        fabric->groups[at->group].compute)
        return true;
    return at->host_ports > 0 && 2 * at->host_ports >= at->link_count;
}

/* Whether the neighbours one level down are in more than one of `sets`. */
static bool joins_sets(const struct fabric *fabric, int index, int sets[])
{
    const struct fabric_switch *at = &fabric->switches[index];
    int seen = -1;
    for (int i = 0; i < at->link_count; i++) {
        int other = fabric_neighbour(fabric, index, i);
        if (fabric->switches[other].level != at->level - 1 ||
            derive_is_storage_link(fabric, index, other))
            continue;
        int set = at->level == 1 ? other : sets_find(sets, other);
        if (seen >= 0 && set != seen)
            return true;
        seen = set;
    }
    return false;
}

static bool has_higher_neighbour(const struct fabric *fabric, int index)
{
    for (int i = 0; i < fabric->switches[index].link_count; i++)
        if (fabric->switches[fabric_neighbour(fabric, index, i)].level > 2)
            return true;
    return false;
}

/* A spine joins leaves and a core joins pods. A switch with hosts that does neither is a leaf, and
 * so is an empty one that hangs off the spines of one pod. */
static void add_doubtful_leaves(struct fabric *fabric, int is_leaf[], int pods[])
{
    for (int i = 0; i < fabric->switch_count; i++)
        pods[i] = -1;
    for (int i = 0; i < fabric->link_count; i++) {
        const int *ends = fabric->links[i].ends;
        int a = fabric->switches[ends[0]].level, b = fabric->switches[ends[1]].level;
        if (MAX(a, b) <= 1 && MIN(a, b) < 1 && !derive_is_storage_link(fabric, ends[0], ends[1]))
            sets_join(pods, ends[0], ends[1]);
    }
    for (int i = 0; i < fabric->switch_count; i++) {
        const struct fabric_switch *at = &fabric->switches[i];
        bool above = (at->level == 1 || at->level == 2) && joins_sets(fabric, i, pods);
        if (at->host_ports > 0)
            is_leaf[i] = !above;
        else
            is_leaf[i] = at->level == 2 && !above && !has_higher_neighbour(fabric, i);
    }
    for (int i = 0; i < fabric->switch_count; i++)
        if (is_leaf[i])
            fabric->switches[i].level = 0;
}

static void find_levels(struct fabric *fabric, int queue[], int scratch[])
{
    if (!fabric->cabled && follow_parents(fabric, queue, scratch))
        return;
    fabric->cyclic = !fabric->cabled;
    for (int i = 0; i < fabric->switch_count; i++)
        fabric->switches[i].level = is_surely_leaf(fabric, &fabric->switches[i]) ? 0 : -1;
    measure_from_leaves(fabric, queue);
    if (fabric->cabled) {
        add_doubtful_leaves(fabric, queue, scratch);
        measure_from_leaves(fabric, queue);
    }
}

int derive_levels(struct fabric *fabric)
{
    int *queue = ints_create(fabric->switch_count, 0);
    int *scratch = ints_create(fabric->switch_count, 0);
    int result = queue && scratch ? 0 : -1;
    if (result == 0)
        find_levels(fabric, queue, scratch);
    free(queue);
    free(scratch);
    return result;
}
