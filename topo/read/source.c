#include "topo/read/source.h"

#include <ctype.h>

#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/text.h"
#include "topo/read/formats.h"
#include "topo/read/prefix.h"

int source_add_node(struct source *source, struct node *node, struct error *error)
{
    if (!node)
        return -1;
    if (ARRAY_RESERVE(&source->nodes, &source->node_room, source->node_count + 1) < 0) {
        node_destroy(node);
        return error_no_memory(error);
    }
    source->nodes[source->node_count++] = node;
    return 0;
}

int source_add_fabric(struct source *source, struct fabric *fabric, struct error *error)
{
    if (!fabric)
        return -1;
    if (ARRAY_RESERVE(&source->fabrics, &source->fabric_room, source->fabric_count + 1) < 0) {
        fabric_destroy(fabric);
        return error_no_memory(error);
    }
    source->fabrics[source->fabric_count++] = fabric;
    return 0;
}

int source_merge_fabrics(struct source *source, int first, struct error *error)
{
    if (source->fabric_count - first < 2)
        return 0;
    struct fabric *merged = fabric_merge((const struct fabric *const *)source->fabrics + first,
                                         source->fabric_count - first, error);
    while (source->fabric_count > first)
        fabric_destroy(source->fabrics[--source->fabric_count]);
    return source_add_fabric(source, merged, error);
}

void source_clear(struct source *source)
{
    for (int i = 0; i < source->node_count; i++)
        node_destroy(source->nodes[i]);
    for (int i = 0; i < source->fabric_count; i++)
        fabric_destroy(source->fabrics[i]);
    free(source->nodes);
    free(source->fabrics);
    *source = (struct source){0};
}

static int read_as(struct source *source, const struct format *format, char *text, const char *name,
                   struct error *error)
{
    source->format = format->name;
    if (format->read_fabric)
        return source_add_fabric(source, format->read_fabric(text, name, error), error);
    if (format->read_several)
        return format->read_several(source, text, name, error);
    struct draft *draft = draft_create();
    int result = draft ? format->read_node(draft, text, name, error) : error_no_memory(error);
    return source_add_node(source, reader_finish_node(draft, result, name, error), error);
}

/* pdsh and clush label lines with the host, and srun and mpirun with a number. */
static bool names_a_host(const char *label)
{
    const char *at = label;
    while (isalnum((unsigned char)*at) || (*at && strchr("-_.", *at)))
        at++;
    return !*at && label[strspn(label, "0123456789")];
}

/* Lines of no known format, such as srun's own messages, are passed over. */
static int read_stream(struct source *source, const struct stream *stream, const char *name,
                       struct error *error)
{
    char *text = stream->text;
    const struct format *format = format_detect(&text);
    int nodes = source->node_count, fabrics = source->fabric_count;
    const char *host = names_a_host(stream->label) ? stream->label : "";
    source->host = stream->label[0] ? host : NULL;
    if (format && read_as(source, format, text, name, error) < 0) {
        stream_renumber(stream, name, error);
        return -1;
    }
    for (; nodes < source->node_count; nodes++) {
        stream_renumber(stream, name, &source->nodes[nodes]->warning);
        if (!source->nodes[nodes]->name[0])
            TEXT_COPY(source->nodes[nodes]->name, host);
    }
    for (; fabrics < source->fabric_count; fabrics++)
        stream_renumber(stream, name, &source->fabrics[fabrics]->warning);
    return 0;
}

static int read_prefixed(struct source *source, char *text, const char *name, struct error *error)
{
    struct streams streams = {0};
    int depth = format_prefix_depth(text);
    int result = depth > 0 && streams_split(&streams, text, depth) < 0 ? error_no_memory(error) : 0;
    for (size_t i = 0; i < streams.count && result == 0; i++)
        result = read_stream(source, &streams.items[i], name, error);
    source->host = NULL;
    streams_clear(&streams);
    return result;
}

