/* The snapshot that topo/fabric/snapshot.c writes. Only what was observed is read; the hierarchy
 * is derived again. */
#include "topo/base/array.h"
#include "topo/base/json.h"
#include "topo/hostlist.h"
#include "topo/read/readers.h"

struct reader {
    struct builder *builder;
    int hosts, switches, blocks;
    const json_t *block_rows;
};

static bool read_number(const json_t *row, size_t column, int least, int most, int *value)
{
    const json_t *cell = json_array_get(row, column);
    json_int_t number = json_integer_value(cell);
    *value = (int)number;
    return json_is_integer(cell) && number >= least && number <= most;
}

static bool read_dims(const json_t *block, int dims[TORUS_DIMS])
{
    for (int i = 0; i < TORUS_DIMS; i++)
        if (!read_number(json_object_get(block, "dims"), i, 1, HOSTLIST_MAX_HOSTS, &dims[i]))
            return false;
    return torus_size(dims) > 0;
}

static bool read_block(struct reader *reader, const json_t *row)
{
    const char *name = json_string_value(json_object_get(row, "name"));
    const json_t *aggregates = json_object_get(row, "aggregates");
    int block = reader->blocks++, dims[TORUS_DIMS], first;
    if (!name || !*name || builder_block(reader->builder, name) != block)
        return false;
    for (int tier = 0; tier < (int)json_array_size(aggregates); tier++) {
        if (tier == FABRIC_MAX_AGGREGATES || !read_number(aggregates, tier, 0, block, &first))
            return false;
        builder_aggregate(reader->builder, block, tier, first);
    }
    if (!read_dims(row, dims))
        return !json_object_get(row, "dims");
    builder_torus(reader->builder, block, dims);
    return true;
}

/* Whether `key` is absent, which gives -1, or is an index below `count`. */
static bool read_index(const json_t *row, const char *key, int count, int *index)
{
    const json_t *value = json_object_get(row, key);
    json_int_t number = value ? json_integer_value(value) : -1;
    *index = (int)number;
    return !value || (json_is_integer(value) && number >= 0 && number < count);
}

static bool read_host(struct reader *reader, const json_t *row)
{
    const char *name = json_string_value(json_object_get(row, "name"));
    int block, cell, dims[TORUS_DIMS];
    if (!name || !*name || builder_host(reader->builder, name) != reader->hosts++ ||
        !read_index(row, "block", reader->blocks, &block))
        return false;
    bool in_torus = block >= 0 && read_dims(json_array_get(reader->block_rows, block), dims);
    if (!read_index(row, "cell", in_torus ? torus_size(dims) : 0, &cell))
        return false;
    builder_join_block(reader->builder, reader->hosts - 1, block, cell);
    return true;
}

static bool read_switch(struct reader *reader, const json_t *row)
{
    const char *name = json_string_value(json_object_get(row, "name"));
    const char *text = json_string_value(json_object_get(row, "guid"));
    uint64_t guid = 0;
    return name && (!text || json_parse_guid(text, &guid)) &&
           builder_switch(reader->builder, guid, name) == reader->switches++;
}

static bool read_rate(const json_t *row, size_t column, struct link_rate *rate)
{
    int lanes, mbit;
    if (!read_number(row, column, 0, UINT8_MAX, &lanes) ||
        !read_number(row, column + 1, 0, INT32_MAX, &mbit))
        return false;
    *rate = (struct link_rate){mbit, (uint8_t)lanes};
    return true;
}

static bool read_link(struct reader *reader, const json_t *row)
{
    struct fabric_link link;
    for (size_t end = 0; end < 2; end++)
        if (!read_number(row, 2 * end, 0, reader->switches - 1, &link.ends[end]) ||
            !read_number(row, 2 * end + 1, 0, FABRIC_MAX_PORT_NUMBER, &link.ports[end]))
            return false;
    if (!read_rate(row, 4, &link.rate))
        return false;
    builder_link(reader->builder, link);
    return true;
}

static bool read_port(struct reader *reader, const json_t *row)
{
    const char *guid = json_string_value(json_array_get(row, 3));
    struct fabric_port port = {.device = (char *)json_string_value(json_array_get(row, 1)),
                               .leaf_port_name = (char *)json_string_value(json_array_get(row, 8))};
    if (!read_number(row, 0, -1, reader->hosts - 1, &port.host) || !port.device ||
        !read_number(row, 2, 0, FABRIC_MAX_PORT_NUMBER, &port.number) || !guid ||
        !json_parse_guid(guid, &port.guid) ||
        !read_number(row, 4, -1, reader->switches - 1, &port.leaf) ||
        !read_number(row, 5, 0, FABRIC_MAX_PORT_NUMBER, &port.leaf_port) ||
        !read_rate(row, 6, &port.rate))
        return false;
    builder_port(reader->builder, port);
    return true;
}

static int read_block_sizes(struct reader *reader, const json_t *list, struct error *error)
{
    int sizes[FABRIC_MAX_BLOCK_SIZES];
    for (size_t i = 0; i < json_array_size(list); i++)
        if (i == FABRIC_MAX_BLOCK_SIZES || !read_number(list, i, 0, HOSTLIST_MAX_HOSTS, &sizes[i]))
            return error_set(error, "block_sizes[%zu] is not valid", i);
    builder_block_sizes(reader->builder, sizes, (int)json_array_size(list));
    return 0;
}

static int read_lists(struct reader *reader, const json_t *file, struct error *error)
{
    static const struct {
        const char *key;
        bool (*read)(struct reader *reader, const json_t *row);
    } lists[] = {
        {"blocks", read_block}, {"hosts", read_host}, {"switches", read_switch},
        {"links", read_link},   {"ports", read_port},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        const json_t *list = json_object_get(file, lists[i].key);
        if (!json_is_array(list))
            return error_set(error, "the list \"%s\" is missing", lists[i].key);
        for (size_t row = 0; row < json_array_size(list); row++)
            if (!lists[i].read(reader, json_array_get(list, row)) &&
                !builder_failed(reader->builder))
                return error_set(
                    error, "%s[%zu] is not valid; write the snapshot again with coll-topo discover",
                    lists[i].key, row);
    }
    return read_block_sizes(reader, json_object_get(file, "block_sizes"), error);
}

struct fabric *read_snapshot(const json_t *file, const char *name, struct error *error)
{
    struct reader reader = {.builder =
                                builder_create(json_is_true(json_object_get(file, "cabled"))),
                            .block_rows = json_object_get(file, "blocks")};
    bool failed = json_check_version(file, error) < 0 || read_lists(&reader, file, error) < 0;
    if (failed)
        error_prepend(error, "%s: ", name);
    return reader_finish(reader.builder, failed ? -1 : 0, name, error);
}
