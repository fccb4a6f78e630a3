/* One core's speed on data outside its cache is set by how many misses it has in flight, and the
 * hardware's prefetcher stops at every page. So a kernel can ask for lines as it goes. */
#ifndef RUNTIME_REDUCE_LOOKAHEAD_H
#define RUNTIME_REDUCE_LOOKAHEAD_H

#include "runtime/memory/cache_line.h"

/* At byte i, a kernel asks for byte i of each of these that is not NULL. They need not be mapped.
 */
struct lookahead {
    const char *read;
    const char *write[2];
};

static inline void fetch_line(const void *line)
{
    __builtin_prefetch(line, 0, 2);
}

static inline void claim_line(const void *line)
{
#if defined(__x86_64__)
    /* The builtin needs a -m flag for this; CPUs without the instruction ignore it. */
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

#endif
