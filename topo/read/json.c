/* Text that holds JSON values, one after another, as the output of several commands or hosts does.
 * Each is told by its keys. */
#include "topo/base/array.h"
#include "topo/read/formats.h"
#include "topo/util/text.h"

#define MAX_JSON_SIZE (256 << 20)

struct reader {
    struct source *source;
    const char *name;
    int line;  /* on which the value starts */
    int known; /* values so far that were of use */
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

int read_json(struct source *source, char *text, const char *name, struct error *error)
{
    struct reader reader = {source, name, .line = 1, .error = error};
    size_t length = strlen(text);
    if (length > MAX_JSON_SIZE)
        return error_set(error, "%s: larger than the limit of %d MiB for JSON", name,
                         MAX_JSON_SIZE >> 20);
    int result = read_values(&reader, text, text + length);
    if (result == 0 && reader.known == 0)
        return error_set(
            error, "%s: this JSON has no \"kind\" of \"node\" or \"fabric\", and no \"pairs\"",
            name);
    return result;
}
