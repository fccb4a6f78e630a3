#include "launcher/placement/order.h"

#include "launcher/placement/anneal.h"
#include "launcher/placement/locate.h"
#include "launcher/placement/map/mapping.h"
#include "launcher/placement/pack.h"
#include "launcher/placement/tour.h"
#include "topo/base/array.h"

/* Beyond this, the table of distances would outgrow the caches, and packing alone decides. */
#define MAX_SITES 4096

/* A host's place in the tree order. Leaves are ranked by a walk from the root. */
struct tree_key {
    int first_leaf, last_leaf; /* of its block, or its own */
    int block, step, leaf, width, host;
};

static int compare_regions(const void *left, const void *right, void *data)
{
    const struct plan *plan = data;
    const struct plan_host *a = &plan->hosts[((const struct tree_key *)left)->host];
    const struct plan_host *b = &plan->hosts[((const struct tree_key *)right)->host];
    for (int tier = plan->tier_count - 1; tier >= 0; tier--)
        if (a->region[tier] != b->region[tier])
            return a->region[tier] - b->region[tier];
    return 0;
}

static int compare_sites(const struct tree_key *a, const struct tree_key *b)
{
    if (a->first_leaf != b->first_leaf)
        return a->first_leaf - b->first_leaf;
    if (a->last_leaf != b->last_leaf)
        return a->last_leaf - b->last_leaf;
    if (a->block != b->block)
        return a->block - b->block;
    if (a->step != b->step)
        return a->step - b->step;
    return a->leaf != b->leaf ? a->leaf - b->leaf : a->width - b->width;
}

static int compare_keys(const void *left, const void *right)
{
    const struct tree_key *a = left, *b = right;
    int difference = compare_sites(a, b);
    return difference ? difference : a->host - b->host;
}

/* A host's place on a path through its ring or torus, which in host 0's starts at host 0. */
static int step_in_torus(const struct plan_host *host, const struct plan_host *first)
{
    if (!host->dims)
        return 0;
    int step = torus_path_index(host->dims, host->cell);
    if (host->dims == first->dims)
        step -= torus_path_index(first->dims, first->cell);
    return step < 0 ? step + torus_size(host->dims) : step;
}

/* Blocks stay whole, and sort by the leaves that they span. Where blocks and regions nest, a ring
 * in this order enters each once, which no order can beat. */
static int sort_tree(const struct plan *plan, struct tree_key *keys)
{
    struct tree_key *blocks = calloc(plan->block_count + 1, sizeof *blocks);
    if (!blocks)
        return -1;
    for (int i = 0; i < plan->host_count; i++) {
        const struct plan_host *host = &plan->hosts[i];
        /* One ring is the same whatever the hosts' widths. Host 0 must lead its leaf. */
        keys[i] = (struct tree_key){
            .host = i,
            .block = host->block,
            .step = step_in_torus(host, &plan->hosts[0]),
            .width = plan->shaped && host->width != plan->hosts[0].width ? host->width : 0};
    }
    qsort_r(keys, plan->host_count, sizeof *keys, compare_regions, (void *)plan);
    for (int i = 0, leaf = 0; i < plan->host_count; i++) {
        leaf += !i || compare_regions(&keys[i - 1], &keys[i], (void *)plan);
        keys[i].leaf = leaf;
        struct tree_key *block = &blocks[plan->hosts[keys[i].host].block + 1];
        block->first_leaf = block->first_leaf ? block->first_leaf : leaf;
        block->last_leaf = leaf;
    }
    for (int i = 0; i < plan->host_count; i++) {
        int block = plan->hosts[keys[i].host].block;
        keys[i].first_leaf = block < 0 ? keys[i].leaf : blocks[block + 1].first_leaf;
        keys[i].last_leaf = block < 0 ? keys[i].leaf : blocks[block + 1].last_leaf;
        if (block == 0 && plan->hosts[0].block == 0)
            keys[i].last_leaf = 0; /* so that host 0 leads */
    }
    qsort(keys, plan->host_count, sizeof *keys, compare_keys);
    free(blocks);
    return 0;
}

struct search {
    struct plan *plan;
    struct tree_key *keys;
    struct sites sites;
    bool even; /* all hosts have one width, so any may take any slot */
    bool divides;
    int *site_of_host;
    int *site_starts; /* where each site's hosts begin in `keys` */
    int *trial;       /* an order */
    int *by_vertex;   /* its hosts, and then their sites */
    int *dealt;       /* of each site's hosts */
};

static int find_sites(struct search *search)
{
    const struct plan *plan = search->plan;
    struct sites *sites = &search->sites;
    search->even = true;
    for (int i = 0; i < plan->host_count; i++) {
        if (!i || compare_sites(&search->keys[i - 1], &search->keys[i])) {
            sites->widths[sites->count] = search->keys[i].width;
            search->site_starts[sites->count++] = i;
        }
        search->site_of_host[search->keys[i].host] = sites->count - 1;
        search->even &= !search->keys[i].width;
    }
    /* The tree order of one ring is the best, unless blocks and switches cut across each other, or
     * some of its steps take detours. */
    bool settled =
        !plan->shaped && !(plan->block_count && plan->has_switches) && !plan->has_detours;
    if (settled || sites->count < 2 || sites->count > MAX_SITES)
        return 0;
    uint8_t *distance = sites->distances = malloc((size_t)sites->count * sites->count);
    for (int a = 0; distance && a < sites->count; a++)
        for (int b = 0; b < sites->count; b++)
            *distance++ =
                locate_distance(plan, &plan->hosts[search->keys[search->site_starts[a]].host],
                                &plan->hosts[search->keys[search->site_starts[b]].host]);
    return distance ? 0 : -1;
}