static int refuse_unknown(const char *text, const char *name, struct error *error)
{
    if (!text[strspn(text, " \t\n")])
        return error_set(error, "%s: the file is empty", name);
    return error_set(
        error,
        "%s: no topology found; expected one of the formats that coll-topo show --help lists",
        name);
}

static int parse_any(struct source *source, char *text, const char *name, struct error *error)
{
    int nodes = source->node_count, fabrics = source->fabric_count;
    text_clean(text);
    const struct format *format = format_detect(&text);
    int result = format ? read_as(source, format, text, name, error)
                        : read_prefixed(source, text, name, error);
    if (result < 0 && error) { /* It may quote the file. */
        struct error raw = *error;
        TEXT_COPY(error->text, raw.text);
    }
    if (result < 0)
        return -1;
    if (source->node_count == nodes && source->fabric_count == fabrics)
        return refuse_unknown(text, name, error);
    return source_merge_fabrics(source, fabrics, error) < 0 ? error_prefix(error, "%s: ", name) : 0;
}

static int refuse_unclassified(const struct source *source, int first, const char *name,
                               struct error *error)
{
    for (int i = first; i < source->node_count; i++)
        if (source->nodes[i]->unclassified)
            return error_set(
                error,
                "%s: its devices have no class, so it does not say which are GPUs and which "
                "NICs; on that machine, run coll-topo show --override with it, or have NCCL "
                "write a full one with NCCL_TOPO_DUMP_FILE",
                name);
    return 0;
}

int source_parse(struct source *source, char *text, const char *name, struct error *error)
{
    int first = source->node_count;
    if (parse_any(source, text, name, error) < 0)
        return -1;
    return refuse_unclassified(source, first, name, error);
}

static int read_with(int (*parse)(struct source *, char *, const char *, struct error *),
                     struct source *source, const char *path, struct error *error)
{
    char *text = file_read_text(path, READ_MAX_FILE_SIZE, NULL, error);
    int result = text ? parse(source, text, path, error) : -1;
    free(text);
    return result;
}

int source_read(struct source *source, const char *path, struct error *error)
{
    return read_with(source_parse, source, path, error);
}

/* These two end the reading of a source whose work so far gave `result`. */
static struct node *take_node(struct source *source, int result, const char *name,
                              struct error *error)
{
    struct node *node = NULL;
    if (result == 0 && source->node_count == 0) {
        error_format(error, "%s: this describes a fabric (%s), but a node is needed", name,
                     source->format);
    } else if (result == 0) {
        node = source->nodes[0];
        source->nodes[0] = NULL;
    }
    source_clear(source);
    return node;
}

static struct fabric *take_fabric(struct source *source, int result, const char *name,
                                  struct error *error)
{
    struct fabric *fabric = NULL;
    if (result == 0 && source->fabric_count == 0)
        error_format(error, "%s: this describes a node (%s), but a fabric is needed", name,
                     source->format);
    else if (result == 0)
        fabric = source->fabrics[--source->fabric_count];
    source_clear(source);
    return fabric;
}

struct node *node_read(const char *path, struct error *error)
{
    struct source source = {0};
    return take_node(&source, source_read(&source, path, error), path, error);
}

struct node *node_read_override(const char *path, struct error *error)
{
    struct source source = {0};
    return take_node(&source, read_with(parse_any, &source, path, error), path, error);
}

struct fabric *fabric_read(const char *path, struct error *error)
{
    struct source source = {0};
    return take_fabric(&source, read_with(parse_any, &source, path, error), path, error);
}

struct fabric *fabric_parse(const char *text, const char *name, struct error *error)
{
    if (!text[strspn(text, " \t\n")] || strstr(text, "No topology information"))
        return builder_finish(builder_create(false), error);
    struct source source = {0};
    char *copy = strdup(text);
    int result = copy ? parse_any(&source, copy, name, error) : error_no_memory(error);
    free(copy);
    return take_fabric(&source, result, name, error);
}
