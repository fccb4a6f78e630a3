/* topology.yaml: a list of named topologies. Each is read as a fabric, and they are merged, with
 * the cluster's default first. */
#include <yaml.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/read/readers.h"
#include "topo/read/slurm.h"

#define MAX_DEPTH 64
#define MAX_TOPOLOGIES 1024
#define TYPES "tree, block, ring, torus3d and flat"

struct reader {
    struct slurm_topology topology; /* the one being read */
    struct source read;
    bool any_known;
    yaml_document_t document;
    struct error *error;
};

static const char *text_of(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static yaml_node_t *member(struct reader *reader, const yaml_node_t *map, const char *key)
{
    if (!map || map->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top;
         pair++) {
        const char *name = text_of(yaml_document_get_node(&reader->document, pair->key));
        if (name && strcasecmp(name, key) == 0)
            return yaml_document_get_node(&reader->document, pair->value);
    }
    return NULL;
}

/* Also makes that item's line the one that errors name. */
static yaml_node_t *item(struct reader *reader, const yaml_node_t *list, int index)
{
    if (!list || list->type != YAML_SEQUENCE_NODE ||
        index >= list->data.sequence.items.top - list->data.sequence.items.start)
        return NULL;
    yaml_node_t *node =
        yaml_document_get_node(&reader->document, list->data.sequence.items.start[index]);
    reader->topology.at.line = (int)node->start_mark.line + 1;
    return node;
}

static int read_text(struct reader *reader, const yaml_node_t *map, const char *key,
                     const char **text)
{
    const yaml_node_t *node = member(reader, map, key);
    *text = text_of(node);
    if (node && !*text)
        return error_set(reader->error, "\"%s\" must be text, such as n[1-4]", key);
    if (*text && !**text)
        *text = NULL;
    return 0;
}

static int read_tree(struct reader *reader, const yaml_node_t *tree)
{
    const yaml_node_t *list = member(reader, tree, "switches"), *entry;
    if (!item(reader, list, 0))
        return error_set(reader->error, "a tree needs a list of \"switches\"");
    for (int i = 0; (entry = item(reader, list, i)); i++) {
        const char *name, *nodes, *children;
        if (read_text(reader, entry, "switch", &name) < 0 ||
            read_text(reader, entry, "nodes", &nodes) < 0 ||
            read_text(reader, entry, "children", &children) < 0)
            return -1;
        if (!member(reader, entry, "nodes") && !children)
            return error_set(reader->error, "a switch has neither \"nodes\" nor \"children\"");
        if (slurm_add_switch(&reader->topology, name ? name : "", nodes, children, reader->error) <
            0)
            return -1;
    }
    return 0;
}

static int read_blocks(struct reader *reader, const yaml_node_t *block)
{
    const yaml_node_t *list = member(reader, block, "block_sizes"), *entry;
    int sizes[FABRIC_MAX_BLOCK_SIZES], count = 0;
    for (; (entry = item(reader, list, count)); count++) {
        char *text = (char *)text_of(entry);
        if (count == FABRIC_MAX_BLOCK_SIZES || !text ||
            !scan_number(&text, HOSTLIST_MAX_HOSTS, &sizes[count]) || *text)
            return error_set(reader->error, "\"block_sizes\" takes up to %d numbers",
                             FABRIC_MAX_BLOCK_SIZES);
    }
    builder_block_sizes(reader->topology.builder, sizes, count);
    list = member(reader, block, "blocks");
    if (!list || list->type != YAML_SEQUENCE_NODE)
        return error_set(reader->error, "a block topology needs a list of \"blocks\"");
    for (int i = 0; (entry = item(reader, list, i)); i++) {
        const char *name, *nodes;
        if (member(reader, entry, "block") && !member(reader, entry, "nodes") &&
            entry->data.mapping.pairs.top - entry->data.mapping.pairs.start > 1)
            return error_set(reader->error, "a block has an unknown key in place of \"nodes\"");
        if (read_text(reader, entry, "block", &name) < 0 ||
            read_text(reader, entry, "nodes", &nodes) < 0 ||
            slurm_add_block(&reader->topology, name ? name : "", nodes, reader->error) < 0)
            return -1;
    }
    return 0;
}

static int read_rings(struct reader *reader, const yaml_node_t *body)
{
    const yaml_node_t *list = member(reader, body, "rings"), *entry;
    if (!item(reader, list, 0))
        return error_set(reader->error, "a ring topology needs a list of \"rings\"");
    for (int i = 0; (entry = item(reader, list, i)); i++) {
        const char *name, *nodes;
        if (read_text(reader, entry, "ring", &name) < 0 ||
            read_text(reader, entry, "nodes", &nodes) < 0 ||
            slurm_add_ring(&reader->topology, name ? name : "", nodes, reader->error) < 0)
            return -1;
    }
    return 0;
}

/* What is absent is 0. */
static int read_point(struct reader *reader, const yaml_node_t *map, const char *key,
                      int point[TORUS_DIMS])
{
    static const char *const axes[TORUS_DIMS] = {"x", "y", "z"};
    for (int i = 0; i < TORUS_DIMS; i++) {
        char *text = (char *)text_of(member(reader, member(reader, map, key), axes[i]));
        point[i] = 0;
        if (text && (!scan_number(&text, HOSTLIST_MAX_HOSTS, &point[i]) || *text))
            return error_set(reader->error, "\"%s\" takes the numbers x, y and z", key);
    }
    return 0;
}

/* Without regions, a torus's own "dims" and "nodes" are its one region. */
static int read_region(struct reader *reader, const yaml_node_t *entry, int torus,
                       const int dims[TORUS_DIMS])
{
    struct slurm_region region;
    if (read_point(reader, entry, "anchor", region.anchor) < 0 ||
        read_point(reader, entry, "dims", region.dims) < 0 ||
        read_text(reader, entry, "nodes", &region.nodes) < 0)
        return -1;
    return region.nodes ? slurm_fill_region(&reader->topology, torus, dims, &region, reader->error)
                        : 0;
}

static int read_toruses(struct reader *reader, const yaml_node_t *body)
{
    const yaml_node_t *list = member(reader, body, "toruses"), *entry, *region;
    if (!item(reader, list, 0))
        return error_set(reader->error, "a torus3d topology needs a list of \"toruses\"");
    for (int i = 0; (entry = item(reader, list, i)); i++) {
        const char *name;
        int dims[TORUS_DIMS];
        if (read_text(reader, entry, "name", &name) < 0 ||
            read_point(reader, entry, "dims", dims) < 0)
            return -1;
        int torus = slurm_add_torus(&reader->topology, name ? name : "", dims, NULL, reader->error);
        if (torus < 0 || read_region(reader, entry, torus, dims) < 0)
            return -1;
        for (int j = 0; (region = item(reader, member(reader, entry, "regions"), j)); j++) {
            const char *nodes = text_of(member(reader, region, "nodes"));
            if (!member(reader, region, "nodes") || (nodes && !*nodes))
                return error_set(reader->error, "a region has no \"nodes\"");
            if (read_region(reader, region, torus, dims) < 0)
                return -1;
        }
    }
    return 0;
}

static int read_topology(struct reader *reader, const yaml_node_t *entry)
{
    static const struct {
        const char *key;
        int (*read)(struct reader *reader, const yaml_node_t *body);
    } types[] = {{"tree", read_tree},
                 {"block", read_blocks},
                 {"ring", read_rings},
                 {"torus3d", read_toruses}};
    struct slurm_topology *topology = &reader->topology;
    *topology =
        (struct slurm_topology){builder_create(false), topology->at, .names = topology->names};
    bool known = member(reader, entry, "flat") != NULL;
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(types); i++) {
        const yaml_node_t *body = member(reader, entry, types[i].key);
        known |= body != NULL;
        result = body ? types[i].read(reader, body) : 0;
    }
    if (result < 0)
        error_prepend(reader->error, "%s:%d: ", topology->at.file, topology->at.line);
    if (!known && member(reader, entry, "topology"))
        builder_warn(topology->builder,
                     "%s:%d: this topology is of none of the types " TYPES ", and is left out",
                     topology->at.file, topology->at.line);
    reader->any_known |= known;
    return source_add_fabric(&reader->read,
                             slurm_finish(topology, result, topology->at.file, reader->error),
                             reader->error);
}

