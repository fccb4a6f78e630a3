#include "runtime/coll/shm/board.h"

#include <errno.h>
#include <sys/mman.h>

#include "topo/base/array.h"

#define KIB ((size_t)1024)

/* Looks at a flag that cost about as much as a turn of the progress engine. */
#define QUICK_LOOKS 400

/* A rank's slots should stay in its L2 cache, but each peer's share of one must be worth a round.
 */
static size_t slot_size_for(size_t count)
{
    return count * MAX(512, MIN(16 * KIB, 256 * KIB / count / 512 * 512));
}

/* The slots' flags, then a count of the ranks that have closed the board. */
static size_t flag_bytes(size_t count)
{
    return count * BOARD_SLOTS * sizeof(struct slot) + LINE_PAIR;
}

static size_t board_bytes(size_t count)
{
    return flag_bytes(count) + count * BOARD_SLOTS * (slot_size_for(count) + LINE_PAIR);
}

uint64_t board_reserve(const struct segment *segment, const struct members *members)
{
    int count = hierarchy_host_of(members->hierarchy, members->rank)->count;
    if (count == 1 || members->hierarchy->local_of[members->rank] > 0)
        return 0;
    return segment_reserve_area(segment, board_bytes(count));
}

static int fail_for_memory(struct health *health)
{
    health_fail_here(health, "cannot get more shared memory: %s", strerror(errno));
    return -1;
}

struct board *board_open(const struct segment *segment, struct health *health, uint64_t offset)
{
    const struct members *members = health->members;
    const struct hierarchy_host *host = hierarchy_host_of(members->hierarchy, members->rank);
    struct board *board = malloc(sizeof *board + host->count * sizeof *board->peers);
    char *base = NULL;
    if (!board || segment_claim(segment, offset, flag_bytes(host->count)) < 0 ||
        !(base = segment_map_area(segment, offset, board_bytes(host->count)))) {
        fail_for_memory(health);
        free(board);
        return NULL;
    }
    *board = (struct board){segment,
                            health,
                            offset,
                            (struct slot *)base,
                            base + flag_bytes(host->count),
                            slot_size_for(host->count),
                            host->count,
                            members->hierarchy->local_of[members->rank],
                            members->hierarchy->ranks + host->first,
                            .late = -1};
    for (int local = 0; local < host->count; local++)
        board->peers[local].place =
            segment_place_of(segment, members->peer_of[board->ranks[local]]);
    return board;
}

void board_close(struct board *board)
{
    if (!board)
        return;
    bool last = atomic_fetch_add((_Atomic int *)(board->data - LINE_PAIR), 1) == board->count - 1;
    munmap(board->slots, board_bytes(board->count));
    if (last)
        segment_free_area(board->segment, board->offset, board_bytes(board->count));
    free(board);
}

int board_claim(struct board *board)
{
    if (!board->claimed &&
        segment_claim(board->segment, board->offset, board_bytes(board->count)) < 0)
        return fail_for_memory(board->health);
    board->claimed = true;
    return 0;
}

void board_post(struct board *board, const struct signature *signature)
{
    struct slot *slot = board_slot(board, board->me, ++board->round);
    slot->signature = board->posted[board->round % BOARD_SLOTS] = *signature;
    atomic_store_explicit(&slot->round, board->round, memory_order_release);
    board->owes_wake = true;
}

void board_wake(struct board *board)
{
    if (!board->owes_wake)
        return;
    atomic_thread_fence(memory_order_seq_cst);
    for (int local = 0; local < board->count; local++)
        if (local != board->me)
            segment_ring_bell(board->segment, board->peers[local].place);
    board->owes_wake = false;
}

static bool has_posted(struct board *board, int local, uint64_t round)
{
    const struct slot *slot = board_slot(board, local, round);
    const struct signature *own = &board->posted[round % BOARD_SLOTS];
    for (int look = board->owes_wake ? QUICK_LOOKS : 1; atomic_load(&slot->round) != round;)
        if (--look == 0)
            return false;
    if (signature_equal(&slot->signature, own))
        return true;
    health_mismatch(board->health, own, board->ranks[local], &slot->signature);
    return false;
}

bool board_await(struct board *board, uint64_t round, int first, int end)
{
    for (board->awaited = MAX(board->awaited, first); board->awaited < end; board->awaited++) {
        if (board->awaited != board->me && !has_posted(board, board->awaited, round)) {
            board->late = board->ranks[board->awaited];
            board_wake(board);
            return false;
        }
    }
    board->awaited = 0;
    board->late = -1;
    if (end - first == board->count && board->seen == round - 1)
        board->seen = round;
    return true;
}

bool board_catch_up(struct board *board, uint64_t round)
{
    while (board->seen < round)
        if (!board_await(board, board->seen + 1, 0, board->count))
            return false;
    return true;
}
