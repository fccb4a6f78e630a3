#include "topo/fabric/build.h"
#include "topo/util/ints.h"

struct merger {
    const struct fabric *const *sources;
    int count;
    const struct fabric *tree; /* the first source whose switches are used */
    struct builder *builder;
};

static bool gives_switches(const struct merger *merger, const struct fabric *source)
{
    return source == merger->tree || source->cabled;
}

/* One host under all its spellings. Slurm's is kept, since jobs ask by it. */
static int add_host(const struct merger *merger, const char *name)
{
    for (int cabled = 0; cabled < 2; cabled++) {
        for (int i = 0; i < merger->count; i++) {
            const struct fabric *source = merger->sources[i];
            int host = source->cabled == cabled ? fabric_find_host(source, name) : -1;
            if (host >= 0)
                return builder_host(merger->builder, source->hosts[host].name);
        }
    }
    return -1;
}

static void add_graph(struct builder *builder, const struct fabric *source, const int hosts[],
                      int switches[])
{
    for (int i = 0; i < source->switch_count; i++)
        switches[i] = builder_switch(builder, source->switches[i].guid, source->switches[i].name);
    for (int i = 0; i < source->link_count; i++) {
        struct fabric_link link = source->links[i];
        link.ends[0] = switches[link.ends[0]];
        link.ends[1] = switches[link.ends[1]];
        builder_link(builder, link);
    }
    for (int i = 0; i < source->port_count; i++) {
        struct fabric_port port = source->ports[i];
        port.host = port.host < 0 ? -1 : hosts[port.host];
        port.leaf = port.leaf < 0 ? -1 : switches[port.leaf];
        builder_port(builder, port);
    }
}

/* `taken` marks, by merged host, those that an earlier source gave a block. */
static void add_blocks(struct builder *builder, const struct fabric *source, const int hosts[],
                       int taken[])
{
    for (int block = 0; block < source->block_count && !builder_failed(builder); block++) {
        const int *members = fabric_block_hosts(source, block);
        for (int i = 0; i < source->blocks[block].host_count; i++) {
            int host = hosts[members[i]];
            if (!taken[host]++)
                builder_join_block(builder, host,
                                   builder_block(builder, source->blocks[block].name));
        }
    }
}

static int add_source(const struct merger *merger, const struct fabric *source, int taken[])
{
    int *hosts = ints_create(source->host_count, -1);
    int *switches = ints_create(source->switch_count, -1);
    int result = hosts && switches ? 0 : -1;
    for (int i = 0; result == 0 && i < source->host_count; i++)
        hosts[i] = add_host(merger, source->hosts[i].name);
    if (result == 0 && gives_switches(merger, source))
        add_graph(merger->builder, source, hosts, switches);
    if (result == 0)
        add_blocks(merger->builder, source, hosts, taken);
    if (source->warning.text[0])
        builder_warn(merger->builder, "%s", source->warning.text);
    free(hosts);
    free(switches);
    return result;
}

struct fabric *fabric_merge(const struct fabric *const sources[], int count, struct error *error)
{
    struct merger merger = {.sources = sources, .count = count};
    int hosts = 0;
    for (int i = 0; i < count; i++) {
        hosts += sources[i]->host_count;
        if (sources[i]->cabled ? !merger.tree || !merger.tree->cabled
                               : !merger.tree && sources[i]->switch_count > 0)
            merger.tree = sources[i];
    }
    merger.builder = builder_create(merger.tree && merger.tree->cabled);
    int *taken = ints_create(hosts, 0), result = taken ? 0 : -1;
    for (int i = 0; i < count && result == 0; i++)
        result = add_source(&merger, sources[i], taken);
    for (int i = count - 1; i >= 0; i--)
        if (sources[i]->block_size_count > 0)
            builder_block_sizes(merger.builder, sources[i]->block_sizes,
                                sources[i]->block_size_count);
    free(taken);
    if (result == 0)
        return builder_finish(merger.builder, error);
    builder_destroy(merger.builder);
    error_format(error, "out of memory");
    return NULL;
}

struct fabric *fabric_of_blocks(const char *const hosts[], const char *const blocks[], int count,
                                struct error *error)
{
    struct builder *builder = builder_create(false);
    for (int i = 0; i < count; i++) {
        int host = builder_host(builder, hosts[i]);
        if (blocks[i][0])
            builder_join_block(builder, host, builder_block(builder, blocks[i]));
    }
    return builder_finish(builder, error);
}
