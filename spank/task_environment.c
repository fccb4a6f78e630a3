#include "spank/task_environment.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"
#include "topo/base/recording.h"

/* Apptainer puts what CONTAINLIBS names here, a folder that every image has. */
#define LIBRARIES "/.singularity.d/libs/"
#define ADAPTER_INSIDE LIBRARIES "libcolltopo-mpi.so"
#define PROFILER_INSIDE LIBRARIES "libnccl-profiler-colltopo.so"
/* Under its own name it would displace the image's. The adapter knows this one. */
#define JANSSON_INSIDE LIBRARIES "libcolltopo-jansson.so"

/* Apptainer evaluates this inside. A preload that needs a newer libc than the image's would stop
 * every program there, so it is tried first. */
#define ADAPTER_IF_IT_LOADS                                                                        \
    "$(LD_PRELOAD=" ADAPTER_INSIDE " /bin/sh -c true 2>/dev/null && echo " ADAPTER_INSIDE ")"

#define ASAN_ANY_ORDER "verify_asan_link_order=0"

static const struct {
    const char *letter, *prefix;
} commands[] = {{APPTAINER_NAMED, "APPTAINER"}, {APPTAINER_AS_SINGULARITY, "SINGULARITY"}};

const char *task_variable(spank_t spank, const char *name)
{
    char **variables = NULL;
    size_t length = strlen(name);
    spank_get_item(spank, S_JOB_ENV, &variables);
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, name, length) && (*variables)[length] == '=')
            return *variables + length + 1;
    return NULL;
}

static bool container_is(spank_t spank, const char *letter)
{
    const char *letters = task_variable(spank, CARRIED_APPTAINER);
    return letters && strstr(letters, letter);
}

/* The user's own setting for the container, such as APPTAINERENV_NAME, or NULL. */
static const char *container_setting(spank_t spank, const char *infix, const char *name)
{
    const char *value = NULL;
    char full[256];
    for (size_t i = 0; !value && i < ARRAY_LENGTH(commands); i++) {
        snprintf(full, sizeof full, "%s%s%s", commands[i].prefix, infix, name);
        value = task_variable(spank, full);
    }
    return value;
}

static void set_for_container(spank_t spank, const char *infix, const char *name, const char *value)
{
    char full[256];
    for (size_t i = 0; value && i < ARRAY_LENGTH(commands); i++) {
        snprintf(full, sizeof full, "%s%s%s", commands[i].prefix, infix, name);
        if (container_is(spank, commands[i].letter) || task_variable(spank, full))
            spank_setenv(spank, full, value, 1);
    }
}

/* Apptainer reads a value as a shell reads double quotes, but escapes the quotes itself. It
 * miscounts a run of escaped backslashes, so those are printed. */
static char *escape(const char *value)
{
    static const char backslash[] = "$(printf '\\134')";
    char *escaped = malloc(sizeof backslash * strlen(value) + 1), *at = escaped;
    for (; at && *value; value++) {
        if (strchr("$`", *value))
            *at++ = '\\';
        at = *value == '\\' ? stpcpy(at, backslash) : mempcpy(at, value, 1);
    }
    if (at)
        *at = '\0';
    return escaped;
}

/* The caller frees it. */
static char *encode_for_container(spank_t spank, const char *value)
{
    return container_is(spank, APPTAINER_LITERAL) ? strdup(value) : escape(value);
}

/* One that only repeats the host's variable is what an enclosing step has left. */
static bool user_passes_in(spank_t spank, const char *name)
{
    const char *inside = container_setting(spank, "ENV_", name),
               *outside = task_variable(spank, name);
    char *repeated = inside && outside ? encode_for_container(spank, outside) : NULL;
    bool chosen = inside && (!repeated || strcmp(inside, repeated) != 0);
    free(repeated);
    return chosen;
}

void task_set_variable(spank_t spank, const char *name, const char *value)
{
    if (container_is(spank, APPTAINER_CLEAN) && !user_passes_in(spank, name)) {
        char *encoded = encode_for_container(spank, value);
        set_for_container(spank, "ENV_", name, encoded);
        free(encoded);
    }
    spank_setenv(spank, name, value, 1);
}

