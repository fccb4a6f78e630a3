#include "topo/read/source.h"

#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/read/readers.h"
#include "topo/util/text.h"

#define MAX_FILE_SIZE (1024 << 20)
#define MAX_JSON_SIZE (256 << 20)

struct format {
    const char *name;
    bool (*starts_at)(char *line); /* whether a line gives the format away */
    struct fabric *(*read_fabric)(char *text, const char *name, struct error *error);
    int (*read_node)(struct draft *draft, char *text, const char *name, struct error *error);
};

static bool is_ibnetdiscover(char *line)
{
    int ports;
    return scan_word(&line, "vendid=") ||
           ((scan_word(&line, "Switch") || scan_word(&line, "Ca")) &&
            scan_number(&line, 9999, &ports) && scan_word(&line, "\""));
}

static bool is_ibnetdiscover_ports(char *line)
{
    int number;
    return (scan_word(&line, "SW") || scan_word(&line, "CA")) &&
           scan_number(&line, 1 << 24, &number) && scan_number(&line, 9999, &number) &&
           scan_word(&line, "0x");
}

static bool is_slurm_conf(char *line)
{
    return (scan_word(&line, "SwitchName") || scan_word(&line, "BlockName") ||
            scan_word(&line, "BlockSizes")) &&
           scan_word(&line, "=");
}

static bool is_slurm_yaml(char *line)
{
    scan_word(&line, "-");
    return scan_word(&line, "topology:") || scan_word(&line, "cluster_default:");
}

static bool starts_element(char *line, const char *tag)
{
    if (scan_word(&line, "<?xml") || scan_word(&line, "<!DOCTYPE"))
        return memmem(line, strcspn(line, "\n"), tag, strlen(tag)) != NULL;
    return scan_word(&line, tag) && strchr(" \t\n>", *line);
}

static bool is_hwloc_xml(char *line)
{
    return starts_element(line, "<topology");
}

static bool is_nccl_xml(char *line)
{
    return starts_element(line, "<system");
}

static bool is_nvidia_smi(char *line)
{
    return scan_word(&line, "GPU0") && *line != ':';
}

static bool is_json(char *line)
{
    return scan_word(&line, "{") && strchr("\"}", line[strspn(line, " \t\n")]);
}

static const struct format formats[] = {
    {"ibnetdiscover", is_ibnetdiscover, read_ibnetdiscover, NULL},
    {"ibnetdiscover -p", is_ibnetdiscover_ports, read_ibnetdiscover_ports, NULL},
    {"Slurm topology", is_slurm_conf, read_slurm_conf, NULL},
    {"topology.yaml", is_slurm_yaml, read_slurm_yaml, NULL},
    {"hwloc XML", is_hwloc_xml, NULL, read_hwloc_xml},
    {"NCCL XML", is_nccl_xml, NULL, read_nccl_xml},
    {"nvidia-smi topo -m", is_nvidia_smi, NULL, read_nvidia_smi},
    {"coll-topo JSON", is_json, NULL, NULL},
};

/* The format of the first line that gives one away. What is above that line is a banner or a
 * comment, which is reduced to its line ends so that line numbers hold. */
static const struct format *detect(char **text)
{
    size_t lines = 0;
    for (char *line = *text; *line; lines++) {
        for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
            if (!formats[i].starts_at(line))
                continue;
            /* A mistyped first line of topology.conf must be reported, not taken for a banner. */
            if (formats[i].read_fabric != read_slurm_conf && !formats[i].read_node)
                *text = memset(line - lines, '\n', lines);
            return &formats[i];
        }
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    return NULL;
}

struct fabric *reader_finish(struct builder *builder, int result, const char *name,
                             struct error *error)
{
    if (result < 0) {
        builder_destroy(builder);
        return NULL;
    }
    struct fabric *fabric = builder_finish(builder, error);
    if (!fabric)
        error_prepend(error, "%s: ", name);
    return fabric;
}

static void parse_json(struct source *source, char *text, const char *name, struct error *error)
{
    if (strlen(text) > MAX_JSON_SIZE) {
        error_format(error, "%s: larger than the limit of %d MiB for JSON", name,
                     MAX_JSON_SIZE >> 20);
        return;
    }
    struct rows rows;
    json_error_t fault = {.text = "out of memory"};
    char *rest = rows_set_aside(text, &rows);
    json_t *file = rest ? json_loads(rest, JSON_REJECT_DUPLICATES, &fault) : NULL;
    free(rest);
    const char *kind = json_string_value(json_object_get(file, "kind"));
    if (!file)
        error_format(error, "%s:%d: %s", name, fault.line, fault.text);
    else if (kind && strcmp(kind, "fabric") == 0)
        source->fabric = read_snapshot(file, &rows, name, error);
    else if (kind ? strcmp(kind, "node") != 0 : !json_object_get(file, "pairs"))
        error_format(error,
                     "%s: this JSON has no \"kind\" of \"node\" or \"fabric\", and no \"pairs\"",
                     name);
    else if (!(source->node = node_from_json(file, error)))
        error_prepend(error, "%s: ", name);
    json_decref(file);
}

