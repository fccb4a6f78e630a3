#include "launcher/slurm/commands.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"

#define QUERY_TIME_LIMIT (20 * SECOND)

int64_t slurm_time_limit(const struct slurm *slurm, int64_t wanted)
{
    return slurm->deadline ? MAX(0, MIN(wanted, slurm->deadline - clock_now())) : wanted;
}

bool command_find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && access(path, X_OK) == 0;
    for (const char *entry = getenv("PATH"); entry && *entry; entry += *entry == ':') {
        int length = (int)strcspn(entry, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length, entry, name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
        entry += length;
    }
    return false;
}

void slurm_command(struct arguments *arguments, const struct slurm *slurm, const char *command)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", slurm->folder ? slurm->folder : "", command);
    bool found = (slurm->folder && access(path, X_OK) == 0) || command_find(command, path);
    arguments_add(arguments, "%s", found ? path : command);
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
    static const char *const options[] = {"SLURM_", "SLURMD_", "_SLURM_",   "SRUN_", "PYXIS_",
                                          "SINFO_", "SQUEUE_", "SCONTROL_", "SPANK_"};
    static const char *const needed[] = {
        "SLURM_CONF=",        "SLURM_CONF_SERVER=", "SLURM_JWT=",
        "SLURM_JOB_ID=",      "SLURM_STEPMGR=",     "SLURM_SACK_SOCKET=",
        "SLURM_TIME_FORMAT=", (CARRIED_PROBE "="),  (PROBE_PROLOG_PREFIX)};
    return starts_with_any(variable, options, ARRAY_LENGTH(options)) &&
           !starts_with_any(variable, needed, ARRAY_LENGTH(needed));
}

static int start(struct child *child, struct arguments *arguments, struct child_setup setup,
                 struct error *error)
{
    setup.arguments = arguments;
    setup.withhold = stands_for_an_option;
    setup.merge_errors = true;
    int result = child_start(child, &setup, error);
    arguments_clear(arguments);
    return result;
}

int slurm_start(struct child *child, struct arguments *arguments, const char *input,
                struct error *error)
{
    return start(child, arguments, (struct child_setup){.input = input}, error);
}

int slurm_start_until_stopped(struct child *child, struct arguments *arguments, struct error *error)
{
    return start(child, arguments, (struct child_setup){.until_stopped = true}, error);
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

int slurm_ask(struct child *child, const struct slurm *slurm, const char *command,
              const char *const options[], struct error *error)
{
    struct arguments arguments = {0};
    char prefix[32];
    slurm_command(&arguments, slurm, command);
    for (; *options; options++)
        arguments_add(&arguments, "%s", *options);
    if (slurm_start(child, &arguments, NULL, error) < 0)
        return -1;
    if (child_collect(child, slurm_time_limit(slurm, QUERY_TIME_LIMIT), error) < 0)
        return error_prefix(error, "%s: ", command);
    const char *failure = strstr(child->text, "slurm_load_");
    if (failure)
        return error_set(error, "%s: %.*s", command, (int)strcspn(failure, "\n"), failure);
    snprintf(prefix, sizeof prefix, "%s: ", command);
    drop_log_lines(child->text, prefix);
    return 0;
}

static int scontrol_show(struct child *child, const struct slurm *slurm, const char *entity,
                         const char *name, struct error *error)
{
    return slurm_ask(child, slurm, "scontrol", (const char *const[]){"show", entity, name, NULL},
                     error);
}

static char *copy_value(const char *field)
{
    const char *value = strchr(field, '=') + 1;
    return strndup(value, strcspn(value, " \n"));
}

char *slurm_default_partition(const struct slurm *slurm)
{
    struct child child = {0};
    char *name = NULL;
    if (scontrol_show(&child, slurm, "partition", NULL, NULL) == 0) {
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
static char *topology_of_partition(const struct slurm *slurm, const char *partition)
{
    struct child child = {0};
    const char *field = NULL;
    if (partition && scontrol_show(&child, slurm, "partition", partition, NULL) == 0)
        field = strstr(child.text, " Topology=");
    char *name = field && strncmp(field, " Topology=(", strlen(" Topology=(")) != 0
                     ? copy_value(field)
                     : NULL;
    child_stop(&child);
    return name;
}

char *slurm_show_topology(const struct slurm *slurm, const char *partition, struct error *error)
{
    struct child child = {0};
    char *name = topology_of_partition(slurm, partition), *text = NULL;
    if (scontrol_show(&child, slurm, "topology", name, error) == 0 && !(text = strdup(child.text)))
        error_no_memory(error);
    child_stop(&child);
    free(name);
    return text;
}

struct fabric *slurm_parse_topology(const char *text, struct error *error)
{
    return text[strspn(text, " \n")] ? fabric_parse(text, "scontrol show topology", error)
                                     : fabric_of_blocks(NULL, NULL, 0, error);
}

struct fabric *slurm_read_topology(struct error *error)
{
    char *text = slurm_show_topology(&(struct slurm){0}, NULL, error);
    struct fabric *fabric = text ? slurm_parse_topology(text, error) : NULL;
    free(text);
    return fabric;
}

int slurm_has_plugin(struct error *error)
{
    struct child srun = {0};
    int result =
        slurm_ask(&srun, &(struct slurm){0}, "srun", (const char *const[]){"--help", NULL}, error);
    if (result == 0)
        result = strstr(srun.text, "--coll-topo") != NULL;
    child_stop(&srun);
    return result;
}
