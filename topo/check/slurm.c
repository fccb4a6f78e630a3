/* Compares two ways of dividing the same hosts. A cell is the hosts that one part of each has in
 * common. The two agree where each part has one cell; else all but its largest are out of place. */
#include <stdio.h>

#include "topo/base/ints.h"
#include "topo/check/check.h"

#define KIND "slurm-disagrees"
#define TREE_REMEDY "recable, or write topology.conf again with coll-topo show --topology-conf"

enum division {
    BY_LEAF,
    BY_POD,
    BY_BLOCK
};
enum {
    SLURM,
    OBSERVED
};

struct comparison {
    const struct fabric *fabrics[2];
    enum division division;
    int *matches;    /* by Slurm's host: the observed one */
    int *order;      /* Slurm's hosts, cell by cell */
    int *largest[2]; /* by part: where its largest cell starts in `order` */
    int *sizes;      /* by the start of a cell */
};

static int part_of(const struct comparison *comparison, int side, int slurm_host)
{
    int index = side == SLURM ? slurm_host : comparison->matches[slurm_host];
    if (index < 0)
        return -1;
    const struct fabric_host *host = &comparison->fabrics[side]->hosts[index];
    return comparison->division == BY_LEAF  ? host->group
           : comparison->division == BY_POD ? host->pod
                                            : host->block;
}

static int compare_cells(const struct comparison *comparison, int a, int b)
{
    int order = part_of(comparison, SLURM, a) - part_of(comparison, SLURM, b);
    return order ? order : part_of(comparison, OBSERVED, a) - part_of(comparison, OBSERVED, b);
}

static int compare_hosts(const void *left, const void *right, void *data)
{
    int a = *(const int *)left, b = *(const int *)right, order = compare_cells(data, a, b);
    return order ? order : a - b;
}

static const char *first_leaf_name(const struct fabric *fabric, int host)
{
    const int *leaves = fabric->groups[fabric->hosts[host].group].leaves;
    while (*leaves < 0)
        leaves++;
    return fabric->switches[*leaves].name;
}

static void report_cell(const struct comparison *comparison, int start, int side,
                        struct findings *findings)
{
    const struct fabric *slurm = comparison->fabrics[SLURM],
                        *observed = comparison->fabrics[OBSERVED];
    int host = comparison->order[start], match = comparison->matches[host];
    int peer = comparison->order[comparison->largest[side][part_of(comparison, side, host)]];
    const char *relation = side == SLURM ? "with" : "apart from";
    const char *truth = side == SLURM ? "apart from" : "with";
    char *hosts = fabric_hostlist(slurm, comparison->order + start, comparison->sizes[start]);
    if (comparison->division == BY_BLOCK)
        findings_add(
            findings, KIND, hosts,
            "in Slurm's block %s, %s %s, but in NVLink domain %s, %s it; correct the blocks "
            "in topology.conf",
            slurm->blocks[slurm->hosts[host].block].name, relation, slurm->hosts[peer].name,
            observed->blocks[observed->hosts[match].block].name, truth);
    else
        findings_add(findings, KIND, hosts,
                     "under %s in Slurm, in a %s %s %s, but cabled to %s, %s it; " TREE_REMEDY,
                     first_leaf_name(slurm, host), comparison->division == BY_LEAF ? "leaf" : "pod",
                     relation, slurm->hosts[peer].name, first_leaf_name(observed, match), truth);
    free(hosts);
}

static void compare(struct comparison *comparison, enum division division,
                    struct findings *findings)
{
    int count = 0, *order = comparison->order, *sizes = comparison->sizes;
    comparison->division = division;
    for (int host = 0; host < comparison->fabrics[SLURM]->host_count; host++) {
        if (part_of(comparison, SLURM, host) < 0 || part_of(comparison, OBSERVED, host) < 0)
            continue;
        order[count++] = host;
        for (int side = 0; side < 2; side++)
            comparison->largest[side][part_of(comparison, side, host)] = -1;
    }
    qsort_r(order, count, sizeof *order, compare_hosts, comparison);
    for (int start = 0; start < count; start += sizes[start]) {
        for (sizes[start] = 1;
             start + sizes[start] < count &&
             compare_cells(comparison, order[start], order[start + sizes[start]]) == 0;)
            sizes[start]++;
        for (int side = 0; side < 2; side++) {
            int *largest = &comparison->largest[side][part_of(comparison, side, order[start])];
            if (*largest < 0 || sizes[start] > sizes[*largest])
                *largest = start;
        }
    }
    for (int start = 0; start < count; start += sizes[start]) {
        for (int side = 0; side < 2; side++) {
            if (comparison->largest[side][part_of(comparison, side, order[start])] != start) {
                report_cell(comparison, start, side, findings);
                break;
            }
        }
    }
}

/* Reports the hosts under `from`'s switches that are under none of `to`'s. */
static void report_absent(const struct fabric *from, const struct fabric *to, const char *text,
                          struct findings *findings)
{
    int *absent = ints_create(from->host_count, 0), count = 0;
    for (int host = 0; absent && host < from->host_count; host++) {
        int match = fabric_find_host(to, from->hosts[host].name);
        if (from->hosts[host].compute && (match < 0 || to->hosts[match].group < 0))
            absent[count++] = host;
    }
    char *hosts = absent ? fabric_hostlist(from, absent, count) : NULL;
    if (!absent || count > 0)
        findings_add(findings, KIND, hosts, "%s", text);
    free(hosts);
    free(absent);
}

static void compare_all(struct comparison *comparison, struct findings *findings)
{
    const struct fabric *slurm = comparison->fabrics[SLURM],
                        *observed = comparison->fabrics[OBSERVED];
    for (int host = 0; host < slurm->host_count; host++)
        comparison->matches[host] = fabric_find_host(observed, slurm->hosts[host].name);
    size_t before = findings->count;
    compare(comparison, BY_LEAF, findings);
    /* A host on the wrong leaf need not be named twice, and pods are unknown without uplinks. */
    if (findings->count == before && observed->link_count > 0 && slurm->link_count > 0)
        compare(comparison, BY_POD, findings);
    compare(comparison, BY_BLOCK, findings);
    if (slurm->group_count == 0 || observed->group_count == 0)
        return;
    report_absent(slurm, observed,
                  "in Slurm's topology, but not on the fabric under that name; check power, cables "
                  "and node descriptions",
                  findings);
    report_absent(observed, slurm,
                  "on the fabric, but not in Slurm's topology; add to topology.conf, if Slurm runs "
                  "jobs there",
                  findings);
}

void check_against_slurm(const struct fabric *observed, const struct fabric *slurm,
                         struct findings *findings)
{
    struct comparison comparison = {
        .fabrics = {[SLURM] = slurm, [OBSERVED] = observed},
        .matches = ints_create(slurm->host_count, -1),
        .order = ints_create(slurm->host_count, 0),
        .largest = {[SLURM] = ints_create(slurm->group_count + slurm->block_count, -1),
                    [OBSERVED] = ints_create(observed->group_count + observed->block_count, -1)},
        .sizes = ints_create(slurm->host_count, 0),
    };
    if (comparison.matches && comparison.order && comparison.largest[0] && comparison.largest[1] &&
        comparison.sizes)
        compare_all(&comparison, findings);
    else
        findings->incomplete = true;
    free(comparison.matches);
    free(comparison.order);
    free(comparison.largest[0]);
    free(comparison.largest[1]);
    free(comparison.sizes);
}
