#include "runtime/membership/agreement/connectivity.h"

#include "topo/base/array.h"
#include "topo/base/location.h"

/* The choice is a maximum clique. It is exact for so many kinds of host, the largest first, and
 * greedy for the rest. */
#define EXACT_KINDS 20

/* A host weighs 1 more than its ranks, so that two that reach each other win a tie with one alone.
 */
#define RANK_WEIGHT (INT64_C(1) << 32)

/* A host that has members. */
struct node {
    int host, speaker;
    int64_t weight;
    rail_mask unanswered[MOST_PARTNERS];
    int component[MAX_RAILS];
    bool severed; /* from another, although they share a component */
    int kind;
};

/* Nodes that reach the same others. */
struct kind {
    const struct node *node;
    int64_t weight;
    bool chosen;
};

struct graph {
    const struct hierarchy *hierarchy;
    struct node *nodes;
    int *node_of; /* by host */
    int count, rail_count;
    struct id_table severed; /* pairs of nodes */
    struct kind *kinds;
    int kind_count;
};

static int graph_init(struct graph *graph, const struct hierarchy *hierarchy, const bool *members)
{
    *graph = (struct graph){hierarchy, calloc(hierarchy->host_count, sizeof *graph->nodes),
                            calloc(hierarchy->host_count, sizeof *graph->node_of),
                            .rail_count = MIN(hierarchy->rail_count, MAX_RAILS)};
    if (!graph->nodes || !graph->node_of)
        return -1;
    for (int host = 0; host < hierarchy->host_count; host++) {
        struct node *node = &graph->nodes[graph->count];
        const int *ranks = &hierarchy->ranks[hierarchy->hosts[host].first];
        for (int local = hierarchy->hosts[host].count; local-- > 0;) {
            node->weight += members[ranks[local]] * RANK_WEIGHT;
            node->speaker = members[ranks[local]] ? ranks[local] : node->speaker;
        }
        node->weight += node->weight > 0;
        node->host = host;
        graph->node_of[host] = node->weight ? graph->count++ : -1;
    }
    return 0;
}

static void graph_release(struct graph *graph)
{
    id_table_free_all(&graph->severed);
    free(graph->nodes);
    free(graph->node_of);
    free(graph->kinds);
}

/* Two steps are long, to get past a dead rack. Up to nine nodes, all are partners. */
static int partner_of(const struct graph *graph, int node, int index)
{
    const int steps[MOST_PARTNERS / 2] = {1, 2, MAX(3, graph->count / 7), MAX(4, graph->count / 3)};
    int step = steps[index / 2] % graph->count;
    return (node + (index % 2 ? graph->count - step : step)) % graph->count;
}

int connectivity_partners(const struct hierarchy *hierarchy, const bool *members, int rank,
                          int *partners)
{
    struct graph graph;
    int count = graph_init(&graph, hierarchy, members);
    int node = count < 0 ? -1 : graph.node_of[hierarchy->host_of[rank]];
    for (int i = 0; node >= 0 && graph.nodes[node].speaker == rank && i < MOST_PARTNERS; i++) {
        int partner = graph.nodes[partner_of(&graph, node, i)].speaker, known = 0;
        while (known < count && partners[known] != partner)
            known++;
        if (known == count && partner != rank)
            partners[count++] = partner;
    }
    graph_release(&graph);
    return count;
}

static bool is_severed(const struct graph *graph, int a, int b)
{
    return id_table_find(&graph->severed, MIN(a, b), MAX(a, b));
}

static int take_fact(struct graph *graph, const struct fact *fact)
{
    int a = graph->node_of[graph->hierarchy->host_of[fact->rank]],
        b = graph->node_of[graph->hierarchy->host_of[fact->other]];
    for (int i = 0; fact->kind == FACT_UNANSWERED && i < MOST_PARTNERS; i++)
        if (partner_of(graph, a, i) == b)
            graph->nodes[a].unanswered[i] |= fact->rails;
    if (fact->kind != FACT_SEVERED || a == b || is_severed(graph, a, b))
        return 0;
    return id_table_add_new(&graph->severed, MIN(a, b), MAX(a, b));
}

static int find_component(struct node *nodes, int node, int rail)
{
    while (nodes[node].component[rail] != node)
        node = nodes[node].component[rail] = nodes[nodes[node].component[rail]].component[rail];
    return node;
}

/* A link is down only if both ends say so. One that was merely stopped for a moment does not. */
static void label_components(struct graph *graph, int rail)
{
    struct node *nodes = graph->nodes;
    for (int a = 0; a < graph->count; a++)
        nodes[a].component[rail] = a;
    for (int a = 0; a < graph->count; a++)
        for (int i = 0; i < MOST_PARTNERS; i += 2) {
            int b = partner_of(graph, a, i);
            if ((nodes[a].unanswered[i] & nodes[b].unanswered[i + 1]) >> rail & 1 ||
                is_severed(graph, a, b))
                continue;
            int first = find_component(nodes, a, rail), second = find_component(nodes, b, rail);
            nodes[MAX(first, second)].component[rail] = MIN(first, second);
        }
    for (int a = 0; a < graph->count; a++)
        nodes[a].component[rail] = find_component(nodes, a, rail);
}

