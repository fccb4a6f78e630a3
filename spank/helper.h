/* Asks `coll-topo step`, which does the plugin's probing, parsing and planning. */
#ifndef SPANK_HELPER_H
#define SPANK_HELPER_H

#include "launcher/slurm/child.h"
#include "launcher/slurm/protocol.h"
#include "spank/plugin.h"

/* Starts a request. `settings` may be NULL. */
void helper_request(struct arguments *request, const char *action, const struct settings *settings);

/* Adds one of the command's own options, if it was given. */
void helper_pass_option(struct arguments *request, const char *name);

/* Runs it, and leaves its whole reply in `helper`, which the caller stops in any case. */
int helper_ask(struct child *helper, const struct child_setup *setup, int64_t time_limit,
               struct error *error);

/* For root: runs a command as the job's user, with only one or two of the task's `variables`, whose
 * list ends with NULL. Clears `arguments`. */
void helper_run_as_user(spank_t spank, struct arguments *arguments, const char *const variables[],
                        const char *input, int64_t time_limit);

/* The value of the next record with `key` after the value `previous`, which may be NULL. */
char *helper_reply(const struct child *helper, const char *key, const char *previous);

#endif
