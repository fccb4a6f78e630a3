/* Slurm knows one leaf a host and one path upwards, so it is given the hierarchy, not the graph. */
#include <ctype.h>

#include "topo/base/array.h"
#include "topo/fabric/summary.h"
#include "topo/show/show.h"

static int print_nodes(const struct fabric *fabric, const int hosts[], int count, FILE *out)
{
    char *list = fabric_hostlist(fabric, hosts, count);
    if (!list)
        return -1;
    fprintf(out, " Nodes=%s\n", list);
    free(list);
    return 0;
}

static void print_stem(int tier, FILE *out)
{
    static const char *const stems[] = {"leaf", "pod", "core"};
    if (tier < (int)ARRAY_LENGTH(stems))
        fputs(stems[tier], out);
    else
        fprintf(out, "tier%d-", tier);
}

static void print_regions(const struct fabric *fabric, int tier, FILE *out)
{
    const struct fabric_group *groups = fabric->groups;
    for (int first = 0, last; first < fabric->group_count; first = last + 1) {
        for (last = first; last + 1 < fabric->group_count &&
                           groups[last + 1].region[tier] == groups[first].region[tier];)
            last++;
        int low = groups[first].region[tier - 1], high = groups[last].region[tier - 1];
        fputs("SwitchName=", out);
        print_stem(tier, out);
        fprintf(out, "%d Switches=", groups[first].region[tier]);
        print_stem(tier - 1, out);
        if (low < high)
            fprintf(out, "[%d-%d]\n", low, high);
        else
            fprintf(out, "%d\n", low);
    }
}

int fabric_export_tree(const struct fabric *fabric, FILE *out)
{
    fputs("# For TopologyPlugin=topology/tree. Written by coll-topo show --topology-conf.\n", out);
    for (int i = 0; i < fabric->group_count; i++) {
        const struct fabric_group *group = &fabric->groups[i];
        fputc('#', out);
        for (int rail = 0; rail < fabric->rail_count; rail++)
            if (group->leaves[rail] >= 0)
                fprintf(out, " %s", fabric->switches[group->leaves[rail]].name);
        /* The full stop keeps a name that ends in a backslash from continuing the comment. */
        fprintf(out, ".\nSwitchName=leaf%d", i);
        if (print_nodes(fabric, fabric_group_hosts(fabric, i), group->host_count, out) < 0)
            return -1;
    }
    for (int tier = 1; tier < fabric->tier_count; tier++)
        print_regions(fabric, tier, out);
    return 0;
}

static bool is_plain_name(const char *name)
{
    while (isalnum((unsigned char)*name) || (*name && strchr("-_.", *name)))
        name++;
    return !*name;
}

int fabric_export_blocks(const struct fabric *fabric, FILE *out)
{
    int largest = 1;
    bool rings = fabric->block_count > 0 && fabric_summarise(fabric).rings == fabric->block_count;
    fprintf(out, "# For TopologyPlugin=topology/%s. Written by coll-topo show --topology-conf.\n",
            rings ? "ring" : "block");
    for (int i = 0; i < fabric->block_count; i++) {
        const struct fabric_block *block = &fabric->blocks[i];
        fputs(rings ? "RingName=" : "BlockName=", out);
        if (is_plain_name(block->name))
            fputs(block->name, out);
        else
            fprintf(out, "renamed-block%d", i);
        if (block->host_count == 0)
            fputc('\n', out);
        else if (print_nodes(fabric, fabric_block_hosts(fabric, i), block->host_count, out) < 0)
            return -1;
        largest = MAX(largest, block->host_count);
    }
    if (rings)
        return 0;
    fprintf(out, "BlockSizes=%d", fabric->block_size_count ? fabric->block_sizes[0] : largest);
    for (int i = 1; i < fabric->block_size_count; i++)
        fprintf(out, ",%d", fabric->block_sizes[i]);
    fputc('\n', out);
    return 0;
}
