/* One rank's part in one of NCCL's communicators: the context of the profiler's events. */
#ifndef RUNTIME_ADAPTERS_NCCL_COMMUNICATOR_H
#define RUNTIME_ADAPTERS_NCCL_COMMUNICATOR_H

#include "runtime/adapters/nccl/environment.h"
#include "runtime/adapters/nccl/interface.h"
#include "runtime/adapters/nccl/rank.h"

#define MOST_LINKS 64
#define SAMPLED_EVENTS (NCCL_PROXY_OP | NCCL_PROXY_STEP)

/* A handle is a ticket and one of these. It is never a pointer, so a stale one harms nothing. */
enum handle_kind {
    HANDLE_GROUP = 1,
    HANDLE_CALL,
    HANDLE_KERNEL,
    HANDLE_PROXY_OP,
    HANDLE_STEP,
};
#define HANDLE_KIND_BITS 3

static inline void *handle_of(enum handle_kind kind, uint64_t ticket)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)(uintptr_t)(ticket << HANDLE_KIND_BITS | kind);
}

static inline enum handle_kind kind_of(const void *handle)
{
    return (uintptr_t)handle & ((1 << HANDLE_KIND_BITS) - 1);
}

/* 0, which nothing has, if the handle is of another kind. */
static inline uint64_t ticket_of(const void *handle, enum handle_kind kind)
{
    return kind_of(handle) == kind ? (uintptr_t)handle >> HANDLE_KIND_BITS : 0;
}

/* What all members must agree on about a call, in two words that any thread may read. */
struct call_signature {
    _Atomic uint64_t count, form;
};

struct communicator {
    struct group_statistics group;
    struct nccl_rank *rank;
    int slot; /* of that rank */
    struct communicator *older;
    int64_t closed_at;
    int *mask;
    struct nccl_environment environment;

    /* The thread that enqueues writes these. */
    _Atomic uint64_t collectives, bytes;
    /* The proxy thread writes these, or the other if kernels are not watched. */
    _Atomic uint64_t entered, begun, ended, sampled_bytes;
    struct call_signature latest;

    /* Under the lock of steps.c. */
    _Atomic uint64_t steps_ended;
    int unread, unsent;
    int link_count;
    struct timed_link *links[MOST_LINKS];
};

#endif
