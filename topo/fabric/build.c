#include "topo/fabric/build.h"

#include <stdarg.h>
#include <stdio.h>

#include "topo/base/text.h"
#include "topo/fabric/derive/derive.h"
#include "topo/fabric/description.h"
#include "topo/hostlist.h"

struct port_set {
    uint8_t bits[(FABRIC_MAX_PORT_NUMBER + 1) / 8];
};

struct builder {
    struct fabric *fabric;
    size_t host_room, port_room, switch_room, link_room, block_room, alias_room, taken_room;
    struct table hosts, ports, switch_guids, switch_names, blocks;
    struct port_set *taken; /* by switch */
    const char *failure;
};

struct builder *builder_create(bool cabled)
{
    struct builder *builder = calloc(1, sizeof *builder);
    if (builder && (builder->fabric = calloc(1, sizeof *builder->fabric)) &&
        (builder->fabric->index = calloc(1, sizeof *builder->fabric->index))) {
        builder->fabric->cabled = cabled;
        return builder;
    }
    builder_destroy(builder);
    return NULL;
}

void builder_destroy(struct builder *builder)
{
    if (!builder)
        return;
    table_clear(&builder->hosts);
    table_clear(&builder->ports);
    table_clear(&builder->switch_guids);
    table_clear(&builder->switch_names);
    table_clear(&builder->blocks);
    free(builder->taken);
    fabric_destroy(builder->fabric);
    free(builder);
}

bool builder_failed(const struct builder *builder)
{
    return !builder || builder->failure;
}

struct fabric *builder_finish(struct builder *builder, struct error *error)
{
    struct fabric *fabric = NULL;
    if (builder_failed(builder)) {
        error_format(error, "%s", builder ? builder->failure : "out of memory");
    } else {
        fabric = builder->fabric;
        builder->fabric = NULL;
    }
    builder_destroy(builder);
    if (fabric && fabric_derive(fabric, error) < 0) {
        fabric_destroy(fabric);
        return NULL;
    }
    return fabric;
}

static int fail(struct builder *builder, const char *cause)
{
    builder->failure = cause ? cause : "out of memory";
    return -1;
}

int builder_switch(struct builder *builder, uint64_t guid, const char *name)
{
    if (builder_failed(builder))
        return -1;
    struct fabric *fabric = builder->fabric;
    int index = guid ? table_find_number(&builder->switch_guids, guid) : -1;
    if (index >= 0)
        return index;
    char clean[HOST_NAME_SIZE];
    TEXT_COPY(clean, name);
    if (guid)
        description_to_switch_name(clean, sizeof clean, guid);
    else if ((index = table_find_name(&builder->switch_names, clean)) >= 0)
        return index;
    index = fabric->switch_count;
    if (index == FABRIC_MAX_SWITCHES)
        return fail(builder, "more than the limit of 262,144 switches");
    if (ARRAY_RESERVE(&fabric->switches, &builder->switch_room, index + 1) < 0 ||
        ARRAY_RESERVE(&builder->taken, &builder->taken_room, index + 1) < 0 ||
        !(fabric->switches[index].name = strdup(clean)))
        return fail(builder, NULL);
    fabric->switches[fabric->switch_count++].guid = guid;
    int added = guid ? table_add_number(&builder->switch_guids, guid, index)
                     : table_add_name(&builder->switch_names, fabric->switches[index].name, index);
    return added < 0 ? fail(builder, NULL) : index;
}

int builder_host(struct builder *builder, const char *name)
{
    if (builder_failed(builder))
        return -1;
    struct fabric *fabric = builder->fabric;
    char clean[HOST_NAME_SIZE];
    TEXT_COPY(clean, name);
    int index = table_find_name(&builder->hosts, clean);
    if (index >= 0)
        return index;
    index = fabric->host_count;
    if (index == HOSTLIST_MAX_HOSTS)
        return fail(builder, "more than the limit of 1,048,576 hosts");
    if (ARRAY_RESERVE(&fabric->hosts, &builder->host_room, index + 1) < 0 ||
        !(fabric->hosts[index].name = strdup(clean)))
        return fail(builder, NULL);
    fabric->hosts[index].block = fabric->hosts[index].cell = -1;
    fabric->host_count++;
    return table_add_name(&builder->hosts, fabric->hosts[index].name, index) < 0
               ? fail(builder, NULL)
               : index;
}

int builder_block(struct builder *builder, const char *name)
{
    if (builder_failed(builder))
        return -1;
    struct fabric *fabric = builder->fabric;
    char clean[HOST_NAME_SIZE];
    TEXT_COPY(clean, name);
    int index = table_find_name(&builder->blocks, clean);
    if (index >= 0)
        return index;
    index = fabric->block_count;
    if (ARRAY_RESERVE(&fabric->blocks, &builder->block_room, index + 1) < 0 ||
        !(fabric->blocks[index].name = strdup(clean)))
        return fail(builder, NULL);
    memset(fabric->blocks[fabric->block_count++].aggregates, -1, sizeof fabric->blocks->aggregates);
    return table_add_name(&builder->blocks, fabric->blocks[index].name, index) < 0
               ? fail(builder, NULL)
               : index;
}

static const char *free_name(char numbered[HOST_NAME_SIZE], const struct table *taken,
                             const char *name)
{
    char stem[HOST_NAME_SIZE - 24];
    TEXT_COPY(stem, name);
    for (size_t number = taken->count; table_find_name(taken, name) >= 0; name = numbered)
        snprintf(numbered, HOST_NAME_SIZE, "%s#%zu", stem, number++);
    return name;
}

