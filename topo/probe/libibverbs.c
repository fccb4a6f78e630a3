#include "topo/probe/libibverbs.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#define LIBRARY_NAME "libibverbs.so.1"

struct verbs_library ibv;
static struct error failure;

static void *find(void *library, const char *symbol, bool required)
{
    void *function = dlsym(library, symbol);
    if (!function && required)
        error_format(&failure, LIBRARY_NAME " lacks %s; install rdma-core 32 or later", symbol);
    return function;
}

static void load(void)
{
    void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_format(&failure, "%s", dlerror());
        return;
    }
#define X(member, symbol, required) ibv.member = find(library, #symbol, required);
    LIBRARY_FUNCTIONS(X)
#undef X
}

int verbs_library_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure.text[0] ? error_set(error, "%s", failure.text) : 0;
}
