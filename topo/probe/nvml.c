#include "topo/probe/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

static struct nvml functions;
static bool started;

static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
#define X(member, symbol, ...) functions.member = dlsym(library, #symbol);
    NVML_FUNCTIONS(X)
#undef X
    started = functions.init && functions.init() == NVML_OK;
}

const struct nvml *nvml_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return started ? &functions : NULL;
}
