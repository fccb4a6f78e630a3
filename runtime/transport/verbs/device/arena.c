#include "runtime/transport/verbs/device/arena.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "topo/base/array.h"

#define KIB ((size_t)1024)
#define FEWEST_RECEIVES 8
#define MOST_RECEIVES 256
#define SLAB_SLOTS 16 /* after the first */
/* Queues, the program's buffers and the MPI library draw on the same limit. */
#define MEMLOCK_SHARE 4

/* Each step down about halves the memory. */
static const struct step {
    size_t chunk_bytes;
    int chunks;
    int receives, sends; /* slots, for all rails together */
} steps[] = {{128 * KIB, MAX_CHUNKS, 1024, 128},
             {128 * KIB, 16, 256, 64},
             {64 * KIB, 16, 128, 32},
             {32 * KIB, 16, 64, 16},
             {32 * KIB, 8, 16, 16}};

static int count_open(const struct rdma_port *ports)
{
    int open = 0;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        open += ports[rail].context != NULL;
    return MAX(open, 1);
}

/* Returns the number of slots to start with. */
static int lay_out(struct arena *arena, const struct step *step, int rails)
{
    struct chunk_pool pool = {.chunk_bytes = step->chunk_bytes, .count = step->chunks};
    for (; pool.free_count < pool.count; pool.free_count++)
        pool.free[pool.free_count] = pool.free_count;
    *arena = (struct arena){.staging = pool, .landing = pool};
    arena->receives = MAX(FEWEST_RECEIVES, MIN(step->receives / rails, MOST_RECEIVES));
    return arena->receives * rails + step->sends;
}

static int add_slab(struct arena *arena, const struct rdma_port *ports, int count,
                    struct error *error)
{
    struct region *slab =
        region_allocate(ports, count * sizeof(struct slot), IBV_ACCESS_LOCAL_WRITE, error);
    if (!slab)
        return -1;
    slab->next = arena->slabs;
    arena->slabs = slab;
    for (struct slot *slot = (struct slot *)slab->base; count-- > 0; slot++) {
        slot->region = slab;
        slot_give(arena, slot);
    }
    return 0;
}

static int fill(struct arena *arena, const struct rdma_port *ports, int slots, struct error *error)
{
    size_t bytes = arena->staging.count * arena->staging.chunk_bytes;
    /* Local write access makes the kernel pin the real pages, and not the shared zero page. */
    arena->staging.region =
        region_allocate(ports, bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND, error);
    if (!arena->staging.region)
        return -1;
    arena->landing.region = region_allocate(ports, bytes, IBV_ACCESS_LOCAL_WRITE, error);
    return arena->landing.region ? add_slab(arena, ports, slots, error) : -1;
}

static bool may_lock_any_amount(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

/* The kernel charges a page once for each port that it is registered with. */
static size_t allowance(int rails)
{
    struct rlimit limit;
    if (may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
        return SIZE_MAX;
    return limit.rlim_cur / MEMLOCK_SHARE / rails;
}

int arena_create(struct arena *arena, const struct rdma_port *ports, struct error *error)
{
    int rails = count_open(ports);
    size_t allowed = allowance(rails);
    for (const struct step *step = steps, *last = steps + ARRAY_LENGTH(steps) - 1; step <= last;
         step++) {
        int slots = lay_out(arena, step, rails);
        if (slots * sizeof(struct slot) + 2 * step->chunk_bytes * step->chunks > allowed &&
            step < last)
            continue;
        if (fill(arena, ports, slots, error) == 0)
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

struct slot *slot_take(struct arena *arena, const struct rdma_port *ports, struct error *error)
{
    if (!arena->free_slots && add_slab(arena, ports, SLAB_SLOTS, error) < 0)
        return NULL;
    struct slot *slot = arena->free_slots;
    arena->free_slots = slot->next;
    return slot;
}
