#include "topo/read/slurm.h"

#include <limits.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/read/readers.h"

struct slurm_switch {
    struct slurm_place defined, mentioned;
    char name[64];
};

struct slurm_aggregate {
    int size;
    struct hostlist blocks;
};

static int expand(struct slurm_topology *topology, struct hostlist *list, const char *text,
                  struct error *error)
{
    if (text && strcmp(text, "(null)") != 0 && hostlist_parse(list, text, error) < 0)
        return -1;
    if ((topology->names += list->count) > FABRIC_MAX_CABLES)
        return error_set(error, "the lists hold more than the limit of 4,194,304 names");
    return 0;
}

static int find_switch(struct slurm_topology *topology, const char *name, struct error *error)
{
    int index = builder_switch(topology->builder, 0, name);
    if (index < 0)
        return error_set(error, "past the limit of 262,144 switches or 1,048,576 hosts");
    if (ARRAY_RESERVE(&topology->switches, &topology->switch_room, index + 1) < 0)
        return error_no_memory(error);
    if (!topology->switches[index].mentioned.line) {
        topology->switches[index].mentioned = topology->at;
        TEXT_COPY(topology->switches[index].name, name);
    }
    return index;
}

static int add_members(struct slurm_topology *topology, int index, const char *text, bool switches,
                       struct error *error)
{
    struct hostlist list = {0};
    int result = expand(topology, &list, text, error);
    for (int i = 0; result == 0 && i < list.count; i++) {
        if (!switches) {
            int host = builder_host(topology->builder, list.names[i]);
            builder_port(topology->builder, (struct fabric_port){.host = host, .leaf = index});
            continue;
        }
        int child = find_switch(topology, list.names[i], error);
        if (child < 0)
            result = -1;
        else
            builder_link(topology->builder, (struct fabric_link){.ends = {index, child}});
    }
    hostlist_clear(&list);
    return result;
}

int slurm_add_switch(struct slurm_topology *topology, const char *name, const char *nodes,
                     const char *children, struct error *error)
{
    if (!*name)
        return error_set(error, "a switch has no name");
    int index = find_switch(topology, name, error);
    if (index < 0)
        return -1;
    struct slurm_switch *state = &topology->switches[index];
    if (state->defined.line)
        return error_set(error, "switch %s is already defined on line %d of %s", state->name,
                         state->defined.line, state->defined.file);
    if (nodes && children)
        return error_set(error,
                         "switch %s has both nodes and switches below it, which Slurm "
                         "refuses; give the nodes a leaf switch of their own",
                         state->name);
    state->defined = topology->at;
    return add_members(topology, index, children ? children : nodes, children != NULL, error);
}

static int join_block(struct slurm_topology *topology, const char *name, int block, int cell,
                      struct error *error)
{
    int host = builder_host(topology->builder, name);
    if (builder_join_block(topology->builder, host, block, cell) == block || host < 0)
        return 0;
    return error_set(
        error, "%s is in this block, ring or torus and in an earlier one; keep it in one", name);
}

int slurm_add_block(struct slurm_topology *topology, const char *name, const char *nodes,
                    struct error *error)
{
    if (!*name)
        return error_set(error, "a block, ring or torus has no name");
    if (strchr(name, '='))
        return error_set(error, "the name \"%.64s\" holds a setting; is a quote misplaced?", name);
    int block = builder_block(topology->builder, name);
    if (block < 0)
        return error_set(error, "past the limit of 1,048,576 hosts, or out of memory");
    if (block < topology->block_count)
        return error_set(error, "%.64s is defined twice", name);
    topology->block_count++;
    struct hostlist list = {0};
    int result = expand(topology, &list, nodes, error);
    for (int i = 0; result == 0 && i < list.count; i++)
        result = join_block(topology, list.names[i], block, -1, error);
    topology->largest_block = MAX(topology->largest_block, list.count);
    hostlist_clear(&list);
    return result < 0 ? -1 : block;
}

int slurm_add_torus(struct slurm_topology *topology, const char *name, const int dims[TORUS_DIMS],
                    const char *nodes, struct error *error)
{
    if (torus_size(dims) == 0)
        return error_set(
            error, "a torus needs sides x, y and z of 1 or more, and at most 1,048,576 cells");
    int block = slurm_add_block(topology, name, nodes, error);
    if (block >= 0)
        builder_torus(topology->builder, block, dims);
    return block;
}

static int fill_cells(struct slurm_topology *topology, int torus, const int dims[TORUS_DIMS],
                      const struct slurm_region *region, const struct hostlist *list,
                      struct error *error)
{
    if (list->count != torus_size(region->dims) || list->count == 0)
        return error_set(error, "%d nodes are listed for %dx%dx%d cells", list->count,
                         region->dims[0], region->dims[1], region->dims[2]);
    for (int i = 0; i < list->count; i++) {
        int cell = 0;
        for (int axis = 0, rest = i, stride = 1; axis < TORUS_DIMS; stride *= dims[axis++]) {
            cell += stride * (region->anchor[axis] + rest % region->dims[axis]);
            rest /= region->dims[axis];
        }
        if (join_block(topology, list->names[i], torus, cell, error) < 0)
            return -1;
    }
    return 0;
}