static bool is_default(struct reader *reader, const yaml_node_t *entry)
{
    const char *text = text_of(member(reader, entry, "cluster_default"));
    return text && (!strcasecmp(text, "true") || !strcasecmp(text, "yes"));
}

static int read_topologies(struct reader *reader)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document), *entry;
    const struct slurm_place *at = &reader->topology.at;
    if (item(reader, root, MAX_TOPOLOGIES))
        return error_set(reader->error, "%s:%d: more than the limit of %d topologies", at->file,
                         at->line, MAX_TOPOLOGIES);
    for (int defaults = 1; defaults >= 0; defaults--)
        for (int i = 0; (entry = item(reader, root, i)); i++)
            if (is_default(reader, entry) == defaults && read_topology(reader, entry) < 0)
                return -1;
    if (!reader->any_known)
        return error_set(reader->error, "%s:%d: no topology here is of one of the types " TYPES,
                         at->file, at->line);
    if (source_merge_fabrics(&reader->read, 0, reader->error) < 0)
        return error_prefix(reader->error, "%s: ", at->file);
    return 0;
}

/* libyaml takes quadratic time over deep brackets. */
static bool nests_too_deep(const char *text)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '[' || *text == '{') - (depth > 0 && (*text == ']' || *text == '}'));
        if (depth > MAX_DEPTH)
            return true;
    }
    return false;
}

