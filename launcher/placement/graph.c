#include "launcher/placement/graph.h"

#include "topo/base/array.h"
#include "topo/base/ints.h"

struct arc {
    int from, to;
    float weight;
};

/* The least slot that each set of heaviest axes joins a slot to. */
struct root_path {
    int roots[AXIS_COUNT];
    int slot;
};

struct builder {
    const struct traffic *traffic;
    int count;
    struct arc *arcs;
    size_t arc_count, arc_capacity;
    int *sets;    /* of slots that the axes so far join */
    int *scratch; /* one number for each slot */
    struct root_path *root_paths;
};

/* `scratch` remembers the latest arc into each slot, so that parallel flows merge. */
static int add_arc(struct builder *builder, size_t first_of_axis, struct arc arc)
{
    size_t latest = builder->scratch[arc.to];
    if (latest >= first_of_axis && latest < builder->arc_count &&
        builder->arcs[latest].from == arc.from && builder->arcs[latest].to == arc.to) {
        builder->arcs[latest].weight += arc.weight;
        return 0;
    }
    if (ARRAY_RESERVE(&builder->arcs, &builder->arc_capacity, builder->arc_count + 1) < 0)
        return -1;
    builder->scratch[arc.to] = (int)builder->arc_count;
    builder->arcs[builder->arc_count++] = arc;
    sets_join(builder->sets, arc.from, arc.to);
    return 0;
}

static int add_axis(struct builder *builder, struct graph *graph, enum axis axis)
{
    const struct traffic *traffic = builder->traffic;
    double unit = traffic->plan->weights[axis] * traffic_share(traffic, axis), total = 0;
    size_t first = builder->arc_count;
    struct flow flows[MAX_FLOWS];
    for (int rank = 0; rank < traffic->rank_count; rank++)
        for (int i = traffic_flows(traffic, axis, rank, flows); i-- > 0;) {
            struct arc arc = {traffic->slot_of_rank[rank], traffic->slot_of_rank[flows[i].to],
                              (float)(unit * flows[i].pairs)};
            if (arc.from == arc.to)
                continue;
            if (add_arc(builder, first, arc) < 0)
                return -1;
            total += arc.weight;
        }
    if (builder->arc_count > first)
        graph->scales[graph->scale_count++] = total / (double)(builder->arc_count - first);
    return 0;
}

/* Records the components so far, and their size as a unit if they all have the same. */
static void close_level(struct builder *builder, struct graph *graph, int level)
{
    int *sizes = memset(builder->scratch, 0, builder->count * sizeof(int));
    for (int slot = 0; slot < builder->count; slot++)
        sizes[builder->root_paths[slot].roots[level] = sets_find(builder->sets, slot)]++;
    for (int slot = 0; slot < builder->count; slot++)
        if (sizes[slot] && sizes[slot] != sizes[0])
            return;
    if (sizes[0] > (graph->unit_count ? graph->units[graph->unit_count - 1] : 1) &&
        sizes[0] < builder->count)
        graph->units[graph->unit_count++] = sizes[0];
}

static int compare_root_paths(const void *left, const void *right)
{
    const struct root_path *a = left, *b = right;
    for (int level = AXIS_COUNT - 1; level >= 0; level--)
        if (a->roots[level] != b->roots[level])
            return a->roots[level] - b->roots[level];
    return a->slot - b->slot;
}

static int compare_weights(const void *left, const void *right, void *weights)
{
    int a = *(const int *)left, b = *(const int *)right;
    int difference = ((int *)weights)[b] - ((int *)weights)[a];
    return difference ? difference : a - b;
}

static int compare_scales(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static int list_edges(struct builder *builder, struct graph *graph)
{
    int *vertex_of = builder->scratch, *ends = graph->first_edge;
    graph->edges = calloc(2 * builder->arc_count + 1, sizeof *graph->edges);
    if (!graph->edges)
        return -1;
    qsort(builder->root_paths, builder->count, sizeof *builder->root_paths, compare_root_paths);
    for (int vertex = 0; vertex < graph->count; vertex++)
        vertex_of[graph->slots[vertex] = builder->root_paths[vertex].slot] = vertex;
    for (size_t i = 0; i < builder->arc_count; i++) {
        ends[vertex_of[builder->arcs[i].from]]++;
        ends[vertex_of[builder->arcs[i].to]]++;
    }
    for (int vertex = 0; vertex < graph->count; vertex++)
        ends[vertex + 1] += ends[vertex];
    for (size_t i = 0; i < builder->arc_count; i++) {
        int from = vertex_of[builder->arcs[i].from], to = vertex_of[builder->arcs[i].to];
        graph->edges[--ends[from]] = (struct edge){to, builder->arcs[i].weight};
        graph->edges[--ends[to]] = (struct edge){from, builder->arcs[i].weight};
    }
    return 0;
}

static int build(struct builder *builder, struct graph *graph)
{
    int axes[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        axes[axis] = axis;
    qsort_r(axes, AXIS_COUNT, sizeof *axes, compare_weights,
            (void *)builder->traffic->plan->weights);
    for (int slot = 0; slot < builder->count; slot++)
        builder->root_paths[slot].slot = slot;
    for (int level = 0; level < AXIS_COUNT; level++) {
        if (add_axis(builder, graph, axes[level]) < 0)
            return -1;
        close_level(builder, graph, level);
    }
    graph->units[graph->unit_count++] = graph->count;
    qsort(graph->scales, graph->scale_count, sizeof *graph->scales, compare_scales);
    return list_edges(builder, graph);
}

int graph_init(struct graph *graph, const struct traffic *traffic)
{
    int count = traffic->plan->host_count, result = -1;
    *graph = (struct graph){.count = count,
                            .slots = calloc(count, sizeof(int)),
                            .first_edge = calloc(count + 1, sizeof(int))};
    struct builder builder = {.traffic = traffic,
                              .count = count,
                              .sets = ints_create(count, -1),
                              .scratch = calloc(count, sizeof(int)),
                              .root_paths = calloc(count, sizeof(struct root_path))};
    if (graph->slots && graph->first_edge && builder.sets && builder.scratch && builder.root_paths)
        result = build(&builder, graph);
    free(builder.arcs);
    free(builder.sets);
    free(builder.scratch);
    free(builder.root_paths);
    return result;
}

void graph_clear(struct graph *graph)
{
    free(graph->slots);
    free(graph->first_edge);
    free(graph->edges);
}