/* Turns each vertex's site back into a host, so that a site's hosts stay in Slurm's order. */
static void deal_hosts(struct search *search, const struct graph *graph)
{
    for (int vertex = 0; vertex < graph->count; vertex++)
        search->trial[graph->slots[vertex]] = search->by_vertex[vertex];
    memset(search->dealt, 0, search->sites.count * sizeof *search->dealt);
    for (int slot = 0; slot < graph->count; slot++) {
        int site = search->trial[slot];
        search->trial[slot] = search->keys[search->site_starts[site] + search->dealt[site]++].host;
    }
}

/* Gives each vertex a host to start from. Packing suits a tree, and dividing a torus. */
static int start(struct search *search, const struct graph *graph)
{
    int *vertices = search->by_vertex;
    if (search->divides) {
        struct matrix matrix = {graph->count, graph->first_edge, graph->edges};
        struct mapping mapping = {search->plan, search->trial, &matrix, true, vertices};
        return mapping_divide(&mapping, false) < 0 ? -1 : mapping_swap(&mapping);
    }
    for (int vertex = 0; vertex < graph->count; vertex++)
        vertices[vertex] = search->trial[search->even ? vertex : graph->slots[vertex]];
    return search->even ? pack_units(search->plan, graph, vertices) : 0;
}

static int refine(struct search *search, const struct graph *graph)
{
    int *vertices = search->by_vertex;
    if (start(search, graph) < 0)
        return -1;
    for (int vertex = 0; vertex < graph->count; vertex++)
        vertices[vertex] = search->site_of_host[vertices[vertex]];
    if (search->sites.distances && anneal_sites(graph, &search->sites, vertices) < 0)
        return -1;
    deal_hosts(search, graph);
    return 0;
}

static int measure_cost(const struct plan *plan, const int *order, double *cost)
{
    struct traffic traffic;
    int result = traffic_init(&traffic, plan, order);
    if (result == 0)
        *cost = traffic_cost(&traffic);
    traffic_clear(&traffic);
    return result;
}

static int adopt_if_cheaper(struct search *search)
{
    struct plan *plan = search->plan;
    double cost = 0;
    if (measure_cost(plan, search->trial, &cost) < 0)
        return -1;
    if (cost < plan->cost) {
        memcpy(plan->order, search->trial, plan->host_count * sizeof *plan->order);
        plan->cost = cost;
        plan->reordered = true;
    }
    return 0;
}

static int improve_trial(struct search *search)
{
    struct traffic traffic;
    struct graph graph = {0};
    bool failed = traffic_init(&traffic, search->plan, search->trial) < 0 ||
                  graph_init(&graph, &traffic) < 0 || refine(search, &graph) < 0;
    graph_clear(&graph);
    traffic_clear(&traffic);
    return failed ? -1 : adopt_if_cheaper(search);
}

static int run_search(struct search *search)
{
    struct plan *plan = search->plan;
    if (sort_tree(plan, search->keys) < 0)
        return -1;
    for (int i = 0; i < plan->host_count; i++)
        search->trial[i] = search->keys[i].host;
    if (tour_find(plan, search->trial) < 0)
        return -1;
    if (!plan->may_order || plan->host_count < 3)
        return 0;
    for (int i = 0; i < plan->host_count; i++)
        search->trial[plan->hosts[i].position] = i;
    if (find_sites(search) < 0 || adopt_if_cheaper(search) < 0 || improve_trial(search) < 0)
        return -1;
    search->divides = search->even && plan->shaped && plan->longest_detour;
    if (search->even && !search->divides)
        return 0;
    /* Where widths differ, Slurm's sequence of them may cut fewer groups than the tree's. */
    for (int i = 0; i < plan->host_count; i++)
        search->trial[search->divides ? plan->hosts[i].position : i] = i;
    return improve_trial(search);
}

int order_hosts(struct plan *plan)
{
    size_t count = plan->host_count;
    for (int i = 0; i < plan->host_count; i++)
        plan->order[i] = plan->hosts[i].position = i;
    if (measure_cost(plan, NULL, &plan->cost_before) < 0)
        return -1;
    plan->cost = plan->cost_before;
    if (!plan->has_topology)
        return 0;

    int *numbers = calloc(6 * count, sizeof *numbers);
    if (!numbers)
        return -1;
    struct search search = {.plan = plan,
                            .keys = calloc(count, sizeof(struct tree_key)),
                            .sites.widths = numbers,
                            .site_of_host = numbers + count,
                            .site_starts = numbers + 2 * count,
                            .trial = numbers + 3 * count,
                            .by_vertex = numbers + 4 * count,
                            .dealt = numbers + 5 * count};
    int result = search.keys ? run_search(&search) : -1;
    /* One ring's order is then the shortest tour that is known. */
    for (int slot = 0;
         plan->has_detours && plan->may_order && !plan->shaped && slot < plan->host_count; slot++)
        plan->hosts[plan->order[slot]].position = slot;
    free(search.sites.distances);
    free(search.keys);
    free(numbers);
    return result;
}