static struct node *parse_node(const struct format *format, char *text, const char *name,
                               struct error *error)
{
    struct draft *draft = draft_create();
    if (!draft)
        error_format(error, "out of memory");
    else if (format->read_node(draft, text, name, error) == 0)
        return draft_finish(draft, name, error);
    draft_destroy(draft);
    return NULL;
}

static int refuse_unknown(const char *text, const char *name, struct error *error)
{
    if (!text[strspn(text, " \t\n")])
        return error_set(error, "%s: the file is empty", name);
    return error_set(error,
                     "%s: no topology found; expected hwloc or NCCL XML, topology.conf, "
                     "topology.yaml, or the output of nvidia-smi topo -m, ibnetdiscover, scontrol "
                     "show topology or coll-topo discover",
                     name);
}

static int parse_any(struct source *source, char *text, const char *name, struct error *error)
{
    *source = (struct source){0};
    text_clean(text);
    const struct format *format = detect(&text);
    if (!format)
        return refuse_unknown(text, name, error);
    source->format = format->name;
    if (format->read_fabric)
        source->fabric = format->read_fabric(text, name, error);
    else if (format->read_node)
        source->node = parse_node(format, text, name, error);
    else
        parse_json(source, text, name, error);
    if (source->node || source->fabric)
        return 0;
    if (error) { /* It may quote the file. */
        struct error raw = *error;
        TEXT_COPY(error->text, raw.text);
    }
    return -1;
}

static int refuse_unclassified(struct source *source, const char *name, struct error *error)
{
    if (!source->node || !source->node->unclassified)
        return 0;
    source_clear(source);
    return error_set(error,
                     "%s: its devices have no class, so it does not say which are GPUs and which "
                     "NICs; on that machine, run coll-topo show --override with it, or have NCCL "
                     "write a full one with NCCL_TOPO_DUMP_FILE",
                     name);
}

int source_parse(struct source *source, char *text, const char *name, struct error *error)
{
    if (parse_any(source, text, name, error) < 0)
        return -1;
    return refuse_unclassified(source, name, error);
}

static int read_any(struct source *source, const char *path, struct error *error)
{
    char *text = file_read_text(path, MAX_FILE_SIZE, NULL, error);
    *source = (struct source){0};
    int result = text ? parse_any(source, text, path, error) : -1;
    free(text);
    return result;
}

int source_read(struct source *source, const char *path, struct error *error)
{
    return read_any(source, path, error) < 0 ? -1 : refuse_unclassified(source, path, error);
}

void source_clear(struct source *source)
{
    node_destroy(source->node);
    fabric_destroy(source->fabric);
    *source = (struct source){0};
}

static struct node *only_node(struct source *source, const char *name, struct error *error)
{
    if (source->fabric)
        error_format(error, "%s: this describes a fabric (%s), but a node is needed", name,
                     source->format);
    fabric_destroy(source->fabric);
    return source->node;
}

static struct fabric *only_fabric(struct source *source, const char *name, struct error *error)
{
    if (source->node)
        error_format(error, "%s: this describes a node (%s), but a fabric is needed", name,
                     source->format);
    node_destroy(source->node);
    return source->fabric;
}

struct node *node_read(const char *path, struct error *error)
{
    struct source source;
    return source_read(&source, path, error) < 0 ? NULL : only_node(&source, path, error);
}

struct node *node_read_override(const char *path, struct error *error)
{
    struct source source;
    return read_any(&source, path, error) < 0 ? NULL : only_node(&source, path, error);
}

struct fabric *fabric_read(const char *path, struct error *error)
{
    struct source source;
    return read_any(&source, path, error) < 0 ? NULL : only_fabric(&source, path, error);
}

struct fabric *fabric_parse(const char *text, const char *name, struct error *error)
{
    if (!text[strspn(text, " \t\r\n")] || strstr(text, "No topology information"))
        return builder_finish(builder_create(false), error);
    struct source source;
    char *copy = strdup(text);
    int result = copy ? parse_any(&source, copy, name, error) : error_no_memory(error);
    free(copy);
    return result < 0 ? NULL : only_fabric(&source, name, error);
}
