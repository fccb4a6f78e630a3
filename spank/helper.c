#include "spank/helper.h"

#include <libgen.h>
#include <string.h>

#include "spank/internals.h"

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

char *helper_reply(const struct child *helper, const char *key, const char *previous)
{
    size_t length = strlen(key);
    size_t at = previous ? (size_t)(previous - helper->text) + strlen(previous) + 1 : 0;
    for (; at < helper->length; at += strlen(helper->text + at) + 1)
        if (!strncmp(helper->text + at, key, length) && helper->text[at + length] == '=')
            return helper->text + at + length + 1;
    return NULL;
}
