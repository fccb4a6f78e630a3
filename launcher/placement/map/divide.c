/* Dual recursive bipartitioning: the hosts are split where the fabric parts them most, the vertices
 * are bisected to match, and so on in each half. Edges that leave a part pull their vertices to the
 * half that is nearer to the other end, which is what lays a mesh along a torus. */
#include "launcher/placement/map/bisect.h"
#include "launcher/placement/map/mapping.h"
#include "topo/base/ints.h"

/* In edges that are bisected, over all levels. Beyond it there is one try. */
#define WORK 4000000
#define MOST_TRIES 12
#define SAMPLES 4

/* Some of the hosts, and the vertices that go on them. */
struct part {
    int *hosts, *vertices;
    int host_count, count;
    int asked_by; /* the part for which `pull` holds */
    double pull;  /* how much farther it is from that one's second half than from its first */
};

struct divider {
    const struct mapping *mapping;
    bool flat;
    struct bisector bisector;
    struct part *parts;
    int part_count;
    int *part_of, *local; /* of each vertex: its part, and its index there */
    struct matrix inside; /* the part at hand */
    double *bias;
    int *sides, *scratch;
};

static int room_on(const struct mapping *mapping, int host)
{
    return mapping->whole_hosts ? 1 : mapping->plan->hosts[host].tasks;
}

static int coordinate(const struct plan *plan, int host, int axis)
{
    return torus_coordinate(plan->hosts[host].dims, plan->hosts[host].cell, axis);
}

/* The axis along which the hosts spread most, or -1 unless they are all in one torus. */
static int longest_axis(const struct plan *plan, const struct part *part)
{
    const int *dims = plan->hosts[part->hosts[0]].dims;
    int longest = -1, most = 0;
    for (int i = 0; i < part->host_count; i++)
        if (!dims || plan->hosts[part->hosts[i]].dims != dims)
            return -1;
    for (int axis = 0; axis < TORUS_DIMS; axis++) {
        int low = INT_MAX, high = 0;
        for (int i = 0; i < part->host_count; i++) {
            low = MIN(low, coordinate(plan, part->hosts[i], axis));
            high = MAX(high, coordinate(plan, part->hosts[i], axis));
        }
        if (high - low > most) {
            most = high - low;
            longest = axis;
        }
    }
    return longest;
}

struct host_order {
    const struct plan *plan;
    int axis;
};

static int compare_along(const void *left, const void *right, void *data)
{
    const struct host_order *order = data;
    int a = *(const int *)left, b = *(const int *)right;
    int difference =
        coordinate(order->plan, a, order->axis) - coordinate(order->plan, b, order->axis);
    return difference ? difference : a - b;
}

static int gap_before(const struct host_order *order, const int *host)
{
    const struct plan_host *a = &order->plan->hosts[host[-1]], *b = &order->plan->hosts[*host];
    if (order->axis >= 0)
        return coordinate(order->plan, host[-1], order->axis) !=
               coordinate(order->plan, *host, order->axis);
    return (locate_same_block(a, b) ? 0 : DOMAIN_DISTANCE) + locate_tiers(order->plan, a, b);
}

/* Splits at the widest gap, and among those at the one nearest to the middle. */
static void split_hosts(const struct divider *divider, const struct part *part,
                        struct part halves[2])
{
    const struct plan *plan = divider->mapping->plan;
    struct host_order order = {plan, divider->flat ? -1 : longest_axis(plan, part)};
    if (order.axis >= 0)
        qsort_r(part->hosts, part->host_count, sizeof(int), compare_along, &order);
    halves[0] = (struct part){part->hosts, part->vertices, .asked_by = -1};
    for (int i = 1, room = 0, widest = -1; i < part->host_count; i++) {
        int gap = divider->flat ? 0 : gap_before(&order, part->hosts + i);
        room += room_on(divider->mapping, part->hosts[i - 1]);
        if (gap > widest || (gap == widest && abs(2 * room - part->count) <
                                                  abs(2 * halves[0].count - part->count))) {
            widest = gap;
            halves[0].host_count = i;
            halves[0].count = room;
        }
    }
    halves[1] = (struct part){part->hosts + halves[0].host_count, part->vertices + halves[0].count,
                              part->host_count - halves[0].host_count,
                              part->count - halves[0].count, .asked_by = -1};
}

static double part_distance(const struct plan *plan, const struct part *a, const struct part *b)
{
    int sum = 0, across = MIN(a->host_count, SAMPLES), down = MIN(b->host_count, SAMPLES);
    for (int i = 0; i < across; i++)
        for (int j = 0; j < down; j++)
            sum += mapping_distance(plan, a->hosts[(2 * i + 1) * a->host_count / (2 * across)],
                                    b->hosts[(2 * j + 1) * b->host_count / (2 * down)]);
    return (double)sum / (across * down);
}

