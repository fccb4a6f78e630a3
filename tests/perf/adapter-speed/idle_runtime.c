/* A libcolltopo that does nothing, so that all the time of a served call is the adapter's. */
#include "runtime/adapters/mpi/serve/loader.h"

static int succeed(void)
{
    return CT_OK;
}

#define DEFINE(name) int idle_##name(void) __asm__("ct_" #name) __attribute__((alias("succeed")));
RUNTIME_FUNCTIONS(DEFINE)
