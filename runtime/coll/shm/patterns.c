#include "runtime/coll/shm/patterns.h"

#include "runtime/coll/shm/copy.h"
#include "topo/base/array.h"

#define ONE_STEP_TRAFFIC 8192 /* up to here, reading everyone's vector beats a second round */
#define SHORTEST_CHUNK 2048
#define ROUNDS_A_TURN 32
#define BRIEF_BOTH_WAYS 32 /* beyond the flag's own line, a box that turns is quicker */

static char *slot_data(const struct board_job *job, int rank, size_t step)
{
    uint64_t round = job->first + step;
    return job->brief ? board_slot(job->board, rank, round)->brief
                      : board_data(job->board, rank, round);
}

/* Where `from` puts what `to` reads. A box with one reader is written next time by that reader, who
 * has its lines already: so a line crosses between cores once per use, not twice. */
static struct span box(const struct board_job *job, int from, int to, size_t step)
{
    bool turned =
        job->turns && (job->turned >> (job->first + step) % BOARD_SLOTS ^ step / BOARD_SLOTS) & 1;
    char *at = slot_data(job, turned ? to : from, step) + (turned ? from : to) * job->share;
    if (!job->turns)
        return (struct span){at, WITH_PEER};
    return (struct span){at, from == job->me ? NEAR : FOR_KEEPING};
}

static size_t chunk_length(const struct board_job *job, size_t index)
{
    return index < job->chunks ? MIN(job->chunk, job->bytes - index * job->chunk) : 0;
}

static struct span input(const struct board_job *job, int part, size_t index)
{
    return (struct span){(char *)job->call->input + part * job->bytes + index * job->chunk,
                         job->far ? FAR : NEAR};
}

static struct span output(const struct board_job *job, int part, size_t index)
{
    return (struct span){(char *)job->call->output + part * job->bytes + index * job->chunk,
                         !job->far               ? NEAR
                         : job->overwrites_input ? FAR
                                                 : UNTOUCHED};
}

static struct span past(struct span span, size_t bytes)
{
    return (struct span){span.at + bytes, span.state};
}

static struct span just_used(struct span span)
{
    return (struct span){span.at, NEAR};
}

static bool wants_result(const struct board_job *job)
{
    return !collective_has_root(job->call->collective) || job->me == job->call->root;
}

/* to = from (op) what each rank but `skipped` has for this one, in rank order. */
static void fold(const struct board_job *job, struct copy sum, int skipped, size_t step,
                 size_t bytes)
{
    sum.reduce = job->reduce;
    sum.element = job->element;
    for (int rank = 0; rank < job->size; rank++) {
        if (rank == skipped)
            continue;
        sum.with = box(job, rank, job->me, step);
        copy_run(&sum, bytes);
        sum.from = sum.to = just_used(sum.to);
    }
}

/* ---- Each rank offers one chunk, the same to all ---- */

static void offer_whole(const struct board_job *job, size_t index)
{
    enum collective collective = job->call->collective;
    size_t length = chunk_length(job, index);
    bool is_root = job->me == job->call->root;
    struct span from = input(job, 0, index);
    if (collective == BROADCAST ? is_root : collective != GATHER || !is_root) {
        copy_span(box(job, job->me, (job->me + 1) % job->size, index), from, length);
        from = just_used(from);
    }
    if (!collective_is_vector(collective) && wants_result(job))
        copy_span(output(job, job->me, index), from, length);
}

static void take_from_root(const struct board_job *job, size_t index)
{
    if (job->me != job->call->root)
        copy_span(output(job, 0, index), box(job, job->call->root, job->me, index),
                  chunk_length(job, index));
}

static void take_each_part(const struct board_job *job, size_t index)
{
    for (int rank = 0; rank < job->size && wants_result(job); rank++)
        if (rank != job->me)
            copy_span(output(job, rank, index), box(job, rank, job->me, index),
                      chunk_length(job, index));
}

/* All ranks must add in one order. For two that is so anyway, as the kernels commute. */
static void take_sum(const struct board_job *job, size_t index)
{
    bool pair = job->size == 2;
    struct copy sum = {.to = output(job, 0, index),
                       .from =
                           pair ? just_used(input(job, 0, index)) : box(job, 0, job->me, index)};
    if (wants_result(job))
        fold(job, sum, pair ? job->me : 0, index, chunk_length(job, index));
}

/* ---- Each rank offers every other a chunk of that one's own part ---- */

static void offer_parts(const struct board_job *job, size_t index)
{
    enum collective collective = job->call->collective;
    size_t length = chunk_length(job, index);
    for (int rank = 0; rank < job->size && wants_result(job); rank++)
        if (rank != job->me)
            copy_span(box(job, job->me, rank, index), input(job, rank, index), length);
    if (collective == SCATTER && wants_result(job))
        copy_span(output(job, 0, index), input(job, job->me, index), length);
}

