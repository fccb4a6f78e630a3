#include "runtime/transport/verbs/path/arena.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/transport/verbs/path/wire.h"
#include "topo/base/array.h"

#define KIB ((size_t)1024)
#define LARGEST_RING (256 * KIB)
#define SLAB_RINGS (2048 * KIB) /* in one direction */
#define SLAB_PATHS 248
/* Queues and the MPI library draw on the same limit. */
#define MEMLOCK_SHARE 4

/* Each step down halves the memory. */
static const struct {
    size_t chunk_bytes;
    int count;
} steps[] = {
    {128 * KIB, MAX_CHUNKS}, {128 * KIB, 16}, {64 * KIB, 16}, {32 * KIB, 16}, {32 * KIB, 8}};

#define LAST_STEP ((int)ARRAY_LENGTH(steps) - 1)

static size_t mailbox_bytes(const struct arena *arena)
{
    return RING_OFFSET + arena->ring_bytes;
}

static size_t slab_bytes(const struct arena *arena)
{
    return 2 * mailbox_bytes(arena) * arena->slab_paths;
}

/* Returns the bytes that it will take. */
static size_t lay_out(struct arena *arena, int paths, int step)
{
    struct chunk_pool pool = {.chunk_bytes = steps[step].chunk_bytes, .count = steps[step].count};
    for (; pool.free_count < pool.count; pool.free_count++)
        pool.free[pool.free_count] = pool.free_count;
    *arena = (struct arena){.staging = pool, .landing = pool, .ring_bytes = LARGEST_RING};
    arena->slab_paths = MAX(1, MIN(paths, SLAB_PATHS));
    while (arena->ring_bytes * arena->slab_paths >= SLAB_RINGS)
        arena->ring_bytes /= 2;
    arena->ring_bytes = MAX(arena->ring_bytes >> step, SMALLEST_RING);
    return slab_bytes(arena) + 2 * pool.count * pool.chunk_bytes;
}

static int add_slab(struct arena *arena, const struct rdma_port *ports, struct error *error)
{
    struct region *slab = region_allocate(ports, slab_bytes(arena),
                                          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, error);
    if (!slab)
        return -1;
    slab->next = arena->slabs;
    arena->slabs = slab;
    arena->slab_used = 0;
    return 0;
}

static int fill(struct arena *arena, const struct rdma_port *ports, struct error *error)
{
    size_t bytes = arena->staging.count * arena->staging.chunk_bytes;
    /* Local write access makes the kernel pin the real pages, and not the shared zero page. */
    arena->staging.region =
        region_allocate(ports, bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ, error);
    if (!arena->staging.region)
        return -1;
    arena->landing.region = region_allocate(ports, bytes, IBV_ACCESS_LOCAL_WRITE, error);
    return arena->landing.region ? add_slab(arena, ports, error) : -1;
}

static bool may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

/* The kernel charges a page once for each port that it is registered with. */
static size_t allowance(const struct rdma_port *ports)
{
    struct rlimit limit;
    if (may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
        return SIZE_MAX;
    int open = 0;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        open += ports[rail].context != NULL;
    return limit.rlim_cur / MEMLOCK_SHARE / MAX(open, 1);
}

int arena_create(struct arena *arena, const struct rdma_port *ports, int paths, struct error *error)
{
    size_t allowed = allowance(ports);
    for (int step = 0; step <= LAST_STEP; step++) {
        if (lay_out(arena, paths, step) > allowed && step < LAST_STEP)
            continue;
        if (fill(arena, ports, error) == 0)
            return 0;
        arena_release(arena);
    }
    return -1;
}

void arena_release(struct arena *arena)
{
    region_free(arena->staging.region);
    region_free(arena->landing.region);
    for (struct region *slab = arena->slabs, *next; slab; slab = next) {
        next = slab->next;
        region_free(slab);
    }
    *arena = (struct arena){0};
}

int arena_take_mailboxes(struct arena *arena, const struct rdma_port *ports,
                         struct mailboxes *mailboxes, struct error *error)
{
    if (arena->slab_used == arena->slab_paths && add_slab(arena, ports, error) < 0)
        return -1;
    mailboxes->region = arena->slabs;
    mailboxes->inbox = arena->slabs->base + 2 * mailbox_bytes(arena) * arena->slab_used++;
    mailboxes->outbox = mailboxes->inbox + mailbox_bytes(arena);
    return 0;
}
