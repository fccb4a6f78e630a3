/* What a reducer reads from ranks: attachments, participants and requests. The streams are
 * replaced, and hold the reducer to their contract.
 *
 * The input is a series of turns. A turn's first byte names a rank, and an event for it. Each
 * control message that the reducer then awaits is the next bytes of the input; data is all zeros.
 */
#include "runtime/coll/reducer/protocol.h"
#include "runtime/coll/reducer/server.h"
#include "tests/fuzz/fuzz.h"

#define RANKS 12
#define PEERS 16 /* reducers come after the ranks, and the last has been lost */
#define SELF RANKS
#define MOST_SPACES 512
#define MOST_STEPS 100      /* of the reducer in a turn, as a call may be long */
#define MOST_DATA (1 << 20) /* that is written in all */

enum event {
    CALLS,
    GOES_ON,
    IS_LOST,
    EVENT_COUNT
};

static struct wire {
    const uint8_t *data, *end;
    bool lost[PEERS];
    struct stream callers[PEERS];
    size_t written;
    struct tag_space *spaces[MOST_SPACES];
    struct transfer *awaited[MOST_SPACES]; /* in any space */
    struct tag_space *awaited_in[MOST_SPACES];
    int awaited_from[MOST_SPACES];
} wire;

int tag_space_open(struct tag_space *space, struct worker *worker, uint64_t tag,
                   struct health *health)
{
    int free = -1;
    *space = (struct tag_space){.entry.id = tag, .health = health};
    for (int i = 0; i < MOST_SPACES; i++) {
        assert(!wire.spaces[i] || wire.spaces[i]->entry.id != tag);
        free = wire.spaces[i] ? free : i;
    }
    if (free < 0)
        return -1;
    space->worker = worker;
    wire.spaces[free] = space;
    return 0;
}

void tag_space_release(struct tag_space *space)
{
    for (int i = 0; i < MOST_SPACES; i++) {
        wire.spaces[i] = wire.spaces[i] == space ? NULL : wire.spaces[i];
        wire.awaited[i] = wire.awaited_in[i] == space ? NULL : wire.awaited[i];
    }
}

bool tag_space_withdraw(struct tag_space *space)
{
    bool is_free = space->cancelled || !space->worker;
    space->cancelled = true;
    return is_free;
}

bool worker_has_lost(const struct worker *worker, int peer)
{
    (void)worker;
    return wire.lost[peer];
}

/* The real ones take long to compile, and have tests of their own. */
static void keep_first(void *to, const void *a, const void *b, size_t count,
                       const struct lookahead *ahead)
{
    (void)b, (void)ahead;
    memmove(to, a, count);
}

reduce_fn reduce_kernel(ct_type type, ct_op op)
{
    assert(type < TYPE_COUNT && op < OP_COUNT);
    return keep_first;
}

void reduce_copy(void *to, const void *from, size_t bytes, const struct lookahead *ahead)
{
    keep_first(to, from, NULL, bytes, ahead);
}

void reduce_scale(void *to, const void *from, size_t count, ct_type type, double factor)
{
    (void)to, (void)from, (void)count, (void)type, (void)factor;
    abort(); /* ranks scale their own input */
}

enum advance node_exchange_advance(struct node_exchange *exchange, const struct program *program,
                                   const struct step *mark, int64_t segment)
{
    (void)exchange, (void)program, (void)mark, (void)segment;
    abort(); /* a reducer shares no board */
}

static void move_data(const struct tag_space *space, int rank, struct transfer *transfer)
{
    assert(space->worker && !space->cancelled && rank >= 0 && rank < space->health->members->size &&
           rank != SELF);
    assert(transfer->bytes > 0 && transfer->bytes <= SCRATCH_LIMIT);
    transfer->left = 0;
    if (transfer->phase != REDUCER_PHASE)
        return;
    transfer->data[0] = transfer->data[transfer->bytes - 1] = 0;
    if (transfer->convert && (wire.written += transfer->bytes) < MOST_DATA) {
        char *zeros = calloc(1, transfer->bytes);
        transfer->convert(transfer, 0, zeros, transfer->bytes);
        free(zeros);
    }
}

void tag_space_send(struct tag_space *space, int rank, struct transfer *transfer)
{
    move_data(space, rank, transfer);
}

void tag_space_receive(struct tag_space *space, int rank, struct transfer *transfer)
{
    move_data(space, rank, transfer);
    if (transfer->phase == REDUCER_PHASE)
        return;
    transfer->left = transfer->bytes;
    wire.callers[rank].early = NULL;
    for (int i = 0; i < MOST_SPACES; i++)
        if (!wire.awaited[i]) {
            wire.awaited[i] = transfer;
            wire.awaited_in[i] = space;
            wire.awaited_from[i] = rank;
            return;
        }
}

/* The last of those that the reducer awaits from `rank`. */
static void deliver(int rank)
{
    for (int i = MOST_SPACES; i-- > 0;) {
        struct transfer *transfer = wire.awaited[i];
        if (!transfer || wire.awaited_from[i] != rank ||
            transfer->bytes > (size_t)(wire.end - wire.data))
            continue;
        memcpy(transfer->data, wire.data, transfer->bytes);
        wire.data += transfer->bytes;
        transfer->left = 0;
        wire.awaited[i] = NULL;
        return;
    }
}

static void take_turn(struct reducer_server *server)
{
    int rank = *wire.data % RANKS;
    enum event event = *wire.data++ / RANKS % EVENT_COUNT;
    wire.lost[rank] |= event == IS_LOST;
    if (event == CALLS) {
        wire.callers[rank].early = (struct early_data *)&wire;
        server_advance(server);
    }
    deliver(rank);
    for (int step = 0; step < MOST_STEPS && server_advance(server); step++)
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t ids[PEERS];
    int numbers[PEERS];
    wire = (struct wire){data, data + size};
    for (int peer = 0; peer < PEERS; peer++) {
        ids[peer] = peer + 1;
        numbers[peer] = peer;
        wire.callers[peer] =
            (struct stream){.entry.number = peer, .next = peer ? &wire.callers[peer - 1] : NULL};
    }
    struct peers peers = {.self = SELF,
                          .count = PEERS,
                          .ids = ids,
                          .by_id = numbers,
                          .addresses = (struct peer_address[PEERS]){0},
                          .host_count = PEERS,
                          .host_of = numbers,
                          .hosts = (struct peer_host[PEERS]){0}};
    struct members members = {.id = 1,
                              .peers = &peers,
                              .rank = SELF,
                              .size = PEERS - 1,
                              .peer_of = numbers,
                              .hierarchy = &(struct hierarchy){0}};
    struct alarm alarm = {.monitor_event = -1, .progress_event = -1};
    struct health health = {0};
    struct worker worker = {.peers = &peers, .remote = &(struct transport){.rail_count = 2}};
    struct executor_pool executors = {0};
    struct reducer_server server = {.executors = &executors};
    health_init(&health, &members, &alarm);
    assert(server_open(&server, &worker, &health) == 0);
    server.control.streams = &wire.callers[PEERS - 1];
    while (wire.data < wire.end && health_status(&health) == CT_OK)
        take_turn(&server);
    /* No message may make it ask for more than it is allowed. */
    assert(!strstr(health.reason.text, "memory"));
    server_close(&server);
    assert(server.client_count == 0);
    executor_pool_release(&executors);
    return 0;
}