static void take_exchanged(const struct board_job *job, size_t index)
{
    take_each_part(job, index);
    copy_span(output(job, job->me, index), input(job, job->me, index), chunk_length(job, index));
}

static void take_own_sum(const struct board_job *job, size_t index)
{
    struct copy sum = {.to = output(job, 0, index), .from = input(job, job->me, index)};
    fold(job, sum, job->me, index, chunk_length(job, index));
}

/* ---- A long vector: each rank sums one share of a chunk, and posts that lag + 1 rounds later, in
 * the box that it would have with itself ---- */

static size_t share_length(const struct board_job *job, size_t index, int rank)
{
    size_t length = chunk_length(job, index), start = rank * job->share;
    return start < length ? MIN(job->share, length - start) : 0;
}

static void offer_shares(const struct board_job *job, size_t index)
{
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me && share_length(job, index, rank))
            copy_span(box(job, job->me, rank, index), past(input(job, 0, index), rank * job->share),
                      share_length(job, index, rank));
}

static struct span posted_sum(const struct board_job *job, int rank, size_t step)
{
    return (struct span){slot_data(job, rank, step) + rank * job->share, WITH_PEER};
}

static void take_shares(const struct board_job *job, size_t step)
{
    size_t own = job->me * job->share, length = share_length(job, step, job->me);
    if (length) {
        struct copy sum = {.to = posted_sum(job, job->me, step + job->lag + 1),
                           .from = past(input(job, 0, step), own)};
        fold(job, sum, job->me, step, length);
        if (wants_result(job))
            copy_span(past(output(job, 0, step), own), just_used(sum.to), length);
    }
    if (step <= job->lag || !wants_result(job))
        return;
    size_t index = step - job->lag - 1;
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me && share_length(job, index, rank))
            copy_span(past(output(job, 0, index), rank * job->share), posted_sum(job, rank, step),
                      share_length(job, index, rank));
}

/* ---- The same for two ranks. A share fills a slot, and its sum goes back in that slot, so the
 * lines that cross between the cores always carry data. ---- */

static void offer_half(const struct board_job *job, size_t index)
{
    int peer = !job->me;
    if (share_length(job, index, peer))
        copy_span((struct span){slot_data(job, job->me, index), WITH_PEER},
                  past(input(job, 0, index), peer * job->share), share_length(job, index, peer));
}

/* `next` is the chunk whose same half is needed next. */
static void keep_half(const struct board_job *job, int half, size_t index, struct span sum,
                      size_t next)
{
    struct span to = past(output(job, 0, index), half * job->share);
    size_t length = share_length(job, index, half);
    if (job->far)
        copy_fetching(to, sum, length, past(input(job, 0, next), half * job->share).at);
    else
        copy_span(to, sum, length);
}

static void take_and_return(const struct board_job *job, size_t step)
{
    int peer = !job->me;
    size_t own = job->me * job->share, length = share_length(job, step, job->me);
    if (length) {
        struct span sum = {slot_data(job, peer, step), FOR_KEEPING};
        copy_run(&(struct copy){just_used(sum), past(input(job, 0, step), own), sum, job->reduce,
                                job->element},
                 length);
        keep_half(job, job->me, step, just_used(sum), step + 1);
    }
    size_t index = step - job->lag - 1;
    if (step > job->lag && share_length(job, index, peer))
        keep_half(job, peer, index, (struct span){slot_data(job, job->me, index), FOR_KEEPING},
                  step + job->lag + 1);
}

/* ---- Planning ---- */

static void choose_pattern(struct board_job *job)
{
    enum collective collective = job->call->collective;
    bool by_parts = collective == ALLTOALL || collective == SCATTER || collective == REDUCE_SCATTER;
    job->offer = by_parts ? offer_parts : offer_whole;
    if (collective == BROADCAST || collective == SCATTER) {
        job->take = take_from_root;
    } else if (collective == ALLGATHER || collective == GATHER) {
        job->take = take_each_part;
    } else if (by_parts) {
        job->take = collective == ALLTOALL ? take_exchanged : take_own_sum;
    } else if (job->size == 2 && collective == ALLREDUCE && job->bytes > SHORTEST_CHUNK) {
        job->offer = offer_half;
        job->take = take_and_return;
    } else if (job->size == 2 || job->bytes * (job->size - 1) <= ONE_STEP_TRAFFIC) {
        job->take = take_sum;
    } else {
        job->offer = offer_shares;
        job->take = take_shares;
    }
}

static bool sums_shares(const struct board_job *job)
{
    return job->offer == offer_shares || job->offer == offer_half;
}

