/* A stand-in for libibverbs and the fabric behind it, for what Soft-RoCE cannot show: InfiniBand
 * addressing, dma-bufs, many rails and hosts, and faults at chosen moments. It holds callers to the
 * man pages, delays and interleaves requests by a seed, and aborts on any misuse. */
#ifndef TESTS_SUPPORT_VERBS_FABRIC_H
#define TESTS_SUPPORT_VERBS_FABRIC_H

#include "runtime/transport/verbs/device/queue.h"

#define FABRIC_HOSTS 160
#define FABRIC_RAILS 10

/* Tests set the fields after `device` before a job starts. */
struct adapter {
    struct ibv_device device;
    bool absent, down, cut, ethernet, without_connections, without_shared_receives;
    unsigned paging; /* IBV_ODP_SUPPORT and IBV_ODP_SUPPORT_IMPLICIT */
    bool without_windows, windows_cannot_page;
    uint16_t pkeys[4], adaptive_levels;
    bool one_subnet; /* all its rails have the default InfiniBand prefix */
    enum ibv_mtu mtu;
    uint32_t inline_limit; /* what it grants, however little is asked */
    size_t pin_limit;      /* 0 for none */

    int host, rail;
    size_t pinned;
    uint64_t readable; /* bytes that some key lets a peer read */
    int events;        /* port errors that are not yet taken */
    uint64_t bytes_received;
    int queue_pairs;
    struct ibv_ah_attr last_route;
    int last_pkey_index;
};

struct counts {
    int objects;
    long sends, inline_sends, signalled_sends;
    long registrations;
    int most_reads; /* on their way at once, on one queue pair */
};

extern struct adapter adapters[FABRIC_HOSTS][FABRIC_RAILS];
extern struct counts fabric_counts;
extern _Thread_local int fabric_host; /* whose devices this thread sees */
extern void (*fabric_on_read)(uintptr_t from, uintptr_t into, size_t bytes); /* optional */

extern enum ibv_fork_status fabric_fork_status;

/* Takes the place of the library's functions. */
void fabric_create(int rails, uint64_t seed);

/* Both lose packets from now on; only the second raises an event. */
void fabric_cut(int host, int rail);
void fabric_take_down(int host, int rail);

#endif