/* A list that starts with `entry`, which the caller frees. `rest` may be NULL. */
static char *join(const char *entry, const char *separator, const char *rest)
{
    char *list;
    if (rest && !strncmp(rest, entry, strlen(entry)))
        return strdup(rest);
    rest = rest ? rest : "";
    return asprintf(&list, "%s%s%s", entry, *rest ? separator : "", rest) < 0 ? NULL : list;
}

static void prepend(spank_t spank, const char *name, const char *entry)
{
    char *list = join(entry, ":", task_variable(spank, name));
    if (list)
        spank_setenv(spank, name, list, 1);
    free(list);
}

static void prepend_for_container(spank_t spank, const char *infix, const char *name,
                                  const char *entry, const char *separator)
{
    char *list = join(entry, separator, container_setting(spank, infix, name));
    set_for_container(spank, infix, name, list);
    free(list);
}

/* Mounts `library`, and what it needs. */
static void mount_in_container(spank_t spank, const char *library)
{
    char libraries[3 * PATH_MAX];
    const char *jansson = task_variable(spank, CARRIED_JANSSON);
    const char *mounted = container_setting(spank, "_", "CONTAINLIBS");
    bool found = jansson && access(jansson, R_OK) == 0;
    if (mounted && strstr(mounted, library))
        return;
    snprintf(libraries, sizeof libraries, "%s,%s%s%s%s", library, INSTALLED_RUNTIME,
             found ? "," : "", found ? jansson : "", found ? ":" JANSSON_INSIDE : "");
    bool has_runtime = mounted && strstr(mounted, INSTALLED_RUNTIME);
    prepend_for_container(spank, "_", "CONTAINLIBS", has_runtime ? library : libraries, ",");
}

/* An image's own setting beats a variable of the host's, but not one that is passed in. That must
 * give way by itself, which it can only where Apptainer evaluates it. */
void task_inject_profiler(spank_t spank)
{
    bool is_contained = container_is(spank, APPTAINER_NAMED);
    spank_setenv(spank, PROFILER_VARIABLE, is_contained ? PROFILER_INSIDE : INSTALLED_PROFILER, 1);
    if (!is_contained || container_setting(spank, "ENV_", PROFILER_VARIABLE))
        return;
    mount_in_container(spank, INSTALLED_PROFILER);
    if (container_is(spank, APPTAINER_CLEAN) && !container_is(spank, APPTAINER_LITERAL))
        set_for_container(spank, "ENV_", PROFILER_VARIABLE,
                          "${" PROFILER_VARIABLE ":-" PROFILER_INSIDE "}");
}

static void inject_into_container(spank_t spank)
{
    mount_in_container(spank, INSTALLED_ADAPTER);
    prepend_for_container(spank, "ENV_", "LD_PRELOAD", ADAPTER_IF_IT_LOADS, ":");
    if (container_is(spank, APPTAINER_CLEAN))
        prepend_for_container(spank, "ENV_", "ASAN_OPTIONS", ASAN_ANY_ORDER, ":");
}

void task_inject_adapter(spank_t spank)
{
    if (container_is(spank, APPTAINER_NAMED))
        inject_into_container(spank);
    prepend(spank, "LD_PRELOAD", INSTALLED_ADAPTER);
    /* A program built with AddressSanitizer would refuse to start behind any preload. The adapter's
     * own default does not count where the program has one. */
    prepend(spank, "ASAN_OPTIONS", ASAN_ANY_ORDER);
}

static void remove_entry(spank_t spank, const char *name, const char *entry)
{
    const char *list = task_variable(spank, name), *at = list ? strstr(list, entry) : NULL;
    char *rest;
    if (!at)
        return;
    const char *end = at + strlen(entry);
    if (asprintf(&rest, "%.*s%s", (int)(at - list), list, end + (*end == ':')) < 0)
        return;
    if (*rest)
        spank_setenv(spank, name, rest, 1);
    else
        spank_unsetenv(spank, name);
    free(rest);
}

void task_withdraw_adapter(spank_t spank)
{
    remove_entry(spank, "LD_PRELOAD", INSTALLED_ADAPTER);
    remove_entry(spank, "APPTAINERENV_LD_PRELOAD", ADAPTER_IF_IT_LOADS);
    remove_entry(spank, "SINGULARITYENV_LD_PRELOAD", ADAPTER_IF_IT_LOADS);
}
