/* A stand-in for libibverbs and the fabric behind it, for what Soft-RoCE cannot show: InfiniBand
 * addressing, dma-bufs, many rails and hosts, and faults at chosen moments. It holds callers to the
 * man pages, delays and interleaves requests by a seed, and aborts on any misuse. */
#ifndef TESTS_SUPPORT_VERBS_FABRIC_H
#define TESTS_SUPPORT_VERBS_FABRIC_H

#include "runtime/transport/verbs/device/queue.h"

#define FABRIC_HOSTS 160
#define FABRIC_RAILS 4

/* Tests set the fields after `device` before a job starts. */
struct adapter {
    struct ibv_device device;
    bool absent, down, cut, ethernet, without_connections;
    enum ibv_mtu mtu;
    uint32_t inline_limit;
    size_t pin_limit; /* 0 for none */

    int host, rail;
    size_t pinned;
    int events; /* port errors that are not yet taken */
    uint64_t bytes_received;
    int queue_pairs;
    struct ibv_ah_attr last_route;
};

struct counts {
    int objects;
    long sends, inline_sends, signalled_sends;
};

extern struct adapter adapters[FABRIC_HOSTS][FABRIC_RAILS];
extern struct counts fabric_counts;
extern _Thread_local int fabric_host; /* whose devices this thread sees */
extern void (*fabric_on_read)(uintptr_t from, uintptr_t into, size_t bytes); /* optional */

/* Takes the place of the library's functions. */
void fabric_create(int rails, uint64_t seed);

/* Both lose packets from now on; only the second raises an event. */
void fabric_cut(int host, int rail);
void fabric_take_down(int host, int rail);

#endif
