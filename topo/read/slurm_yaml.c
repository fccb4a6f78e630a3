/* topology.yaml: a list of named topologies. The cluster's default is read, and with it the first
 * of the other kind, so that a tree and blocks describe the hosts together. */
#include <yaml.h>

#include "topo/base/array.h"
#include "topo/read/readers.h"
#include "topo/read/slurm.h"
#include "topo/util/text.h"

#define MAX_DEPTH 64

struct reader {
    struct slurm_topology topology;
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
    reader->topology.line = (int)node->start_mark.line + 1;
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

static yaml_node_t *choose(struct reader *reader, const yaml_node_t *root, const char *kind)
{
    yaml_node_t *chosen = NULL, *entry;
    for (int i = 0; (entry = item(reader, root, i)); i++) {
        yaml_node_t *body = member(reader, entry, kind);
        const char *is_default = text_of(member(reader, entry, "cluster_default"));
        if (body && is_default &&
            (!strcasecmp(is_default, "true") || !strcasecmp(is_default, "yes")))
            return body;
        chosen = chosen ? chosen : body;
    }
    return chosen;
}

static int read_topologies(struct reader *reader)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    const yaml_node_t *tree = choose(reader, root, "tree"), *block = choose(reader, root, "block");
    if (!tree && !block && !choose(reader, root, "flat"))
        return error_set(reader->error, "no topology here is a tree, block or flat one");
    if (tree && read_tree(reader, tree) < 0)
        return -1;
    return block ? read_blocks(reader, block) : 0;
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
    static const char *const keys[] = {"topology:", "switch:", "block:", "nodes:", "children:"};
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

struct fabric *read_slurm_yaml(char *text, const char *name, struct error *error)
{
    struct reader reader = {{.builder = builder_create(false), .line = 1}, .error = error};
    yaml_parser_t parser;
    int result;
    drop_trailer(text);
    if (nests_too_deep(text)) {
        result = error_set(error, "brackets nest deeper than the limit of %d", MAX_DEPTH);
    } else if (!yaml_parser_initialize(&parser)) {
        result = error_no_memory(error);
    } else {
        yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
        if (yaml_parser_load(&parser, &reader.document)) {
            result = read_topologies(&reader);
            yaml_document_delete(&reader.document);
        } else {
            reader.topology.line = (int)parser.problem_mark.line + 1;
            result = error_set(error, "not valid YAML: %s", parser.problem ? parser.problem : "");
        }
        yaml_parser_delete(&parser);
    }
    if (result < 0)
        error_prepend(error, "%s:%d: ", name, reader.topology.line);
    return slurm_finish(&reader.topology, result, name, error);
}