static bool share_a_component(const struct graph *graph, const struct node *a, const struct node *b)
{
    bool shared = false;
    for (int rail = 0; rail < graph->rail_count; rail++)
        shared |= a->component[rail] == b->component[rail];
    return shared;
}

static void mark_the_severed(struct graph *graph)
{
    for (size_t i = 0; i < graph->severed.capacity; i++)
        for (const struct id_entry *pair = graph->severed.buckets[i]; pair; pair = pair->next) {
            struct node *a = &graph->nodes[pair->id], *b = &graph->nodes[pair->number];
            if (share_a_component(graph, a, b))
                a->severed = b->severed = true;
        }
}

static int compare_kinds(const void *left, const void *right)
{
    const struct kind *a = left, *b = right;
    return a->weight == b->weight ? a->node->host - b->node->host : a->weight > b->weight ? -1 : 1;
}

static int sort_into_kinds(struct graph *graph)
{
    if (!(graph->kinds = calloc(graph->count + 1U, sizeof *graph->kinds)))
        return -1;
    mark_the_severed(graph);
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        struct kind *kind = graph->kinds;
        while (kind->node &&
               (node->severed || kind->node->severed ||
                memcmp(node->component, kind->node->component, sizeof node->component) != 0))
            kind++;
        graph->kind_count += !kind->node;
        kind->node = kind->node ? kind->node : node;
        kind->weight += node->weight;
        node->kind = (int)(kind->node - graph->nodes);
    }
    qsort(graph->kinds, graph->kind_count, sizeof *graph->kinds, compare_kinds);
    return 0;
}

static bool are_connected(const struct graph *graph, int first, int second)
{
    const struct node *a = graph->kinds[first].node, *b = graph->kinds[second].node;
    return share_a_component(graph, a, b) &&
           !is_severed(graph, (int)(a - graph->nodes), (int)(b - graph->nodes));
}

struct clique {
    uint32_t kinds;
    int64_t weight;
};

static struct clique heaviest_clique(const struct graph *graph, const uint32_t *reaches,
                                     uint32_t candidates)
{
    if (!candidates)
        return (struct clique){0};
    int kind = __builtin_ctz(candidates);
    candidates &= candidates - 1;
    struct clique with = heaviest_clique(graph, reaches, candidates & reaches[kind]);
    with.kinds |= 1U << kind;
    with.weight += graph->kinds[kind].weight;
    if (!(candidates & ~reaches[kind]))
        return with;
    struct clique without = heaviest_clique(graph, reaches, candidates);
    return without.weight > with.weight ? without : with;
}

static void choose_kinds(struct graph *graph)
{
    int exact = MIN(graph->kind_count, EXACT_KINDS);
    uint32_t reaches[EXACT_KINDS] = {0};
    for (int a = 0; a < exact; a++)
        for (int b = 0; b < exact; b++)
            reaches[a] |= (uint32_t)are_connected(graph, a, b) << b;
    uint32_t best = heaviest_clique(graph, reaches, (1U << exact) - 1).kinds;
    for (int a = 0; a < graph->kind_count; a++) {
        bool fits = a >= exact || best >> a & 1;
        for (int b = 0; a >= exact && fits && b < a; b++)
            fits = !graph->kinds[b].chosen || are_connected(graph, a, b);
        graph->kinds[a].chosen = fits;
    }
}

int connectivity_choose(const struct hierarchy *hierarchy, const bool *members,
                        const struct fact *facts, size_t count, uint16_t round, bool *stays)
{
    struct graph graph;
    int result = graph_init(&graph, hierarchy, members);
    for (size_t i = 0; result == 0 && i < count; i++)
        if (facts[i].round == round && members[facts[i].rank] && members[facts[i].other])
            result = take_fact(&graph, &facts[i]);
    for (int rail = 0; result == 0 && rail < graph.rail_count; rail++)
        label_components(&graph, rail);
    if (result == 0 && (result = sort_into_kinds(&graph)) == 0) {
        choose_kinds(&graph);
        memset(stays, 0, hierarchy->host_count * sizeof *stays);
        for (const struct kind *kind = graph.kinds; kind->node; kind++)
            stays[kind->node->host] = kind->chosen;
        for (const struct node *node = graph.nodes; node < graph.nodes + graph.count; node++)
            stays[node->host] = stays[graph.nodes[node->kind].host];
    }
    graph_release(&graph);
    return result;
}
