#include <limits.h>

#include "topo/fabric/derive/derive.h"
#include "topo/hostlist.h"

#define AMBIGUOUS INT_MAX

struct merger {
    const struct fabric **by_spelling; /* the sources, with Slurm's before the sweeps */
    int count;
    bool cabled;
    struct builder *builder;
    int switch_count;            /* so far */
    struct table first_spelling; /* by short name: the first of `by_spelling` that has it */
    struct table aliases;        /* by instance: an index of `alias_hosts` */
    const char **alias_hosts;
    int *has_switch; /* by merged host: 1 + the number of the source that gave it one */
    int *has_block;
    struct table switch_names; /* by hash of a short name: an index of `named`, or AMBIGUOUS */
    const struct fabric_switch **named;
    struct table cables; /* by pair of switches: how many without port numbers join them */
};

static int index_spellings(struct merger *merger, const struct fabric *const sources[])
{
    for (int cabled = 0, next = 0; cabled < 2; cabled++)
        for (int i = 0; i < merger->count; i++)
            if (sources[i]->cabled == cabled)
                merger->by_spelling[next++] = sources[i];
    for (int i = merger->count - 1; i >= 0; i--) {
        const char *name = merger->by_spelling[i]->index->short_name_text;
        for (int host = 0; host < merger->by_spelling[i]->host_count;
             host++, name += strlen(name) + 1)
            if (table_add_name(&merger->first_spelling, name, i) < 0)
                return -1;
    }
    return 0;
}

static int index_aliases(struct merger *merger, const struct fabric *const sources[])
{
    for (int i = 0, count = 0; i < merger->count; i++) {
        for (int j = 0; j < sources[i]->alias_count; j++) {
            const struct fabric_alias *alias = &sources[i]->aliases[j];
            if (table_find_name(&merger->aliases, alias->instance) >= 0)
                continue;
            builder_alias(merger->builder, alias->instance, alias->host);
            merger->alias_hosts[count] = alias->host;
            if (table_add_name(&merger->aliases, alias->instance, count++) < 0)
                return -1;
        }
    }
    return 0;
}

/* One host under all its spellings. Slurm's is kept, since jobs ask by it. */
static int add_host(const struct merger *merger, const char *name)
{
    char short_name[HOST_NAME_SIZE];
    int alias = table_find_name(&merger->aliases, name);
    name = alias < 0 ? name : merger->alias_hosts[alias];
    host_short_name(short_name, name);
    for (int i = table_find_name(&merger->first_spelling, short_name); i >= 0 && i < merger->count;
         i++) {
        int host = fabric_find_host(merger->by_spelling[i], name);
        if (host >= 0)
            return builder_host(merger->builder, merger->by_spelling[i]->hosts[host].name);
    }
    return builder_host(merger->builder, name);
}

static uint64_t switch_key(const struct fabric_switch *at)
{
    char short_name[HOST_NAME_SIZE];
    host_short_name(short_name, at->name);
    return table_hash(short_name);
}

/* A switch that lists its LLDP neighbours may go by its name alone, and they by its address. */
static int index_switches(struct merger *merger, const struct fabric *const sources[])
{
    for (int i = 0, count = 0; i < merger->count; i++) {
        for (int j = 0; j < sources[i]->switch_count; j++) {
            const struct fabric_switch *at = &sources[i]->switches[j];
            int known = table_find_number(&merger->switch_names, switch_key(at));
            if (!at->guid || known == AMBIGUOUS ||
                (known >= 0 && merger->named[known]->guid == at->guid))
                continue;
            merger->named[count] = at;
            if (table_add_number(&merger->switch_names, switch_key(at),
                                 known < 0 ? count++ : AMBIGUOUS) < 0)
                return -1;
        }
    }
    return 0;
}

static const struct fabric_switch *identify(const struct merger *merger,
                                            const struct fabric_switch *at)
{
    int known = at->guid ? -1 : table_find_number(&merger->switch_names, switch_key(at));
    return known < 0 || known == AMBIGUOUS ? at : merger->named[known];
}

/* Both of its switches may list a cable, so two have as many as the source that gives them most.
 * `own` counts this source's. */
static int add_unnumbered_cable(struct merger *merger, struct table *own, struct fabric_link link)
{
    uint64_t pair =
        (uint64_t)MAX(link.ends[0], link.ends[1]) << 32 | (uint32_t)MIN(link.ends[0], link.ends[1]);
    int count = MAX(table_find_number(own, pair), 0) + 1;
    if (count > table_find_number(&merger->cables, pair)) {
        builder_link(merger->builder, link);
        if (table_add_number(&merger->cables, pair, count) < 0)
            return -1;
    }
    return table_add_number(own, pair, count);
}

/* Every sweep gives switches. Without one, each host has those of the first source that has any. */
static bool claim_hosts(const struct merger *merger, const struct fabric *source, int number,
                        const int hosts[])
{
    bool claimed = false;
    for (int i = 0; !merger->cabled && i < source->host_count; i++) {
        if (source->hosts[i].port_count > 0 && !merger->has_switch[hosts[i]]) {
            merger->has_switch[hosts[i]] = number + 1;
            claimed = true;
        }
    }
    return claimed || source->cabled;
}

