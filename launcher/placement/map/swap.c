/* Simulated annealing in which two vertices trade hosts. One is sent to where a neighbour of its
 * is, or to a host near that. */
#include "launcher/placement/map/mapping.h"
#include "launcher/placement/random.h"
#include "topo/base/ints.h"

#define STAGES 16
#define REACH 16 /* of "near", in positions */

/* Work is counted in edges visited. */
#define WORK_PER_EDGE INT64_C(2000)
#define MOST_WORK INT64_C(20000000)
#define WORK_PER_MOVE 4

/* In average edges, times the distance that a move is about. */
#define HOTTEST 0.5

#define MOST_TABLE_HOSTS 1024

struct swapper {
    const struct mapping *mapping;
    int *host_of;
    int *members, *first_member; /* the vertices, host by host */
    int *place_of;               /* of each among those */
    uint8_t *distances;          /* host by host, or NULL where they are too many */
    uint64_t random;
    int64_t work;
    double cost; /* relative to the best state so far */
};

static inline int distance(const struct swapper *swapper, int a, int b)
{
    const struct plan *plan = swapper->mapping->plan;
    return swapper->distances ? swapper->distances[a * plan->host_count + b]
                              : mapping_distance(plan, a, b);
}

/* How much the cost rises if `vertex` takes the host of `other`, and that one its own. */
static double half_rise(struct swapper *swapper, int vertex, int other)
{
    const struct matrix *graph = swapper->mapping->graph;
    int from = swapper->host_of[vertex], to = swapper->host_of[other];
    double rise = 0;
    FOR_EDGES (edge, graph, vertex) {
        int host = swapper->host_of[edge->to];
        if (edge->to != other)
            rise += (double)edge->weight *
                    (distance(swapper, to, host) - distance(swapper, from, host));
    }
    swapper->work += graph->first_edge[vertex + 1] - graph->first_edge[vertex];
    return rise;
}

static int draw_host(struct swapper *swapper, int vertex)
{
    const struct mapping *mapping = swapper->mapping;
    const struct plan *plan = mapping->plan;
    const int *first = &mapping->graph->first_edge[vertex];
    if (first[0] == first[1])
        return swapper->host_of[vertex];
    int edge = first[0] + (int)random_below(&swapper->random, first[1] - first[0]);
    int host = swapper->host_of[mapping->graph->edges[edge].to];
    if (!mapping->whole_hosts && random_below(&swapper->random, 8))
        return host;
    int position = plan->hosts[host].position + REACH * plan->host_count - REACH +
                   (int)random_below(&swapper->random, 2 * REACH + 1);
    return mapping->tour[position % plan->host_count];
}

static void try_swap(struct swapper *swapper, double temperature)
{
    const struct mapping *mapping = swapper->mapping;
    const struct plan_host *hosts = mapping->plan->hosts;
    int vertex = (int)random_below(&swapper->random, mapping->graph->count);
    int from = swapper->host_of[vertex], to = draw_host(swapper, vertex);
    const int *first = &swapper->first_member[to];
    int place = first[0] + (int)random_below(&swapper->random, first[1] - first[0]);
    int other = swapper->members[place];
    swapper->work += WORK_PER_MOVE;
    if (from == to || !vertex || !other ||
        (mapping->whole_hosts && hosts[from].tasks != hosts[to].tasks))
        return;
    double rise = half_rise(swapper, vertex, other) + half_rise(swapper, other, vertex);
    if (!random_accepts(&swapper->random, rise, temperature))
        return;
    swapper->cost += rise;
    swapper->host_of[vertex] = to;
    swapper->host_of[other] = from;
    swapper->members[swapper->place_of[other] = swapper->place_of[vertex]] = other;
    swapper->members[swapper->place_of[vertex] = place] = vertex;
}

static void list_members(struct swapper *swapper)
{
    int count = swapper->mapping->graph->count, *ends = swapper->first_member;
    for (int vertex = 0; vertex < count; vertex++)
        ends[swapper->host_of[vertex]]++;
    for (int host = 0; host < swapper->mapping->plan->host_count; host++)
        ends[host + 1] += ends[host];
    for (int vertex = 0; vertex < count; vertex++)
        swapper->members[swapper->place_of[vertex] = --ends[swapper->host_of[vertex]]] = vertex;
}

static void cool(struct swapper *swapper)
{
    const struct mapping *mapping = swapper->mapping;
    const struct matrix *graph = mapping->graph;
    int edges = graph->first_edge[graph->count];
    size_t bytes = graph->count * sizeof(int);
    int step = mapping->whole_hosts
                   ? 1
                   : mapping_distance(mapping->plan, mapping->tour[0], mapping->tour[1]);
    double hottest = HOTTEST * step * 2 * matrix_total(graph) / edges;
    int64_t work = MIN(edges * WORK_PER_EDGE, MOST_WORK);
    memcpy(swapper->host_of, mapping->host_of, bytes);
    list_members(swapper);
    for (int stage = STAGES; stage-- > 0;) {
        for (swapper->work = 0; swapper->work < work / STAGES;)
            try_swap(swapper, hottest * stage / (STAGES - 1));
        if (swapper->cost < 0) {
            memcpy(mapping->host_of, swapper->host_of, bytes);
            swapper->cost = 0;
        }
    }
}

int mapping_swap(const struct mapping *mapping)
{
    size_t count = mapping->graph->count;
    int hosts = mapping->plan->host_count;
    if (hosts < 2 || !mapping->graph->first_edge[count])
        return 0;
    int *numbers = calloc(3 * count + hosts + 1, sizeof *numbers);
    if (!numbers)
        return -1;
    struct swapper swapper = {.mapping = mapping,
                              .host_of = numbers,
                              .members = numbers + count,
                              .place_of = numbers + 2 * count,
                              .first_member = numbers + 3 * count};
    if (hosts <= MOST_TABLE_HOSTS)
        swapper.distances = malloc((size_t)hosts * hosts);
    for (int a = 0; swapper.distances && a < hosts; a++)
        for (int b = 0; b < hosts; b++)
            swapper.distances[a * hosts + b] = mapping_distance(mapping->plan, a, b);
    cool(&swapper);
    free(swapper.distances);
    free(numbers);
    return 0;
}
