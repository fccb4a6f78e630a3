#include "spank/helper.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "spank/internals.h"

#define MOST_VARIABLES 2

void helper_request(struct arguments *request, const char *action, const struct settings *settings)
{
    arguments_add(request, "%s", INSTALLED_COMMAND);
    arguments_add(request, "step");
    arguments_add(request, "%s", action);
    if (!settings)
        return;
    if (settings->policy)
        arguments_add(request, "--policy=%s", settings->policy);
    if (settings->spec)
        arguments_add(request, "--spec=%s", settings->spec);
    if (settings->inherited)
        arguments_add(request, "--inherited");
    char *command = realpath("/proc/self/exe", NULL);
    if (command)
        arguments_add(request, "--slurm=%s", dirname(command));
    free(command);
}

void helper_pass_option(struct arguments *request, const char *name)
{
    char *value = option_value(name);
    if (value)
        arguments_add(request, "--%s=%s", name, value);
    free(value);
}

int helper_ask(struct child *helper, const struct child_setup *setup, int64_t time_limit,
               struct error *error)
{
    if (child_start(helper, setup, error) < 0)
        return -1;
    if (child_collect(helper, time_limit, error) < 0)
        return error_prefix(error, "%s: ", INSTALLED_COMMAND);
    if (!helper_reply(helper, REPLY_END, NULL))
        return error_set(error, "%s ended without an answer", INSTALLED_COMMAND);
    const char *fault = helper_reply(helper, REPLY_ERROR, NULL);
    return fault ? error_set(error, "%s", fault) : 0;
}

void helper_run_as_user(spank_t spank, struct arguments *arguments, const char *const variables[],
                        const char *input, int64_t time_limit)
{
    char texts[MOST_VARIABLES][2048], *environment[MOST_VARIABLES + 1] = {NULL};
    struct child_user user;
    bool ready = spank_get_item(spank, S_JOB_UID, &user.uid) == ESPANK_SUCCESS &&
                 spank_get_item(spank, S_JOB_GID, &user.gid) == ESPANK_SUCCESS;
    for (int i = 0; ready && i < MOST_VARIABLES && variables[i]; i++) {
        int used = snprintf(environment[i] = texts[i], sizeof texts[i], "%s=", variables[i]);
        ready = spank_getenv(spank, variables[i], texts[i] + used, (int)sizeof texts[i] - used) ==
                ESPANK_SUCCESS;
    }
    struct child helper = {0};
    struct child_setup setup = {.arguments = arguments,
                                .environment = environment,
                                .input = input,
                                .merge_errors = true,
                                .user = &user};
    if (ready && child_start(&helper, &setup, NULL) == 0)
        child_finish(&helper, time_limit);
    child_stop(&helper);
    arguments_clear(arguments);
}

char *helper_reply(const struct child *helper, const char *key, const char *previous)
{
    size_t length = strlen(key);
    size_t at = previous ? (size_t)(previous - helper->text) + strlen(previous) + 1 : 0;
    for (; at < helper->length; at += strlen(helper->text + at) + 1)
        if (!strncmp(helper->text + at, key, length) && helper->text[at + length] == '=')
            return helper->text + at + length + 1;
    return NULL;
}