int builder_another_switch(struct builder *builder, const char *name)
{
    char numbered[HOST_NAME_SIZE];
    return builder ? builder_switch(builder, 0, free_name(numbered, &builder->switch_names, name))
                   : -1;
}

int builder_another_block(struct builder *builder, const char *name)
{
    char numbered[HOST_NAME_SIZE];
    return builder ? builder_block(builder, free_name(numbered, &builder->blocks, name)) : -1;
}

/* Marks a switch port as cabled. Returns whether it was free. */
static bool take_port(struct builder *builder, int index, int port)
{
    if (!builder->fabric->cabled || index < 0)
        return true;
    uint8_t *byte = &builder->taken[index].bits[port / 8], bit = 1 << port % 8;
    bool was_free = !(*byte & bit);
    *byte |= bit;
    return was_free;
}

void builder_link(struct builder *builder, struct fabric_link link)
{
    if (builder_failed(builder))
        return;
    for (int end = 0; end < 2; end++)
        if (link.ports[end] && !take_port(builder, link.ends[end], link.ports[end]))
            return;
    struct fabric *fabric = builder->fabric;
    if (fabric->link_count == FABRIC_MAX_CABLES)
        fail(builder, "more than the limit of 4,194,304 cables between switches");
    else if (ARRAY_RESERVE(&fabric->links, &builder->link_room, fabric->link_count + 1) < 0)
        fail(builder, NULL);
    else
        fabric->links[fabric->link_count++] = link;
}

static char *copy_label(struct builder *builder, const char *text)
{
    char clean[DESCRIPTION_SIZE];
    TEXT_COPY(clean, text);
    char *copy = strdup(clean);
    if (!copy)
        fail(builder, NULL);
    return copy;
}

void builder_port(struct builder *builder, struct fabric_port port)
{
    if (builder_failed(builder) ||
        (port.guid && table_find_number(&builder->ports, port.guid) >= 0) ||
        (!port.leaf_port_name && !take_port(builder, port.leaf, port.leaf_port)))
        return;
    struct fabric *fabric = builder->fabric;
    if (fabric->port_count == FABRIC_MAX_CABLES) {
        fail(builder, "more than the limit of 4,194,304 host ports");
    } else if (ARRAY_RESERVE(&fabric->ports, &builder->port_room, fabric->port_count + 1) < 0 ||
               (port.guid && table_add_number(&builder->ports, port.guid, 0) < 0)) {
        fail(builder, NULL);
    } else {
        port.device = copy_label(builder, port.device ? port.device : "");
        port.leaf_port_name = port.leaf_port_name ? copy_label(builder, port.leaf_port_name) : NULL;
        fabric->ports[fabric->port_count++] = port;
    }
}

void builder_adapter(struct builder *builder, const char *description, struct fabric_port port)
{
    char text[DESCRIPTION_SIZE];
    TEXT_COPY(text, description);
    if (description_is_switch_part(text))
        return;
    char *device = description_split(text);
    port.host = device ? builder_host(builder, text) : -1;
    port.device = device ? device : text;
    if (port.number > 0)
        builder_port(builder, port);
}

int builder_join_block(struct builder *builder, int host, int block, int cell)
{
    if (builder_failed(builder))
        return -1;
    struct fabric_host *at = &builder->fabric->hosts[host];
    if (at->block < 0) {
        at->block = block;
        at->cell = cell;
    }
    return at->block;
}

void builder_torus(struct builder *builder, int block, const int dims[TORUS_DIMS])
{
    if (!builder_failed(builder))
        memcpy(builder->fabric->blocks[block].dims, dims, TORUS_DIMS * sizeof *dims);
}

void builder_aggregate(struct builder *builder, int block, int tier, int first_block)
{
    if (builder_failed(builder))
        return;
    builder->fabric->blocks[block].aggregates[tier] = first_block;
    builder->fabric->aggregate_tiers = MAX(builder->fabric->aggregate_tiers, tier + 1);
}

void builder_alias(struct builder *builder, const char *instance, const char *host)
{
    if (builder_failed(builder))
        return;
    struct fabric *fabric = builder->fabric;
    if (fabric->alias_count == HOSTLIST_MAX_HOSTS) {
        fail(builder, "more than the limit of 1,048,576 instances");
    } else if (ARRAY_RESERVE(&fabric->aliases, &builder->alias_room, fabric->alias_count + 1) < 0) {
        fail(builder, NULL);
    } else {
        struct fabric_alias *alias = &fabric->aliases[fabric->alias_count++];
        if (!(alias->instance = strdup(instance)) || !(alias->host = strdup(host)))
            fail(builder, NULL);
    }
}

void builder_unique_names(struct builder *builder)
{
    if (builder)
        builder->fabric->unique_names = true;
}

void builder_block_sizes(struct builder *builder, const int sizes[], int count)
{
    if (builder_failed(builder))
        return;
    memcpy(builder->fabric->block_sizes, sizes, count * sizeof *sizes);
    builder->fabric->block_size_count = count;
}

void builder_warn(struct builder *builder, const char *format, ...)
{
    if (builder_failed(builder) || builder->fabric->warning.text[0])
        return;
    struct error raw;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw.text, sizeof raw.text, format, arguments);
    va_end(arguments);
    TEXT_COPY(builder->fabric->warning.text, raw.text);
}