/* Ends the text at the first line that is no part of the list, such as a prompt, unless more of the
 * list follows: then the file is damaged, which the parser will say. */
static void drop_trailer(char *text)
{
    static const char *const keys[] = {
        "topology:", "switch:", "block:", "nodes:", "children:", "ring:", "dims:"};
    char *line = text + strspn(text, "\n"), *end = NULL;
    size_t margin = strspn(line, " ");
    for (; *line; line = line_after(line)) {
        size_t indent = strspn(line, " \t");
        char *word = line + indent;
        bool listed = scan_word(&word, "- "), keyed = false;
        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
            keyed |= scan_word(&word, keys[i]);
        if (keyed)
            end = NULL;
        else if (!end && indent <= margin && !listed && !strchr("#\n", line[indent]))
            end = line;
    }
    if (end)
        *end = '\0';
}

static int load(struct reader *reader, const char *text, const char *name)
{
    yaml_parser_t parser;
    if (nests_too_deep(text))
        return error_set(reader->error, "%s: brackets nest deeper than the limit of %d", name,
                         MAX_DEPTH);
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(reader->error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    int result = 0;
    if (!yaml_parser_load(&parser, &reader->document))
        result = error_set(reader->error, "%s:%zu: not valid YAML: %s", name,
                           parser.problem_mark.line + 1, parser.problem ? parser.problem : "");
    yaml_parser_delete(&parser);
    return result;
}

struct fabric *read_slurm_yaml(char *text, const char *name, struct error *error)
{
    struct reader reader = {{.at = {name, 1}}, .error = error};
    struct fabric *fabric = NULL;
    drop_trailer(text);
    if (load(&reader, text, name) < 0)
        return NULL;
    if (read_topologies(&reader) == 0)
        fabric = reader.read.fabrics[--reader.read.fabric_count];
    yaml_document_delete(&reader.document);
    source_clear(&reader.read);
    return fabric;
}
