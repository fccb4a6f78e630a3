#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/topology/inputs.h"
#include "topo/base/file.h"
#include "topo/base/json.h"
#include "topo/show/show.h"

struct options {
    bool json;
    const char *svg, *override;
    const char *conf; /* its kind, or "" for whichever the fabric has */
};

static int draw_node(FILE *out, const void *node)
{
    return node_draw(node, out);
}

static int draw_fabric(FILE *out, const void *fabric)
{
    return fabric_draw(fabric, out);
}

/* "show --svg dump.txt" is an easy slip, and would replace the dump with a picture of this node. */
static bool is_topology_file(const char *path)
{
    struct stat status;
    struct source source = {0};
    bool read = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                source_read(&source, path, NULL) == 0;
    source_clear(&source);
    return read;
}

static int export_conf(const struct fabric *fabric, const char *kind, struct error *error)
{
    bool blocks = *kind ? strcmp(kind, "block") == 0 : fabric->group_count == 0;
    if (blocks ? fabric->block_count == 0 : fabric->group_count == 0)
        return error_set(error, "there is nothing to export: the input puts no host %s",
                         !*kind   ? "under a switch or in a block"
                         : blocks ? "in a block"
                                  : "under a switch");
    int result = blocks ? fabric_export_blocks(fabric, stdout) : fabric_export_tree(fabric, stdout);
    return result < 0 ? error_no_memory(error) : 0;
}

static int show_fabric(struct source *inputs, const struct options *options, struct error *error)
{
    const struct fabric *fabric = inputs_merge(inputs, error);
    if (!fabric || (options->svg && file_write(options->svg, draw_fabric, fabric, error) < 0))
        return -1;
    if (options->conf)
        return export_conf(fabric, options->conf, error);
    if (options->json)
        return fabric_write_json(fabric, "-", error);
    if (cli_is_standard_stream(options->svg))
        return 0;
    for (int i = 0; i < inputs->node_count; i++) {
        node_print(inputs->nodes[i], stdout);
        putchar('\n');
    }
    return fabric_print(fabric, stdout) < 0 ? error_no_memory(error) : 0;
}

static int print_nodes_json(const struct source *inputs, struct error *error)
{
    json_t *list = json_array();
    int result = 0;
    for (int i = 0; i < inputs->node_count && result == 0; i++)
        result = json_array_append_new(list, node_to_summarised_json(inputs->nodes[i]));
    json_t *file = inputs->node_count == 1
                       ? json_incref(json_array_get(list, 0))
                       : json_pack("{s:i,s:s,s:O}", "version", TOPO_JSON_VERSION, "kind", "nodes",
                                   "nodes", list);
    result = result < 0 || !file ? error_no_memory(error) : file_write_json("-", file, error);
    json_decref(file);
    json_decref(list);
    return result;
}

static int show_nodes(const struct source *inputs, const struct options *options,
                      struct error *error)
{
    if (options->svg && inputs->node_count > 1)
        return error_set(error, "--svg draws one node or one fabric, but %d nodes were given",
                         inputs->node_count);
    if (options->svg && file_write(options->svg, draw_node, inputs->nodes[0], error) < 0)
        return -1;
    if (options->json)
        return print_nodes_json(inputs, error);
    for (int i = 0; i < inputs->node_count && !cli_is_standard_stream(options->svg); i++) {
        fputs(i ? "\n" : "", stdout);
        node_print(inputs->nodes[i], stdout);
    }
    return 0;
}

static int gather(struct source *inputs, char **paths, const struct options *options,
                  struct error *error)
{
    if (!*paths) {
        struct probe_options probe = {.nic_filter = getenv(NICS_VARIABLE),
                                      .override = options->override};
        return source_add_node(inputs, node_probe(&probe, error), error);
    }
    for (; *paths; paths++)
        if (inputs_read(inputs, *paths, error) < 0)
            return -1;
    if (!options->override)
        return 0;
    struct node *override = node_read_override(options->override, error);
    if (!override)
        return -1;
    for (int i = 0; i < inputs->node_count; i++)
        node_apply_override(inputs->nodes[i], override);
    node_destroy(override);
    return 0;
}

int command_show(int argc, char **argv)
{
    struct options options = {0};
    const struct flag flags[] = {
        {"json", 0, NULL, "print JSON, which coll-topo reads back", AS_SWITCH(&options.json)},
        {"svg", 0, "FILE", "draw a picture too", AS_TEXT(&options.svg)},
        {"topology-conf", 0, "[=KIND]", "print Slurm's topology.conf; KIND is tree or block",
         AS_TEXT(&options.conf)},
        {"override", 0, "FILE", "correct a node's PCI paths or pairings from a node file",
         AS_TEXT(&options.override)},
        {0},
    };
    const struct syntax syntax = {
        "show",
        "[OPTION...] [FILE...]",
        .about = "Describes this node, or the files; - is stdin. Formats are told by content: "
                 "hwloc XML, NCCL or RCCL XML, nvidia-smi topo -m, rocm-smi --showtopo, "
                 "ibnetdiscover, iblinkinfo, lldpctl -f json, topology.conf, topology.yaml, "
                 "scontrol show topology, the instance topology of AWS or Google Cloud with the "
                 "instances' host names, and coll-topo's own JSON. Several fabrics are merged.",
        .example = "ibnetdiscover | coll-topo show --svg fabric.svg -",
        .flags = {flags},
    };
    char **paths;
    int status = flags_parse(&syntax, argc, argv, &paths);
    if (status != GO_ON)
        return status;
    const char *kind = options.conf;
    if (kind && *kind && strcmp(kind, "tree") != 0 && strcmp(kind, "block") != 0)
        return cli_usage_error("show", "--topology-conf takes tree or block, and prints to stdout");
    if (options.json + (kind != NULL) + cli_is_standard_stream(options.svg) > 1)
        return cli_usage_error("show",
                               "only one of --json, --topology-conf and --svg - can have stdout");
    if (options.svg && is_topology_file(options.svg))
        return cli_usage_error("show",
                               "--svg would overwrite the topology in %s; name the picture to "
                               "write, as in --svg out.svg",
                               options.svg);
    struct source inputs = {0};
    struct error error;
    int result = gather(&inputs, paths, &options, &error);
    if (result == 0)
        result = inputs.fabric_count > 0 || options.conf ? show_fabric(&inputs, &options, &error)
                                                         : show_nodes(&inputs, &options, &error);
    source_clear(&inputs);
    return result < 0 ? cli_fail(&error) : EXIT_FINE;
}