static int add_graph(struct merger *merger, const struct fabric *source, int number,
                     const int hosts[], int switches[])
{
    struct builder *builder = merger->builder;
    struct table cables = {0};
    int first_new = merger->switch_count, result = 0;
    for (int i = 0; i < source->switch_count; i++) {
        const struct fabric_switch *at =
            source->cabled ? identify(merger, &source->switches[i]) : &source->switches[i];
        switches[i] = source->cabled || source->unique_names
                          ? builder_switch(builder, at->guid, at->name)
                          : builder_another_switch(builder, at->name);
        merger->switch_count = MAX(merger->switch_count, switches[i] + 1);
    }
    for (int i = 0; i < source->link_count; i++) {
        struct fabric_link link = source->links[i];
        link.ends[0] = switches[link.ends[0]];
        link.ends[1] = switches[link.ends[1]];
        if (source->cabled && !link.ports[0] && !link.ports[1])
            result |= add_unnumbered_cable(merger, &cables, link);
        else if (source->cabled || link.ends[1] >= first_new) /* A known child has its parent. */
            builder_link(builder, link);
    }
    for (int i = 0; i < source->port_count; i++) {
        struct fabric_port port = source->ports[i];
        port.host = port.host < 0 ? -1 : hosts[port.host];
        port.leaf = port.leaf < 0 ? -1 : switches[port.leaf];
        if (source->cabled || port.host < 0 || merger->has_switch[port.host] == number + 1)
            builder_port(builder, port);
    }
    table_clear(&cables);
    return result;
}

/* Returns the merged block, or -1 if its hosts all have one. */
static int add_block(const struct merger *merger, const struct fabric *source, int index,
                     const int hosts[])
{
    const struct fabric_block *block = &source->blocks[index];
    const int *members = fabric_block_hosts(source, index);
    bool wanted = block->host_count == 0;
    for (int i = 0; i < block->host_count; i++)
        wanted |= !merger->has_block[hosts[members[i]]];
    if (!wanted)
        return -1;
    int merged = source->unique_names ? builder_block(merger->builder, block->name)
                                      : builder_another_block(merger->builder, block->name);
    for (int i = 0; i < block->host_count; i++) {
        builder_join_block(merger->builder, hosts[members[i]], merged,
                           source->hosts[members[i]].cell);
        merger->has_block[hosts[members[i]]] = true;
    }
    if (block->dims[0])
        builder_torus(merger->builder, merged, block->dims);
    return merged;
}

static int add_blocks(const struct merger *merger, const struct fabric *source, const int hosts[])
{
    int count = source->block_count;
    int *firsts = ints_create(count * source->aggregate_tiers, -1); /* by tier and aggregate */
    for (int i = 0; firsts && i < count && !builder_failed(merger->builder); i++) {
        int block = add_block(merger, source, i, hosts);
        for (int tier = 0; block >= 0 && tier < source->aggregate_tiers; tier++) {
            int *first = &firsts[tier * count + source->blocks[i].aggregates[tier]];
            *first = *first < 0 ? block : *first;
            builder_aggregate(merger->builder, block, tier, *first);
        }
    }
    int result = firsts ? 0 : -1;
    free(firsts);
    return result;
}

static int add_source(struct merger *merger, const struct fabric *source, int number)
{
    int *hosts = ints_create(source->host_count, -1);
    int *switches = ints_create(source->switch_count, -1);
    int result = hosts && switches ? 0 : -1;
    for (int i = 0; result == 0 && i < source->host_count; i++)
        hosts[i] = add_host(merger, source->hosts[i].name);
    if (result == 0 && !builder_failed(merger->builder)) {
        if (claim_hosts(merger, source, number, hosts))
            result = add_graph(merger, source, number, hosts, switches);
        result |= add_blocks(merger, source, hosts);
    }
    if (source->warning.text[0])
        builder_warn(merger->builder, "%s", source->warning.text);
    free(hosts);
    free(switches);
    return result;
}

static int add_sources(struct merger *merger, const struct fabric *const sources[])
{
    if (index_spellings(merger, sources) < 0 || index_aliases(merger, sources) < 0 ||
        index_switches(merger, sources) < 0)
        return -1;
    for (int i = 0; i < merger->count; i++)
        if (add_source(merger, sources[i], i) < 0)
            return -1;
    for (int i = merger->count - 1; i >= 0; i--)
        if (sources[i]->block_size_count > 0)
            builder_block_sizes(merger->builder, sources[i]->block_sizes,
                                sources[i]->block_size_count);
    return 0;
}

struct fabric *fabric_merge(const struct fabric *const sources[], int count, struct error *error)
{
    struct merger merger = {.count = count};
    int hosts = 0, aliases = 0;
    size_t switches = 0;
    bool unique_names = true;
    for (int i = 0; i < count; i++) {
        hosts = MIN(hosts + sources[i]->host_count, HOSTLIST_MAX_HOSTS);
        switches += sources[i]->switch_count;
        aliases += sources[i]->alias_count;
        merger.cabled |= sources[i]->cabled;
        unique_names &= sources[i]->unique_names;
    }
    merger.builder = builder_create(merger.cabled);
    if (unique_names)
        builder_unique_names(merger.builder);
    merger.by_spelling = calloc(count + 1, sizeof *merger.by_spelling);
    merger.alias_hosts = calloc(aliases + 1, sizeof *merger.alias_hosts);
    merger.has_switch = ints_create(hosts, 0);
    merger.has_block = ints_create(hosts, 0);
    merger.named = calloc(switches + 1, sizeof *merger.named);
    bool ready = merger.named && merger.by_spelling && merger.alias_hosts && merger.has_switch &&
                 merger.has_block;
    int result = ready ? add_sources(&merger, sources) : -1;
    table_clear(&merger.first_spelling);
    table_clear(&merger.aliases);
    table_clear(&merger.switch_names);
    table_clear(&merger.cables);
    free(merger.named);
    free(merger.by_spelling);
    free(merger.alias_hosts);
    free(merger.has_switch);
    free(merger.has_block);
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
    builder_unique_names(builder);
    for (int i = 0; i < count; i++) {
        int host = builder_host(builder, hosts[i]);
        if (blocks[i][0])
            builder_join_block(builder, host, builder_block(builder, blocks[i]), -1);
    }
    return builder_finish(builder, error);
}