static double pull_of(struct divider *divider, int vertex, int asker, const struct part halves[2])
{
    const struct plan *plan = divider->mapping->plan;
    struct part *other = &divider->parts[divider->part_of[vertex]];
    if (other->asked_by != asker)
        other->pull =
            part_distance(plan, &halves[1], other) - part_distance(plan, &halves[0], other);
    other->asked_by = asker;
    return other->pull;
}

/* In a tree, both halves are equally far from all else. Returns the sum of all that is at stake. */
static double describe_part(struct divider *divider, int index, const struct part halves[2])
{
    const struct plan *plan = divider->mapping->plan;
    const struct part *part = &divider->parts[index];
    struct matrix *inside = &divider->inside;
    bool pulled = !divider->flat && (plan->has_detours || plan->block_count);
    double apart = part_distance(plan, &halves[0], &halves[1]), stake = 0;
    int end = 0;
    for (int i = 0; i < part->count; i++)
        divider->local[part->vertices[i]] = i;
    for (int i = 0; i < part->count; i++) {
        divider->bias[i] = 0;
        FOR_EDGES (edge, divider->mapping->graph, part->vertices[i]) {
            if (divider->part_of[edge->to] == index) {
                inside->edges[end++] = (struct edge){divider->local[edge->to], edge->weight};
                stake += edge->weight;
            } else if (pulled) {
                divider->bias[i] +=
                    edge->weight * pull_of(divider, edge->to, index, halves) / apart;
            }
        }
        inside->first_edge[i + 1] = end;
        stake += divider->bias[i] < 0 ? -divider->bias[i] : divider->bias[i];
    }
    inside->count = part->count;
    return stake;
}

/* The side that vertex 0 must take. */
static int side_of_first_host(const struct part halves[2])
{
    for (int i = 0; i < halves[0].host_count; i++)
        if (halves[0].hosts[i] == 0)
            return 0;
    return 1;
}

static int divide_part(struct divider *divider, int index)
{
    const struct part *part = &divider->parts[index];
    struct part *halves = &divider->parts[divider->part_count];
    split_hosts(divider, part, halves);
    double stake = describe_part(divider, index, halves);
    if (part->vertices[0] == 0)
        divider->bias[0] = (side_of_first_host(halves) ? -2 : 2) * (stake + 1);
    if (bisect(&divider->bisector, &divider->inside, divider->bias, halves[0].count,
               divider->sides) < 0)
        return -1;
    int ends[2] = {0, halves[0].count};
    for (int i = 0; i < part->count; i++) {
        divider->scratch[ends[divider->sides[i]]++] = part->vertices[i];
        divider->part_of[part->vertices[i]] = divider->part_count + divider->sides[i];
    }
    memcpy(part->vertices, divider->scratch, part->count * sizeof(int));
    divider->part_count += 2;
    return 0;
}

/* Level by level, so that a part's neighbours are known as finely as it is. */
static int divide_all(struct divider *divider, int *hosts, int *vertices)
{
    const struct mapping *mapping = divider->mapping;
    int count = mapping->graph->count, host_count = mapping->plan->host_count;
    memcpy(hosts, mapping->tour, host_count * sizeof *hosts);
    for (int vertex = 0; vertex < count; vertex++)
        vertices[vertex] = vertex;
    divider->parts[divider->part_count++] =
        (struct part){hosts, vertices, host_count, count, .asked_by = -1};
    for (int index = 0; index < divider->part_count; index++) {
        const struct part *part = &divider->parts[index];
        if (part->host_count > 1 && divide_part(divider, index) < 0)
            return -1;
        for (int i = 0; part->host_count == 1 && i < part->count; i++)
            mapping->host_of[part->vertices[i]] = part->hosts[0];
    }
    return 0;
}

int mapping_divide(const struct mapping *mapping, bool flat)
{
    size_t count = mapping->graph->count, edges = mapping->graph->first_edge[count];
    int host_count = mapping->plan->host_count, levels = 32 - __builtin_clz(host_count);
    int *numbers = calloc(6 * count + 1 + host_count, sizeof *numbers), result = -1;
    if (!numbers)
        return -1;
    struct divider divider = {
        .mapping = mapping,
        .flat = flat,
        .bisector = {cutter_create((int)count),
                     .tries = (int)MAX(1, MIN(WORK / ((edges + count) * levels), MOST_TRIES))},
        .parts = calloc(2 * host_count, sizeof(struct part)),
        .part_of = numbers,
        .local = numbers + count,
        .sides = numbers + 2 * count,
        .scratch = numbers + 3 * count,
        .inside = {0, numbers + 5 * count, calloc(edges + 1, sizeof(struct edge))},
        .bias = calloc(count, sizeof(double)),
    };
    if (divider.bisector.cutter && divider.parts && divider.inside.edges && divider.bias)
        result = divide_all(&divider, numbers + 6 * count + 1, numbers + 4 * count);
    cutter_destroy(divider.bisector.cutter);
    free(divider.parts);
    free(divider.inside.edges);
    free(divider.bias);
    free(numbers);
    return result;
}
