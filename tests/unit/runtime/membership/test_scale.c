/* One host's ranks, as threads, are introduced to a job in which every other host answers as theirs
 * does. So the real tables are built at a size that no machine here could run. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/membership/peers.h"
#include "tests/unit/unit.h"
#include "topo/base/array.h"

#define RANKS 131072
#define PER_HOST 8
#define RAILS 8

static pthread_barrier_t barrier;
static const char *offered[PER_HOST];
static size_t peak;

struct rank {
    int number, gathers;
};

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void note_peak(void)
{
    if (pthread_barrier_wait(&barrier) != 0)
        peak = MAX(peak, heap_in_use());
    pthread_barrier_wait(&barrier);
}

static int allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct rank *rank = context;
    offered[rank->number] = mine;
    pthread_barrier_wait(&barrier);
    for (int from = 0; from < RANKS; from++) {
        char *note = memcpy((char *)all + from * bytes, offered[from % PER_HOST], bytes);
        if (rank->gathers == 0) /* it ends with the identity of the machine */
            memcpy(note + bytes - sizeof from, &(int){from / PER_HOST}, sizeof from);
    }
    rank->gathers++;
    note_peak();
    return 0;
}

static void *join(void *argument)
{
    struct rank *rank = argument;
    ct_group_config config = {
        .rank = rank->number, .size = RANKS, .allgather = allgather, .context = rank};
    struct peers peers = {
        .self = rank->number, .count = RANKS, .ids = calloc(RANKS, sizeof *peers.ids)};
    struct bootstrap bootstrap;
    struct error error;
    location_init(&peers.location);
    if (bootstrap_init(&bootstrap, &config, "n", &error) < 0 ||
        peers_find_hosts(&peers, &bootstrap, "lo") < 0 ||
        peers_exchange_addresses(&peers, &bootstrap, 0,
                                 &(struct peer_address){.job_rank = rank->number}) < 0)
        ck_abort_msg("%s", error.text);
    ck_assert_int_eq(peers.host_count, RANKS / PER_HOST);
    int *peer_of = calloc(RANKS, sizeof *peer_of);
    struct hierarchy *hierarchy = hierarchy_create(peers.locations, peers.host_of, RANKS, RAILS);
    note_peak();
    hierarchy_destroy(hierarchy);
    free(peer_of);
    free(bootstrap.room);
    peers_release(&peers);
    return NULL;
}

START_TEST(a_process_of_131072_ranks_stays_under_16_mb)
{
    pthread_t threads[PER_HOST];
    struct rank ranks[PER_HOST];
    size_t before = heap_in_use();
    pthread_barrier_init(&barrier, NULL, PER_HOST);
    for (int i = 0; i < PER_HOST; i++) {
        ranks[i] = (struct rank){.number = i};
        pthread_create(&threads[i], NULL, join, &ranks[i]);
    }
    for (int i = 0; i < PER_HOST; i++)
        pthread_join(threads[i], NULL);
    if (getenv("CT_SANITIZED"))
        return; /* its allocator keeps no such figures */
    size_t other_rails = (size_t)RANKS / PER_HOST * (RAILS - 1) * sizeof(struct in6_addr);
    size_t bytes = (peak - before) / PER_HOST + other_rails;
    printf("%.1f MB a process at its peak, with %d rails\n", (double)bytes / 1e6, RAILS);
    ck_assert_uint_gt(bytes, RANKS * sizeof(struct peer_address));
    ck_assert_uint_lt(bytes, 16000000);
}
END_TEST

UNIT_SUITE("scale", a_process_of_131072_ranks_stays_under_16_mb)
