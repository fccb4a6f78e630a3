#include "spank/prolog.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "launcher/slurm/protocol.h"
#include "spank/internals.h"

#define NAME_SIZE 64

static int has_prolog_hook(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size, (void)data;
    void *handle = *object->dlpi_name ? dlopen(object->dlpi_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool found = handle && dlsym(handle, "slurm_spank_job_prolog");
    if (handle)
        dlclose(handle);
    return found;
}

bool prolog_is_pending(void)
{
    const slurm_conf_t *site = site_configuration();
    return !site || (!(site->prolog_flags & PROLOG_FLAG_ALLOC) &&
                     (site->prolog || dl_iterate_phdr(has_prolog_hook, NULL)));
}

static const char *name_at(int index, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, PROBE_PROLOG, index);
    return name;
}

int prolog_export_variables(spank_t spank)
{
    char name[NAME_SIZE];
    int count;
    char *const *entries = prolog_variables_find(spank, &count);
    if (!entries)
        return -1;
    for (int i = 0; i < count; i++)
        setenv(name_at(i, name), entries[i], 1);
    return count;
}

void prolog_unexport_variables(int count)
{
    char name[NAME_SIZE];
    for (int i = 0; i < count; i++)
        unsetenv(name_at(i, name));
}

void prolog_import_variables(spank_t spank)
{
    char name[NAME_SIZE];
    const char *entry;
    for (int i = 0; (entry = getenv(name_at(i, name))); i++) {
        char *value = strdup(entry), *variable = strsep(&value, "=");
        if (value)
            spank_job_control_setenv(spank, variable, value, 1);
        free(variable);
    }
}
