#include <sys/stat.h>
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/slurm/commands.h"
#include "launcher/slurm/probe.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/text.h"
#include "topo/probe/sweep.h"

#define MAX_SUBNETS 32
#define DIAGS_CONFIG "/etc/infiniband-diags/ibdiag.conf"

struct options {
    const char *output, *key_file;
    bool force, node;
    int subnet_count;
    struct sweep_options subnets[MAX_SUBNETS];
};

/* The key comes from a file, since a command line is there for every user to see. */
static int read_key(const char *path, uint64_t *key, struct error *error)
{
    char *text = file_read_text(path ? path : DIAGS_CONFIG, 1 << 20, NULL, error), *line;
    struct lines lines = {text, 0};
    bool found = false;
    while (text && !found && (line = lines_next(&lines))) {
        bool named = scan_word(&line, "m_key");
        scan_word(&line, "=");
        char *end;
        *key = strtoull(line, &end, 0);
        found =
            (named || path) && end > line && *line != '-' && strchr("#", end[strspn(end, " \t")]);
    }
    if (text && path && !found)
        error_format(error,
                     "%s: no M_Key found; it should hold a number such as 0x1234, or m_key=0x1234",
                     path);
    free(text);
    *key = found ? *key : 0;
    return found || !path ? 0 : -1;
}

static struct fabric *sweep(struct options *options, struct error *error)
{
    uint64_t key = 0;
    if (read_key(options->key_file, &key, error) < 0)
        return NULL;
    struct builder *builder = builder_create(true);
    for (int i = 0; i < MAX(options->subnet_count, 1); i++) {
        struct sweep_options *subnet = &options->subnets[i];
        subnet->m_key = key;
        if (isatty(STDERR_FILENO))
            say("sweeping from %s...",
                subnet->device ? subnet->device : "the first port that is up");
        if (sweep_subnet(builder, subnet, error) < 0) {
            builder_destroy(builder);
            return NULL;
        }
    }
    return builder_finish(builder, error);
}

/* A sweep during an outage must not replace the last good snapshot. */
static int check_not_shrunk(const struct fabric *fabric, const char *path, struct error *error)
{
    struct stat status;
    struct fabric *old =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fabric_read(path, NULL) : NULL;
    int before = old ? old->port_count : 0;
    fabric_destroy(old);
    if (2 * fabric->port_count >= before)
        return 0;
    return error_set(error,
                     "the sweep found %d host ports, but %s has %d, so it was kept; if the "
                     "fabric did shrink, pass --force",
                     fabric->port_count, path, before);
}

static int discover(struct options *options, struct error *error)
{
    struct fabric *fabric = sweep(options, error);
    if (!fabric)
        return -1;
    int result = options->force ? 0 : check_not_shrunk(fabric, options->output, error);
    if (result == 0 && (result = fabric_write_json(fabric, options->output, error)) == 0)
        say("found %d host%s on %d rail%s, and %d switch%s", fabric->host_count,
            plural(fabric->host_count), fabric->rail_count, plural(fabric->rail_count),
            fabric->switch_count, fabric->switch_count == 1 ? "" : "es");
    fabric_destroy(fabric);
    return result;
}

static int discover_node(const struct options *options, struct error *error)
{
    int has_plugin = slurm_has_plugin(error);
    json_t *facts = has_plugin < 0 ? NULL : probe_host(NULL, has_plugin, error);
    int result = facts ? file_write_json(options->output, facts, error) : -1;
    if (result == 0 && !has_plugin)
        say("srun has no --coll-topo here, so tasks on this node get no plan; see plugstack.conf");
    json_decref(facts);
    return result;
}

static int take_subnet(const struct flag *flag, char *text, struct error *error)
{
    struct options *options = flag->value;
    char *colon = strchr(text, ':');
    int64_t port = 0;
    if (options->subnet_count == MAX_SUBNETS ||
        (colon && cli_parse_number(colon + 1, 1, 254, &port) < 0))
        return error_set(error, "give NAME or NAME:PORT, up to %d times", MAX_SUBNETS);
    if (colon)
        *colon = '\0';
    options->subnets[options->subnet_count++] = (struct sweep_options){text, (int)port, 0};
    return 0;
}

int command_discover(int argc, char **argv)
{
    struct options options = {.output = "-"};
    const struct flag flags[] = {
        {"output", 'o', "FILE", "replace FILE atomically, instead of printing to stdout",
         AS_TEXT(&options.output)},
        {"device", 'd', "NAME[:PORT]", "sweep from this port; repeat it for separate subnets",
         TAKEN_BY(take_subnet, &options)},
        {"m-key-file", 0, "FILE", "read the M_Key from FILE (default: m_key in " DIAGS_CONFIG ")",
         AS_TEXT(&options.key_file)},
        {"force", 0, NULL, "replace FILE even if over half of its ports are gone",
         AS_SWITCH(&options.force)},
        {"node", 0, NULL, "describe this node instead, for the policy's node_facts",
         AS_SWITCH(&options.node)},
        {0},
    };
    const struct syntax syntax = {
        "discover",
        "[OPTION...]",
        .about = "Sweeps the InfiniBand fabric, and writes a snapshot for jobs to read. It usually "
                 "needs root.",
        .example = "coll-topo discover -o /var/lib/coll-topo/fabric.json",
        .flags = {flags},
    };
    char **operands;
    int status = flags_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    if (*operands)
        return cli_usage_error("discover", "unexpected \"%s\"; the snapshot's file follows -o",
                               *operands);
    if (options.node && (options.subnet_count || options.key_file || options.force))
        return cli_usage_error("discover", "--node takes only --output");
    struct error error;
    return (options.node ? discover_node(&options, &error) : discover(&options, &error)) < 0
               ? cli_fail(&error)
               : EXIT_FINE;
}
