#include "runtime/adapters/mpi/serve/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "topo/base/error.h"

#define SONAME "libcolltopo.so.0"
/* In a container, the plugin mounts this beside the adapter. */
#define JANSSON "libcolltopo-jansson.so"

struct runtime_functions ct;
static struct error failure;

static void *open_beside_adapter(const char *name)
{
    Dl_info place;
    void *self;
    char folder[PATH_MAX], path[PATH_MAX + sizeof JANSSON];
    /* The origin is absolute even if LD_PRELOAD was not, and the program has changed folder. */
    if (!dladdr1(&ct, &place, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_ORIGIN, folder) < 0)
        return NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void load_once(void)
{
    if (!open_beside_adapter(JANSSON))
        dlerror();
    void *object = open_beside_adapter(SONAME);
    if (!object) {
        error_format(&failure, "%s", dlerror());
        object = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
        dlerror();
        if (!object)
            return;
        failure.text[0] = '\0';
    }
#define FIND(name)                                                                                 \
    ct.name = dlsym(object, "ct_" #name);                                                          \
    if (!ct.name)                                                                                  \
        error_format(&failure, "%s", dlerror());
    RUNTIME_FUNCTIONS(FIND)
}

const char *runtime_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return failure.text[0] ? failure.text : NULL;
}
