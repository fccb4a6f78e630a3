/* Slurm's own commands. Unlike its library, they read the same in every release. */
#ifndef LAUNCHER_SLURM_COMMANDS_H
#define LAUNCHER_SLURM_COMMANDS_H

#include "launcher/slurm/child.h"
#include "topo/fabric/fabric.h"

/* Starts a command line with the path of `command`, in `folder` or, if that is NULL, on PATH. */
void slurm_command(struct arguments *arguments, const char *folder, const char *command);

/* Starts the command free of the variables by which Slurm passes options on, and clears
 * `arguments`. Its stderr is collected too. */
int slurm_start(struct child *child, struct arguments *arguments, const char *input,
                struct error *error);

/* Runs a query, whose `options` end with NULL. The caller stops `child`, which holds the answer. */
int slurm_ask(struct child *child, const char *folder, const char *command,
              const char *const options[], struct error *error);

/* The caller frees it. NULL if there is none, or no answer. */
char *slurm_default_partition(const char *folder);

/* Slurm's tree or blocks for `partition`, which may be NULL. NULL on failure. */
struct fabric *slurm_read_topology(const char *folder, const char *partition, struct error *error);

#endif
