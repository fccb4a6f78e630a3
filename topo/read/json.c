/* Text that holds JSON values, one after another, as the output of several commands or hosts does.
 * Each is told by its keys. */
#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/hostlist.h"
#include "topo/read/cloud.h"
#include "topo/read/formats.h"
#include "topo/read/lldp.h"

#define MAX_JSON_SIZE (256 << 20)

struct reader {
    struct source *source;
    const char *name;
    int line;  /* on which the value starts */
    int known; /* values so far that were of use */
    struct cloud cloud;
    bool wants_places;
    struct lldp_system system; /* whose neighbours the next value may list */
    struct error *error;
};

static int read_node(struct reader *reader, const json_t *value)
{
    struct node *node = node_from_json(value, reader->error);
    if (!node)
        return error_prefix(reader->error, "%s: ", reader->name);
    return source_add_node(reader->source, node, reader->error);
}

static int read_nodes(struct reader *reader, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (read_node(reader, json_array_get(list, i)) < 0)
            return -1;
    return 0;
}

static int read_cloud(struct reader *reader, const json_t *value)
{
    struct cloud *cloud = &reader->cloud;
    if (!cloud->builder && !(cloud->builder = builder_create(false)))
        return error_no_memory(reader->error);
    builder_unique_names(cloud->builder);
    reader->wants_places |= !cloud_lists_names(value);
    if (cloud_lists_names(value))
        cloud_read_names(cloud, value);
    else if (cloud_read_places(cloud, value, reader->error) < 0)
        return error_prefix(reader->error, "%s:%d: ", reader->name, reader->line);
    return 0;
}

static int read_lldp(struct reader *reader, const json_t *value)
{
    if (!reader->system.name[0])
        return error_set(
            reader->error,
            "%s:%d: nothing says which host has these neighbours; save them as HOST.json, run "
            "lldpctl through pdsh, or put the output of lldpcli -f json show chassis before them",
            reader->name, reader->line);
    /* A fabric of its own, since it takes a merge to tell that two switches list one cable. */
    struct builder *builder = builder_create(true);
    int result = lldp_read_neighbours(builder, &reader->system, value, reader->error);
    if (result < 0)
        error_prepend(reader->error, "%s:%d: ", reader->name, reader->line);
    reader->system = (struct lldp_system){0};
    return source_add_fabric(
        reader->source, reader_finish(builder, result, reader->name, reader->error), reader->error);
}

static bool is_kind(const json_t *value, const char *kind)
{
    const char *stated = json_string_value(json_object_get(value, "kind"));
    return stated && strcmp(stated, kind) == 0;
}

static int read_value(struct reader *reader, const json_t *value)
{
    struct error *error = reader->error;
    reader->known++;
    if (is_kind(value, "fabric"))
        return source_add_fabric(reader->source, read_snapshot(value, reader->name, error), error);
    if (is_kind(value, "node") || json_object_get(value, "pairs"))
        return read_node(reader, value);
    if (is_kind(value, "nodes"))
        return read_nodes(reader, json_object_get(value, "nodes"));
    if (cloud_lists_names(value) || cloud_lists_places(value))
        return read_cloud(reader, value);
    if (lldp_lists_neighbours(value))
        return read_lldp(reader, value);
    lldp_read_chassis(&reader->system, value);
    reader->known--;
    return 0;
}

static int read_values(struct reader *reader, char *text, const char *end)
{
    while (*text) {
        char *next;
        if (!format_is_json(text)) {
            next = line_after(text);
        } else {
            json_error_t fault;
            json_t *value = json_loadb(text, end - text,
                                       JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &fault);
            if (!value)
                return error_set(reader->error, "%s:%d: %s", reader->name,
                                 reader->line + MAX(fault.line, 1) - 1, fault.text);
            int result = read_value(reader, value);
            json_decref(value);
            if (result < 0)
                return -1;
            next = text + fault.position;
        }
        for (; text < next; text++)
            reader->line += *text == '\n';
    }
    return 0;
}

static int finish_cloud(struct reader *reader, int result)
{
    const struct cloud *cloud = &reader->cloud;
    struct error *error = reader->error;
    if (result == 0 && reader->wants_places && cloud->placed == 0)
        result =
            error_set(error,
                      "%s: no instance here has \"NetworkNodes\" or a \"physicalHostTopology\"; "
                      "clouds state those only for running instances of some types",
                      reader->name);
    if (cloud->more_pages)
        builder_warn(cloud->builder,
                     "%s: this is not the last page of the list, so instances are missing",
                     reader->name);
    /* A merge gives the instances their host names. */
    struct fabric *places = reader_finish(cloud->builder, result, reader->name, error);
    struct fabric *named =
        places ? fabric_merge((const struct fabric *[]){places}, 1, error) : NULL;
    fabric_destroy(places);
    return source_add_fabric(reader->source, named, error);
}

int read_json(struct source *source, char *text, const char *name, struct error *error)
{
    struct reader reader = {source, name, .line = 1, .error = error};
    size_t length = strlen(text);
    if (length > MAX_JSON_SIZE)
        return error_set(error, "%s: larger than the limit of %d MiB for JSON", name,
                         MAX_JSON_SIZE >> 20);
    if (source->host)
        TEXT_COPY(reader.system.name, source->host);
    else if (strcmp(name, "-") != 0 && strncmp(name, "/dev/", 5) != 0)
        text_file_stem(reader.system.name, sizeof reader.system.name, name);
    int result = read_values(&reader, text, text + length);
    if (reader.cloud.builder)
        result = finish_cloud(&reader, result);
    if (result == 0 && reader.known == 0)
        return error_set(error,
                         "%s: this JSON is not coll-topo's, with a \"kind\" or \"pairs\", nor "
                         "lldpctl's, nor a list of AWS or Google Cloud instances",
                         name);
    return result;
}
