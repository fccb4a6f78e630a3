#include "spank/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/slurm/protocol.h"

/* Consecutive ranks on one host. */
struct run {
    uint32_t host, tasks;
    uint32_t place; /* of the host, by its lowest rank */
    uint32_t first_task;
};

struct runs {
    struct run *items;
    uint32_t count;
};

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

/* Returns whether `text` gives each host exactly its tasks. */
static bool parse_runs(const slurm_step_layout_t *layout, const char *text, struct runs *runs)
{
    uint32_t *placed = calloc(layout->node_cnt, 2 * sizeof *placed), hosts = 0, ranks = 0;
    runs->items = calloc(layout->task_cnt, sizeof *runs->items);
    for (char *end; placed && runs->items && ranks < layout->task_cnt; text = end) {
        unsigned long host = strtoul(text, &end, 10), tasks = strtoul(end, &end, 10);
        if (host >= layout->node_cnt || !tasks || tasks > layout->tasks[host] - placed[host])
            break;
        uint32_t *place = &placed[layout->node_cnt + host];
        *place = placed[host] ? *place : hosts++;
        runs->items[runs->count++] = (struct run){host, tasks, *place, placed[host]};
        placed[host] += tasks;
        ranks += tasks;
    }
    free(placed);
    return ranks == layout->task_cnt;
}

/* Tells MPI which ranks share a host, as stretches of (first host, hosts, tasks on each). Slurm's
 * PMIx uses the hosts' own numbers; their places make it shorter. Returns its length. */
static size_t print_mapping(FILE *out, const struct runs *runs, bool by_place)
{
    size_t length = 0;
    for (uint32_t first = 0, next = 1; first < runs->count; first = next++) {
        const struct run *run = &runs->items[first];
        uint32_t number = by_place ? run->place : run->host;
        while (next < runs->count && runs->items[next].tasks == run->tasks &&
               (by_place ? runs->items[next].place : runs->items[next].host) ==
                   number + next - first)
            next++;
        char text[48];
        length += snprintf(text, sizeof text, ",(%u,%u,%u)", number, next - first, run->tasks);
        if (out)
            fputs(text, out);
    }
    return length;
}

/* NULL if it is too long. */
static char *describe_for_pmi(const struct runs *runs)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fputs("(vector", out);
    print_mapping(out, runs, true);
    fputs(")", out);
    if (fclose(out) == 0 && length <= MAX_PMI_MAPPING)
        return text;
    free(text);
    return NULL;
}

static void apply_runs(slurm_step_layout_t *layout, const struct runs *runs, char **pmi_mapping)
{
    bool counts_in_place = runs->count == layout->node_cnt;
    for (uint32_t i = 0, rank = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        counts_in_place = counts_in_place && run->tasks == layout->tasks[i];
        for (uint32_t task = 0; task < run->tasks; task++)
            layout->tids[run->host][run->first_task + task] = rank++;
    }
    /* Only PMI2 reads this. For a block it derives the mapping from the counts in name order; for
     * an arbitrary layout it gives none, which is safe but costs MPICH its shared memory. */
    layout->task_dist = counts_in_place ? SLURM_DIST_BLOCK : SLURM_DIST_ARBITRARY;
    *pmi_mapping = counts_in_place ? NULL : describe_for_pmi(runs);
}

int layout_reorder(slurm_step_layout_t *layout, const char *order, bool for_pmix,
                   char **pmi_mapping, struct error *error)
{
    struct runs runs = {0};
    int result = 0;
    if (!parse_runs(layout, order, &runs))
        result = error_set(error, "the plan does not fit the step");
    else if (for_pmix && print_mapping(NULL, &runs, false) > MAX_PMIX_MAPPING)
        result = error_set(
            error,
            "PMIx cannot carry a new order of so many hosts (give --mpi=none or --mpi=pmi2)");
    else
        apply_runs(layout, &runs, pmi_mapping);
    free(runs.items);
    return result;
}
