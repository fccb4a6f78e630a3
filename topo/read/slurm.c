#include "topo/read/slurm.h"

#include "topo/base/array.h"
#include "topo/read/readers.h"
#include "topo/util/text.h"

struct slurm_switch {
    int defined_at, mentioned_at;
    char name[64];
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
    if (!topology->switches[index].mentioned_at) {
        topology->switches[index].mentioned_at = topology->line;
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
    if (state->defined_at)
        return error_set(error, "switch %s is already defined on line %d", state->name,
                         state->defined_at);
    if (nodes && children)
        return error_set(error,
                         "switch %s has both nodes and switches below it, which Slurm "
                         "refuses; give the nodes a leaf switch of their own",
                         state->name);
    state->defined_at = topology->line;
    return add_members(topology, index, children ? children : nodes, children != NULL, error);
}

int slurm_add_block(struct slurm_topology *topology, const char *name, const char *nodes,
                    struct error *error)
{
    if (!*name)
        return error_set(error, "a block has no name");
    int block = builder_block(topology->builder, name);
    if (block >= 0 && block < topology->block_count)
        return error_set(error, "block %.64s is defined twice", name);
    topology->block_count++;
    struct hostlist list = {0};
    int result = expand(topology, &list, nodes, error);
    for (int i = 0; result == 0 && i < list.count; i++) {
        int host = builder_host(topology->builder, list.names[i]);
        if (builder_join_block(topology->builder, host, block) != block && host >= 0)
            result = error_set(error, "%s is in block %.64s and in an earlier one; keep it in one",
                               list.names[i], name);
    }
    hostlist_clear(&list);
    return result;
}

struct fabric *slurm_finish(struct slurm_topology *topology, int result, const char *name,
                            struct error *error)
{
    for (size_t i = 0; result == 0 && i < topology->switch_room; i++) {
        const struct slurm_switch *state = &topology->switches[i];
        if (state->mentioned_at && !state->defined_at)
            result = error_set(error,
                               "%s:%d: switch %s is listed here, but never defined; is the "
                               "file cut short?",
                               name, state->mentioned_at, state->name);
    }
    free(topology->switches);
    return reader_finish(topology->builder, result, name, error);
}
