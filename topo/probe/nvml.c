#include "topo/probe/nvml.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>

#include "topo/base/array.h"

#define MAX_NUMA 1024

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

int nvml_numa(const struct nvml *nvml, nvml_device device)
{
    unsigned long words[MAX_NUMA / LONG_WIDTH] = {0};
    if (NVML_CALL(nvml, memory_affinity, device, ARRAY_LENGTH(words), words, NVML_SCOPE_NUMA) ==
        NVML_OK)
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            if (words[i])
                return (int)(i * LONG_WIDTH) + __builtin_ctzl(words[i]);
    return -1;
}