static void cut_into_chunks(struct board_job *job)
{
    size_t room = job->board->slot_size, grain = CACHE_LINE, wanted = job->bytes;
    if (job->offer == offer_parts)
        room /= job->size;
    if (job->offer == offer_half)
        room *= 2;
    if (sums_shares(job))
        grain *= job->size;
    /* Where data flows one way, only chunks let the reader work while the writer does. */
    if (collective_has_root(job->call->collective))
        wanted = MAX(job->bytes / BOARD_SLOTS, MIN(job->bytes, SHORTEST_CHUNK));
    job->chunk = MIN(roundup(wanted, grain), room);
    job->chunks = job->bytes <= job->chunk ? 1 : howmany(job->bytes, job->chunk);
    /* A returned sum stays in its slot for lag + 1 more rounds. With more lag than one, the peer's
     * next call could write there before it is read. */
    job->lag = MIN(job->chunks - 1, job->take == take_and_return ? 1 : MAX_LAG);
}

static void plan(struct board_job *job)
{
    const struct call *call = job->call;
    job->size = job->board->count;
    job->me = job->board->me;
    job->element = type_size(call->type);
    job->bytes = job->chunk = call->count * job->element;
    job->chunks = 1;
    job->lag = 0;
    job->reduce = reduce_kernel(call->type, call->op);
    choose_pattern(job);

    job->brief = !sums_shares(job) &&
                 job->bytes * (job->offer == offer_parts ? job->size : 1) <=
                     (collective_has_root(call->collective) ? sizeof((struct slot *)0)->brief
                                                            : BRIEF_BOTH_WAYS);
    if (!job->brief)
        cut_into_chunks(job);
    job->share = job->offer == offer_parts ? job->chunk
                 : sums_shares(job)        ? job->chunk / job->size
                                           : 0;
    job->rounds = job->chunks + (sums_shares(job) ? job->lag + 1 : 0);
    job->turns = !job->brief && job->take != take_and_return &&
                 !collective_has_root(call->collective) && (job->share || job->size == 2);
    size_t parts = collective_is_vector(call->collective) ? 1 : job->size;
    job->far = job->bytes * parts * (call->input == call->output ? 1 : 2) > copy_cache_budget();
    job->overwrites_input = call->input == call->output && collective_reduces(call->collective);
}

/* ---- Running ---- */

void board_job_start(struct board_job *job, struct board *board, const struct call *call,
                     const struct signature *signature)
{
    job->board = board;
    job->call = call;
    job->signature = signature;
    job->first = board->round + 1;
    job->turned = board->turned;
    job->step = 0;
    plan(job);
}

/* Where one round goes one way, a rank waits only for what it reads. It looks at the other posts
 * later, when they have long been made. */
static bool is_one_way(const struct board_job *job)
{
    return job->rounds == 1 && collective_has_root(job->call->collective);
}

static bool await_round(const struct board_job *job, uint64_t round)
{
    int first = 0, end = job->size, root = job->call->root;
    if (is_one_way(job) && job->take == take_from_root)
        end = (first = root) + 1;
    else if (is_one_way(job) && job->me != root)
        end = 0;
    return board_await(job->board, round, first, end);
}

static bool may_start(const struct board_job *job)
{
    struct board *board = job->board;
    uint64_t lead = is_one_way(job) ? MAX_LAG : 0;
    return board_catch_up(board, board->round - MIN(lead, board->round)) &&
           (job->brief || board_claim(board) == 0);
}

enum advance board_job_advance(struct board_job *job)
{
    struct board *board = job->board;
    if (board->round < job->first && !may_start(job))
        return STUCK;
    /* It gives way now and then, for the other tasks' sake. */
    for (size_t start = job->step; job->step < job->rounds + job->lag; job->step++) {
        if (job->step == start + ROUNDS_A_TURN)
            return MOVED;
        bool posts = job->step < job->rounds && board->round < job->first + job->step;
        if (posts && job->step < job->chunks && job->bytes)
            job->offer(job, job->step);
        if (posts) {
            board_post(board, job->signature);
            board->turned ^= (unsigned)job->turns << board->round % BOARD_SLOTS;
        }
        if (job->step < job->lag)
            continue;
        if (!await_round(job, job->first + job->step - job->lag))
            return posts || job->step > start ? MOVED : STUCK;
        if (job->bytes)
            job->take(job, job->step - job->lag);
    }
    board_wake(board);
    /* A next call like it then has no line to take back from a reader before it can post. */
    if (!job->brief)
        board->spread = job->take == take_from_root && job->me == job->call->root
                            ? MIN(job->chunk, SHORTEST_CHUNK)
                            : 0;
    for (size_t at = 0; at < sizeof(struct slot); at += CACHE_LINE)
        claim_line((char *)board_slot(board, job->me, board->round + 1) + at);
    for (size_t at = 0; at < board->spread; at += CACHE_LINE)
        claim_line(board_data(board, job->me, board->round + 1) + at);
    return DONE;
}
