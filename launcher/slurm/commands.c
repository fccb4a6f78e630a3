#include "launcher/slurm/commands.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/clock.h"

#define QUERY_TIME_LIMIT (20 * SECOND)

void slurm_command(struct arguments *arguments, const char *folder, const char *command)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", command);
    if (folder && access(path, X_OK) == 0) {
        arguments_add(arguments, "%s", path);
        return;
    }
    for (const char *entry = getenv("PATH"); entry && *entry; entry += *entry == ':') {
        int length = (int)strcspn(entry, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, entry, command);
        if (access(path, X_OK) == 0)
            break;
        entry += length;
    }
    arguments_add(arguments, "%s", access(path, X_OK) == 0 ? path : command);
}

static bool starts_with_any(const char *text, const char *const prefixes[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Such variables could start the user's container or prolog, or open their output files. */
static bool stands_for_an_option(const char *variable)
{
    static const char *const options[] = {"SLURM_", "SLURMD_", "_SLURM_",   "SRUN_",
                                          "PYXIS_", "SINFO_",  "SCONTROL_", "SPANK_"};
    static const char *const needed[] = {
        "SLURM_CONF=",    "SLURM_CONF_SERVER=", "SLURM_JWT=",       "SLURM_JOB_ID=",
        "SLURM_STEPMGR=", "SLURM_SACK_SOCKET=", "SLURM_STEP_GRES=", "SLURM_COLL_TOPO_PROBE="};
    return starts_with_any(variable, options, ARRAY_LENGTH(options)) &&
           !starts_with_any(variable, needed, ARRAY_LENGTH(needed));
}

int slurm_start(struct child *child, struct arguments *arguments, const char *input,
                struct error *error)
{
    struct child_setup setup = {
        .arguments = arguments,
        .withhold = stands_for_an_option,
        .input = input,
        .merge_errors = true,
    };
    int result = child_start(child, &setup, error);
    arguments_clear(arguments);
    return result;
}

/* Blanks what a command logs, such as warnings about slurm.conf, but keeps its line numbers. */
static void drop_log_lines(char *text, const char *prefix)
{
    for (char *line = text; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        if (!strncmp(line, prefix, strlen(prefix)))
            memset(line, ' ', length);
        line += length;
    }
}

int slurm_ask(struct child *child, const char *folder, const char *command,
              const char *const options[], struct error *error)
{
    struct arguments arguments = {0};
    char prefix[32];
    slurm_command(&arguments, folder, command);
    for (; *options; options++)
        arguments_add(&arguments, "%s", *options);
    if (slurm_start(child, &arguments, NULL, error) < 0)
        return -1;
    if (child_collect(child, QUERY_TIME_LIMIT, error) < 0)
        return error_prefix(error, "%s: ", command);
    const char *failure = strstr(child->text, "slurm_load_");
    if (failure)
        return error_set(error, "%s: %.*s", command, (int)strcspn(failure, "\n"), failure);
    snprintf(prefix, sizeof prefix, "%s: ", command);
    drop_log_lines(child->text, prefix);
    return 0;
}

static int scontrol_show(struct child *child, const char *folder, const char *entity,
                         const char *name, struct error *error)
{
    return slurm_ask(child, folder, "scontrol", (const char *const[]){"show", entity, name, NULL},
                     error);
}

static char *copy_value(const char *field)
{
    const char *value = strchr(field, '=') + 1;
    return strndup(value, strcspn(value, " \n"));
}

char *slurm_default_partition(const char *folder)
{
    struct child child = {0};
    char *name = NULL;
    if (scontrol_show(&child, folder, "partition", NULL, NULL) == 0) {
        const char *mark = strstr(child.text, " Default=YES"), *owner = NULL;
        for (const char *next = child.text;
             mark && (next = strstr(next, "PartitionName=")) && next < mark; next++)
            owner = next;
        name = owner ? copy_value(owner) : NULL;
    }
    child_stop(&child);
    return name;
}

/* From Slurm 25.05, a partition may name a topology of its own. */
static char *topology_of_partition(const char *folder, const char *partition)
{
    struct child child = {0};
    const char *field = NULL;
    if (partition && scontrol_show(&child, folder, "partition", partition, NULL) == 0)
        field = strstr(child.text, " Topology=");
    char *name = field && strncmp(field, " Topology=(", strlen(" Topology=(")) != 0
                     ? copy_value(field)
                     : NULL;
    child_stop(&child);
    return name;
}

struct fabric *slurm_read_topology(const char *folder, const char *partition, struct error *error)
{
    struct child child = {0};
    struct fabric *fabric = NULL;
    char *name = topology_of_partition(folder, partition);
    if (scontrol_show(&child, folder, "topology", name, error) == 0)
        fabric = child.text[strspn(child.text, " \n")]
                     ? fabric_parse(child.text, "scontrol show topology", error)
                     : fabric_of_blocks(NULL, NULL, 0, error);
    child_stop(&child);
    free(name);
    return fabric;
}
