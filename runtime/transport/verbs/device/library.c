#include "runtime/transport/verbs/device/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/resource.h>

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

void verbs_explain(struct error *error, const char *what, const char *where, int number)
{
    struct rlimit limit;
    if ((number == ENOMEM || number == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        error_format(error,
                     "cannot %s on %s: the memlock limit is %llu KiB; raise it with ulimit -l, or "
                     "LimitMEMLOCK for slurmd",
                     what, where, (unsigned long long)limit.rlim_cur >> 10);
    else
        error_format(error, "cannot %s on %s: %s", what, where, strerror(number));
}
