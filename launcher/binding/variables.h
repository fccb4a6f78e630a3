/* The variables that a task is given, beside those that it has. */
#ifndef LAUNCHER_BINDING_VARIABLES_H
#define LAUNCHER_BINDING_VARIABLES_H

#include "launcher/binding/task.h"

struct variables {
    const struct task_request *request;
    struct task_setup *setup;
    size_t capacity;
    bool failed; /* for want of memory */
};

/* The value that the task has so far, or NULL. */
const char *variables_get(const struct variables *variables, const char *name);

/* Whether the task has the variable, or for NCCL's, whether a configuration file of NCCL's sets it:
 * a variable would override that. */
bool variables_chosen(const struct variables *variables, const char *name);

/* A later call for the same name replaces the earlier one. */
void variables_set(struct variables *variables, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