int slurm_fill_region(struct slurm_topology *topology, int torus, const int dims[TORUS_DIMS],
                      const struct slurm_region *region, struct error *error)
{
    for (int axis = 0; axis < TORUS_DIMS; axis++)
        if (region->anchor[axis] + region->dims[axis] > dims[axis])
            return error_set(error, "this region reaches outside its torus");
    struct hostlist list = {0};
    int result = expand(topology, &list, region->nodes, error);
    if (result == 0)
        result = fill_cells(topology, torus, dims, region, &list, error);
    hostlist_clear(&list);
    return result;
}

int slurm_add_ring(struct slurm_topology *topology, const char *name, const char *nodes,
                   struct error *error)
{
    struct hostlist list = {0};
    int result = expand(topology, &list, nodes, error);
    struct slurm_region whole = {.dims = {MAX(list.count, 1), 1, 1}};
    int ring = result < 0 ? -1 : slurm_add_torus(topology, name, whole.dims, NULL, error);
    if (ring < 0 ||
        (list.count > 0 && fill_cells(topology, ring, whole.dims, &whole, &list, error) < 0))
        result = -1;
    hostlist_clear(&list);
    return result;
}

int slurm_add_aggregate(struct slurm_topology *topology, const char *blocks, int size,
                        struct error *error)
{
    if (ARRAY_RESERVE(&topology->aggregates, &topology->aggregate_room,
                      topology->aggregate_count + 1) < 0)
        return error_no_memory(error);
    struct slurm_aggregate *aggregate = &topology->aggregates[topology->aggregate_count++];
    aggregate->size = size;
    return expand(topology, &aggregate->blocks, blocks, error);
}

static int compare_aggregates(const void *left, const void *right)
{
    return ((const struct slurm_aggregate *)left)->size -
           ((const struct slurm_aggregate *)right)->size;
}

static void join_aggregate(struct slurm_topology *topology, const struct hostlist *names, int tier)
{
    int first = INT_MAX;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < names->count; i++) {
            /* Asked about one node, scontrol prints the aggregates above it without their blocks.
             */
            int block = builder_block(topology->builder, names->names[i]);
            first = MIN(first, block);
            if (pass == 1)
                builder_aggregate(topology->builder, block, tier, first);
        }
    }
}

/* scontrol prints no BlockSizes, but the blocks that follow from them. Those of one size are a
 * tier. */
static void apply_aggregates(struct slurm_topology *topology)
{
    int sizes[FABRIC_MAX_BLOCK_SIZES], count = 1;
    sizes[0] =
        topology->stated_block_size ? topology->stated_block_size : MAX(topology->largest_block, 1);
    for (size_t i = 0; i < topology->aggregate_count; i++) {
        struct slurm_aggregate *aggregate = &topology->aggregates[i];
        long size = sizes[0]; /* Slurm's sizes double, and the last block of one may be short. */
        while (size < (long)sizes[0] * aggregate->blocks.count)
            size *= 2;
        aggregate->size = aggregate->size ? aggregate->size : (int)MIN(size, HOSTLIST_MAX_HOSTS);
    }
    if (topology->aggregate_count > 0)
        qsort(topology->aggregates, topology->aggregate_count, sizeof *topology->aggregates,
              compare_aggregates);
    for (size_t i = 0; i < topology->aggregate_count; i++) {
        const struct slurm_aggregate *aggregate = &topology->aggregates[i];
        if (aggregate->size > sizes[count - 1] && count < FABRIC_MAX_BLOCK_SIZES)
            sizes[count++] = aggregate->size;
        if (count >= 2 && count - 2 < FABRIC_MAX_AGGREGATES)
            join_aggregate(topology, &aggregate->blocks, count - 2);
    }
    builder_block_sizes(topology->builder, sizes, count);
}

struct fabric *slurm_finish(struct slurm_topology *topology, int result, const char *name,
                            struct error *error)
{
    for (size_t i = 0; result == 0 && i < topology->switch_room; i++) {
        const struct slurm_switch *state = &topology->switches[i];
        if (state->mentioned.line && !state->defined.line)
            result = error_set(error,
                               "%s:%d: switch %s is listed here, but never defined; is the "
                               "file cut short?",
                               state->mentioned.file, state->mentioned.line, state->name);
    }
    if (result == 0 && (topology->aggregate_count > 0 || topology->stated_block_size))
        apply_aggregates(topology);
    for (size_t i = 0; i < topology->aggregate_count; i++)
        hostlist_clear(&topology->aggregates[i].blocks);
    free(topology->aggregates);
    free(topology->switches);
    return reader_finish(topology->builder, result, name, error);
}
