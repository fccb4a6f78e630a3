#include "spank/internals.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    void *options;
    bool (*given)(void *options, const char *name);
    char *(*get)(void *options, const char *name);
    int (*set)(void *options, const char *name, const char *value, bool early);
    void (*free)(void **memory);
} slurm;

bool options_available(void)
{
    if (!slurm.options) {
        slurm.options = dlsym(RTLD_DEFAULT, "opt");
        slurm.given = dlsym(RTLD_DEFAULT, "slurm_option_isset");
        slurm.get = dlsym(RTLD_DEFAULT, "slurm_option_get");
        slurm.set = dlsym(RTLD_DEFAULT, "slurm_option_set");
        slurm.free = dlsym(RTLD_DEFAULT, "slurm_xfree");
    }
    return slurm.options && slurm.given && slurm.get && slurm.set && slurm.free;
}

bool option_given(const char *name)
{
    return options_available() && slurm.given(slurm.options, name);
}

char *option_value(const char *name)
{
    void *value = option_given(name) ? slurm.get(slurm.options, name) : NULL;
    if (!value)
        return NULL;
    char *copy = strdup(value);
    slurm.free(&value);
    return copy;
}

void option_set(const char *name, const char *value)
{
    if (options_available())
        slurm.set(slurm.options, name, value, false);
}

const slurm_conf_t *site_configuration(void)
{
    return dlsym(RTLD_DEFAULT, "slurm_conf");
}

/* The start of what a spank_t points to. */
struct handle {
    int magic;
    void *plugin;
    int phase;
    void *launch;
};

struct launch {
    uid_t uid;
    gid_t gid;
    uint32_t job_id, step_id;
    slurm_step_layout_t *layout;
    int argc;
    char **argv;
};

/* Copies through a pipe, so that a wrong address gives an error, not a crash. */
static bool copy_checked(void *to, const void *from, size_t size)
{
    int ends[2];
    if (!from || pipe2(ends, O_CLOEXEC) < 0)
        return false;
    bool copied =
        write(ends[1], from, size) == (ssize_t)size && read(ends[0], to, size) == (ssize_t)size;
    close(ends[0]);
    close(ends[1]);
    return copied;
}

#define MARKER "_COLL_TOPO_MARKER"
#define MAX_PROLOG_VARIABLES 4096

/* Two neighbouring members of srun's options. Where they lie differs from release to release. */
struct variable_list {
    char **entries;
    int count;
};

static bool ends_with_marker(const struct variable_list *list)
{
    char *last, text[sizeof MARKER "="];
    return list->count > 0 && list->count <= MAX_PROLOG_VARIABLES && list->entries &&
           copy_checked(&last, list->entries + list->count - 1, sizeof last) &&
           copy_checked(text, last, sizeof text) && !memcmp(text, MARKER "=", sizeof text);
}

/* SPANK can add to the list but not enumerate it, so it is recognised by an entry of ours. */
char *const *prolog_variables_find(spank_t spank, int *count)
{
    static char *const none[1];
    const ElfW(Sym) *symbol = NULL;
    Dl_info place;
    if (!options_available() || !dladdr1(slurm.options, &place, (void **)&symbol, RTLD_DL_SYMENT) ||
        !symbol || spank_job_control_setenv(spank, MARKER, "", 1) != ESPANK_SUCCESS)
        return NULL;
    const struct variable_list *list = NULL;
    for (size_t at = 0; !list && at + sizeof *list <= symbol->st_size; at += sizeof(void *))
        if (ends_with_marker((void *)((char *)slurm.options + at)))
            list = (void *)((char *)slurm.options + at);
    spank_job_control_unsetenv(spank, MARKER);
    if (!list)
        return NULL;
    *count = list->count;
    return list->count ? list->entries : none;
}

slurm_step_layout_t *step_layout_find(spank_t spank)
{
    uint32_t job_id, step_id, hosts, tasks;
    int argc;
    char **argv;
    if (spank_get_item(spank, S_JOB_ID, &job_id) || spank_get_item(spank, S_JOB_STEPID, &step_id) ||
        spank_get_item(spank, S_JOB_NNODES, &hosts) ||
        spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &tasks) ||
        spank_get_item(spank, S_JOB_ARGV, &argc, &argv))
        return NULL;

    /* The fields on both sides of each pointer must hold what the public interface reports. */
    struct handle handle;
    struct launch launch;
    slurm_step_layout_t layout;
    if (!copy_checked(&handle, spank, sizeof handle) ||
        !copy_checked(&launch, handle.launch, sizeof launch) || launch.job_id != job_id ||
        launch.step_id != step_id || launch.argc != argc || launch.argv != argv ||
        !copy_checked(&layout, launch.layout, sizeof layout) || layout.node_cnt != hosts ||
        layout.task_cnt != tasks || !layout.node_list || !layout.tasks || !layout.tids)
        return NULL;
    return launch.layout;
}
