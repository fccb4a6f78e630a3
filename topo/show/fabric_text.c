#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/fabric/rate.h"
#include "topo/fabric/summary.h"
#include "topo/show/show.h"

#define MOST_ROWS 64
#define LIST_WIDTH 60

static int print_hosts(const struct fabric *fabric, const int hosts[], int count, FILE *out)
{
    char *list = fabric_hostlist(fabric, hosts, count), shown[LIST_WIDTH + 1];
    if (!list)
        return -1;
    TEXT_COPY(shown, list);
    fprintf(out, "%s%s\n", shown, strlen(list) > LIST_WIDTH ? "..." : "");
    free(list);
    return 0;
}

static void print_switches(const struct fabric *fabric, const struct fabric_summary *summary,
                           FILE *out)
{
    int levels[3] = {0};
    for (int i = 0; i < fabric->switch_count; i++)
        if (fabric->switches[i].level >= 0 && !fabric->switches[i].storage)
            levels[MIN(fabric->switches[i].level, 2)]++;
    fprintf(out, "Compute: %d host%s", summary->compute_hosts, plural(summary->compute_hosts));
    if (fabric->cabled || fabric->rail_count > 1)
        fprintf(out, " on %d rail%s,", fabric->rail_count, plural(fabric->rail_count));
    fprintf(out, " in %d leaf group%s", summary->groups, plural(summary->groups));
    if (fabric->link_count == 0 && summary->groups > 1)
        fprintf(out, "\nSwitches: %d leaf; what joins them is not stated by this source\n",
                levels[0]);
    else
        fprintf(out, " and %d pod%s\nSwitches: %d tier%s; %d leaf, %d spine, %d core or above\n",
                summary->pods, plural(summary->pods), fabric->tier_count,
                plural(fabric->tier_count), levels[0], levels[1], levels[2]);
    if (fabric->shape != FABRIC_TREE)
        fprintf(out, "Shape: %s; global links join its groups, which are the pods\n",
                fabric_shape_name(fabric));
    if (fabric_bisection_mbit(fabric) > 0)
        fprintf(out, "Bisection bandwidth: %s\n",
                bandwidth_name(fabric_bisection_mbit(fabric)).text);
    if (summary->oversubscription > 0) {
        fprintf(out, "Oversubscription: at worst %.2f:1 out of a leaf group",
                summary->oversubscription);
        if (summary->pod_oversubscription > 0)
            fprintf(out, ", and %.2f:1 out of a pod", summary->pod_oversubscription);
        fputc('\n', out);
    }
    if (summary->storage_switches > 0)
        fprintf(out, "Storage or management: %d switch%s, on no rail\n", summary->storage_switches,
                summary->storage_switches == 1 ? "" : "es");
    if (summary->unnamed_ports > 0)
        fprintf(out, "Unnamed: %d adapter port%s without a host's name (see coll-topo check)\n",
                summary->unnamed_ports, plural(summary->unnamed_ports));
    if (fabric->cyclic)
        fputs("The switches list each other in a cycle (see coll-topo check)\n", out);
}

static int print_groups(const struct fabric *fabric, FILE *out)
{
    fputs("\nPod  Group  Hosts  Rails  Down:up  Names\n", out);
    for (int i = 0; i < MIN(fabric->group_count, MOST_ROWS); i++) {
        const struct fabric_group *group = &fabric->groups[i];
        char ratio[32] = "-";
        if (group->oversubscription > 0)
            snprintf(ratio, sizeof ratio, "%.2f", group->oversubscription);
        fprintf(out, "%-5d%-7d%-7d%-7d%-9s%s", group->region[1], i, group->host_count,
                group->rail_count, ratio, group->compute ? "" : "(service) ");
        if (print_hosts(fabric, fabric_group_hosts(fabric, i), group->host_count, out) < 0)
            return -1;
    }
    if (fabric->group_count > MOST_ROWS)
        fprintf(out, "... and %d more, which --json lists\n", fabric->group_count - MOST_ROWS);
    return 0;
}

static int print_blocks(const struct fabric *fabric, FILE *out)
{
    int width = 5, shown = MIN(fabric->block_count, MOST_ROWS);
    for (int i = 0; i < shown; i++)
        width = MAX(width, (int)strlen(fabric->blocks[i].name));
    fprintf(out, "\n%-*s  Hosts  Names\n", width, "Block");
    for (int i = 0; i < shown; i++) {
        fprintf(out, "%-*s  %-7d", width, fabric->blocks[i].name, fabric->blocks[i].host_count);
        if (fabric->blocks[i].dims[0])
            fprintf(out, "(%s) ", torus_name(fabric->blocks[i].dims).text);
        if (print_hosts(fabric, fabric_block_hosts(fabric, i), fabric->blocks[i].host_count, out) <
            0)
            return -1;
    }
    if (fabric->block_count > shown)
        fprintf(out, "... and %d more, which --json lists\n", fabric->block_count - shown);
    return 0;
}

int fabric_print(const struct fabric *fabric, FILE *out)
{
    struct fabric_summary summary = fabric_summarise(fabric);
    /* Most sources state either switches or blocks, so a count of 0 would mislead. */
    fprintf(out, "Fabric: %d host%s", fabric->host_count, plural(fabric->host_count));
    if (fabric->switch_count > 0)
        fprintf(out, ", %d switch%s", fabric->switch_count, fabric->switch_count == 1 ? "" : "es");
    int blocks = fabric->block_count - summary.rings - summary.toruses;
    if (blocks > 0)
        fprintf(out, ", %d block%s", blocks, plural(blocks));
    if (summary.rings > 0)
        fprintf(out, ", %d ring%s", summary.rings, plural(summary.rings));
    if (summary.toruses > 0)
        fprintf(out, ", %d torus%s", summary.toruses, summary.toruses == 1 ? "" : "es");
    fputc('\n', out);
    if (fabric->switch_count > 0)
        print_switches(fabric, &summary, out);
    for (int i = 0; i < fabric->block_size_count; i++)
        fprintf(out, "%s%d%s", i ? ", " : "Block sizes: ", fabric->block_sizes[i],
                i + 1 == fabric->block_size_count ? "\n" : "");
    if (fabric->group_count > 0 && print_groups(fabric, out) < 0)
        return -1;
    return fabric->block_count > 0 ? print_blocks(fabric, out) : 0;
}
