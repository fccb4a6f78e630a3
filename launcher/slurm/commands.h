/* Slurm's own commands. Unlike its library, they read the same in every release. */
#ifndef LAUNCHER_SLURM_COMMANDS_H
#define LAUNCHER_SLURM_COMMANDS_H

#include <limits.h>

#include "launcher/slurm/child.h"
#include "topo/fabric/fabric.h"

/* {0} finds the commands on PATH, and limits only the time of each. */
struct slurm {
    const char *folder;
    int64_t deadline; /* on clock_now() */
};

/* `wanted`, or what is left before the deadline. */
int64_t slurm_time_limit(const struct slurm *slurm, int64_t wanted);

/* Looks for a program as a shell does. */
bool command_find(const char *name, char path[PATH_MAX]);

/* Starts a command line with the path of `command`. */
void slurm_command(struct arguments *arguments, const struct slurm *slurm, const char *command);

/* Starts the command free of the variables by which Slurm passes options on, and clears
 * `arguments`. Its stderr is collected too. */
int slurm_start(struct child *child, struct arguments *arguments, const char *input,
                struct error *error);
int slurm_start_until_stopped(struct child *child, struct arguments *arguments,
                              struct error *error);

/* Runs a query, whose `options` end with NULL. The caller stops `child`, which holds the answer. */
int slurm_ask(struct child *child, const struct slurm *slurm, const char *command,
              const char *const options[], struct error *error);

/* The caller frees it. NULL if there is none, or no answer. */
char *slurm_default_partition(const struct slurm *slurm);

/* The text of Slurm's tree or blocks for `partition`, which may be NULL. The caller frees it. */
char *slurm_show_topology(const struct slurm *slurm, const char *partition, struct error *error);
struct fabric *slurm_parse_topology(const char *text, struct error *error);
/* Both at once, for the default topology. These three return NULL on failure. */
struct fabric *slurm_read_topology(struct error *error);

/* 1 if this host's srun loads the plugin, 0 if not, or -1. */
int slurm_has_plugin(struct error *error);

#endif
