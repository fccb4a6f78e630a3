/* The file that NCCL loads. The profiler itself is in libcolltopo, so that a process that also uses
 * MPI has one record. This needs only libc, and does nothing where it cannot load the rest. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "runtime/adapters/nccl/interface.h"

#define RUNTIME "libcolltopo.so.0"
#define JANSSON "libcolltopo-jansson.so" /* in a container, the SPANK plugin mounts it here */

static int decline(void **context, int *mask, const char *name, uint64_t hash, int hosts, int size,
                   int rank, void (*log)(void))
{
    (void)name, (void)hash, (void)hosts, (void)size, (void)rank, (void)log;
    *context = NULL;
    *mask = 0;
    return NCCL_SUCCESS;
}

static int ignore_start(void *context, void **handle, struct nccl_event *event)
{
    (void)context, (void)event;
    *handle = NULL;
    return NCCL_SUCCESS;
}

static int ignore_state(void *handle, int state, union nccl_state_arguments *arguments)
{
    (void)handle, (void)state, (void)arguments;
    return NCCL_SUCCESS;
}

static int ignore(void *object)
{
    (void)object;
    return NCCL_SUCCESS;
}

static struct nccl_profiler own_profiler = {"coll-topo (idle)", decline, ignore_start, ignore,
                                            ignore_state,       ignore};

/* An alias, since the name itself stands for the site's profiler where there is one. */
extern struct nccl_profiler ncclProfiler_v4
    __attribute__((alias("own_profiler"), visibility("default")));

/* Where NCCL is named no profiler and finds none, it takes the network plugin's. */
static const struct nccl_profiler *find_in_network_plugin(struct link_map *map)
{
    while (map->l_prev)
        map = map->l_prev;
    for (; map; map = map->l_next) {
        void *object = strstr(map->l_name, "libnccl-net")
                           ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD)
                           : NULL;
        const struct nccl_profiler *theirs = object ? dlsym(object, NCCL_PROFILER_SYMBOL) : NULL;
        if (theirs)
            return theirs;
        if (object)
            dlclose(object);
    }
    return NULL;
}

static void *open_beside(struct link_map *self, const char *name)
{
    char folder[PATH_MAX], path[PATH_MAX + sizeof JANSSON];
    if (dlinfo(self, RTLD_DI_ORIGIN, folder) < 0)
        return NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static const struct nccl_profiler *find_in_runtime(struct link_map *self)
{
    open_beside(self, JANSSON);
    void *runtime = open_beside(self, RUNTIME);
    if (!runtime)
        runtime = dlopen(RUNTIME, RTLD_NOW | RTLD_LOCAL);
    const void *(*get)(void) = runtime ? dlsym(runtime, "ct_nccl_profiler") : NULL;
    return get ? get() : NULL;
}

static __attribute__((constructor)) void choose_profiler(void)
{
    Dl_info place;
    void *self;
    if (!dladdr1((void *)decline, &place, &self, RTLD_DL_LINKMAP))
        return;
    const struct nccl_profiler *chosen = find_in_network_plugin(self);
    if (chosen || (chosen = find_in_runtime(self)))
        own_profiler = *chosen;
    dlerror();
}
