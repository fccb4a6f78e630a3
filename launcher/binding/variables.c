#include "launcher/binding/variables.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "topo/base/array.h"
#include "topo/base/file.h"

#define NCCL_CONF_MAX_BYTES (1 << 20)

static bool defines(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return !strncmp(entry, name, length) && entry[length] == '=';
}

const char *variables_get(const struct variables *variables, const char *name)
{
    for (char *const *entry = variables->request->environment; entry && *entry; entry++)
        if (defines(*entry, name))
            return *entry + strlen(name) + 1;
    return NULL;
}

static bool file_sets(const char *folder, const char *file, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    if (!folder || !file || snprintf(path, sizeof path, "%s%s", folder, file) >= PATH_MAX ||
        stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    char *text = file_read_text(path, NCCL_CONF_MAX_BYTES, NULL, NULL);
    bool found = false;
    for (char *rest = text; rest && !found;)
        found = defines(strsep(&rest, "\n"), name);
    free(text);
    return found;
}

bool variables_chosen(const struct variables *variables, const char *name)
{
    if (variables_get(variables, name))
        return true;
    const char *root = variables->request->root;
    return !strncmp(name, "NCCL_", 5) &&
           (file_sets("", variables_get(variables, "NCCL_CONF_FILE"), name) ||
            file_sets(variables_get(variables, "HOME"), "/.nccl.conf", name) ||
            file_sets(root ? root : "", "/etc/nccl.conf", name));
}

static void add_entry(struct variables *variables, const char *name, char *entry)
{
    struct task_setup *setup = variables->setup;
    int at = 0;
    while (at < setup->variable_count && !defines(setup->variables[at], name))
        at++;
    if (ARRAY_RESERVE(&setup->variables, &variables->capacity, at + 2) < 0) {
        variables->failed = true;
        free(entry);
        return;
    }
    free(setup->variables[at]);
    setup->variables[at] = entry;
    setup->variable_count = MAX(setup->variable_count, at + 1);
}

void variables_set(struct variables *variables, const char *name, const char *format, ...)
{
    char *value, *entry;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length >= 0 && asprintf(&entry, "%s=%s", name, value) >= 0)
        add_entry(variables, name, entry);
    else
        variables->failed = true;
    if (length >= 0)
        free(value);
}
