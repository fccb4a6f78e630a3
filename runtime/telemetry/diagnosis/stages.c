/* Pipeline stages differ by design, so a rank is compared only with those of its own. Without a
 * declared shape, an NCCL job shows its pipelines as chains of sends and receives. */
#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "topo/base/array.h"

#define MANY 3

struct node {
    int degree; /* up to MANY */
    int neighbours[MANY];
    bool is_visited;
};

static void connect_to(struct node *node, int other)
{
    for (int i = 0; i < node->degree; i++)
        if (node->neighbours[i] == other)
            return;
    if (node->degree < MANY)
        node->neighbours[node->degree++] = other;
}

static int compare_rank(const void *key, const void *item)
{
    int a = *(const int *)key, b = ((const struct record *)item)->rank;
    return (a > b) - (a < b);
}

/* Returns whether no rank has more than two neighbours. */
static bool connect_all(const struct report *report, struct node *nodes)
{
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        for (size_t j = 0; j < record->sent_count; j++) {
            const struct record *peer = bsearch(&record->sent[j].peer, report->records,
                                                report->count, sizeof *peer, compare_rank);
            if (!peer || peer == record)
                continue;
            connect_to(&nodes[i], (int)(peer - report->records));
            connect_to(&nodes[peer - report->records], (int)i);
        }
    }
    for (size_t i = 0; i < report->count; i++)
        if (nodes[i].degree == MANY)
            return false;
    return true;
}

/* Numbers a chain from `at`, towards its lower neighbour. Returns its length. */
static size_t walk(struct node *nodes, int *stages, int at)
{
    int stage = 0;
    while (at >= 0) {
        const struct node *node = &nodes[at];
        nodes[at].is_visited = true;
        stages[at] = stage++;
        at = -1;
        for (int i = 0; i < node->degree; i++)
            if (!nodes[node->neighbours[i]].is_visited && (at < 0 || node->neighbours[i] < at))
                at = node->neighbours[i];
    }
    return stage;
}

static void number_chains(struct node *nodes, int *stages, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!nodes[i].is_visited && nodes[i].degree < 2)
            walk(nodes, stages, (int)i);
    /* Interleaved pipelines are rings. One ring of all ranks is rather an exchange among equals. */
    for (size_t i = 0; i < count; i++)
        if (!nodes[i].is_visited && walk(nodes, stages, (int)i) == count)
            memset(stages, 0, count * sizeof *stages);
}

int *diagnosis_find_stages(const struct report *report)
{
    int *stages = calloc(report->count + 1, sizeof *stages);
    bool infers = true;
    for (size_t i = 0; stages && i < report->count; i++) {
        stages[i] = MAX(0, report->records[i].stage);
        infers &= report->records[i].stage < 0 && report->records[i].uses_nccl;
    }
    if (!stages || !infers)
        return stages;
    struct node *nodes = calloc(report->count + 1, sizeof *nodes);
    if (!nodes) {
        free(stages);
        return NULL;
    }
    if (connect_all(report, nodes))
        number_chains(nodes, stages, report->count);
    free(nodes);
    return stages;
}
