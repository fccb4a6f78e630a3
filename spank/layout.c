#include "spank/layout.h"

#include <stdio.h>
#include <stdlib.h>

/* PMI2 clients take no longer value. */
#define MAX_PMI_MAPPING 1000
/* PMIx's is a variable of each task, and execve() takes none over 128 KiB. */
#define MAX_PMIX_MAPPING 131000

char *layout_describe(const slurm_step_layout_t *layout, int argc, char *const argv[])
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fprintf(out, "%s\n", layout->node_list);
    for (uint32_t host = 0; host < layout->node_cnt; host++)
        fprintf(out, "%u %u\n", layout->tasks[host],
                layout->tasks[host] ? layout->tids[host][0] : 0);
    for (int i = 0; i < argc && argv[i]; i++)
        fprintf(out, "%s\n", argv[i]);
    fclose(out);
    return text;
}

/* NULL unless `text` names each of `count` hosts once. */
static uint32_t *parse_order(const char *text, uint32_t count)
{
    uint32_t *order = calloc(count, sizeof *order), parsed = 0;
    bool *seen = calloc(count, sizeof *seen);
    for (char *end; order && seen && parsed < count; text = end) {
        unsigned long host = strtoul(text, &end, 10);
        if (end == text || host >= count || seen[host])
            break;
        seen[host] = true;
        order[parsed++] = host;
    }
    free(seen);
    if (parsed == count)
        return order;
    free(order);
    return NULL;
}

/* Tells MPICH which ranks share a host, as runs of (first host, hosts, tasks on each). Hosts are
 * numbered in rank order, which keeps it short. NULL if it is too long even so. */
static char *describe_for_pmi(const slurm_step_layout_t *layout, const uint32_t order[])
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fputs("(vector", out);
    for (uint32_t first = 0, next = 0; first < layout->node_cnt; first = next) {
        uint16_t tasks = layout->tasks[order[first]];
        while (next < layout->node_cnt && layout->tasks[order[next]] == tasks)
            next++;
        fprintf(out, ",(%u,%u,%u)", first, next - first, tasks);
    }
    fputs(")", out);
    if (fclose(out) == 0 && length <= MAX_PMI_MAPPING)
        return text;
    free(text);
    return NULL;
}

/* Slurm writes that mapping in the same form, but with the hosts' own numbers. */
static bool fits_pmix(const slurm_step_layout_t *layout, const uint32_t order[])
{
    size_t length = 0;
    for (uint32_t first = 0, next = 1; first < layout->node_cnt; first = next++) {
        uint16_t tasks = layout->tasks[order[first]];
        while (next < layout->node_cnt && order[next] == order[next - 1] + 1 &&
               layout->tasks[order[next]] == tasks)
            next++;
        length += snprintf(NULL, 0, ",(%u,%u,%u)", order[first], next - first, tasks);
    }
    return length <= MAX_PMIX_MAPPING;
}

int layout_reorder(slurm_step_layout_t *layout, const char *order_text, bool for_pmix,
                   char **pmi_mapping, struct error *error)
{
    uint32_t *order = parse_order(order_text, layout->node_cnt), rank = 0;
    bool counts_in_place = true;
    if (!order)
        return error_set(error, "the plan does not fit the step");
    if (for_pmix && !fits_pmix(layout, order)) {
        free(order);
        return error_set(
            error,
            "PMIx cannot carry a new order of so many hosts (give --mpi=none or --mpi=pmi2)");
    }
    for (uint32_t place = 0; place < layout->node_cnt; place++) {
        uint32_t host = order[place];
        counts_in_place = counts_in_place && layout->tasks[host] == layout->tasks[place];
        for (uint16_t task = 0; task < layout->tasks[host]; task++)
            layout->tids[host][task] = rank++;
    }
    /* Only PMI2 reads this. For a block it derives the mapping from the counts in name order; for
     * an arbitrary layout it gives none, which is safe but costs MPICH its shared memory. */
    layout->task_dist = counts_in_place ? SLURM_DIST_BLOCK : SLURM_DIST_ARBITRARY;
    *pmi_mapping = counts_in_place ? NULL : describe_for_pmi(layout, order);
    free(order);
    return 0;
}
