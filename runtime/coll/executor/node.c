#include "runtime/coll/executor/node.h"

#include "runtime/coll/shm/copy.h"

struct round {
    const struct node_exchange *exchange;
    const struct step *steps;
    int count;
    int64_t segment;
    bool same_to_all;
    size_t share; /* of a slot, for one run */
    uint64_t number;
};

static char *box(const struct round *round, int from, int to)
{
    return board_data(round->exchange->board, from, round->number) +
           (round->same_to_all ? 0 : to * round->share);
}

/* `at` is in the piece, and `shared` on the board. */
static void move_bytes(const struct round *round, const struct step *step, int piece, size_t at,
                       char *shared, size_t bytes)
{
    const struct layout *layout = round->exchange->layout;
    const struct arithmetic *arithmetic = round->exchange->arithmetic;
    char *to = step->kind == STEP_SEND
                   ? shared
                   : layout_address(layout, step->to, piece, round->segment) + at;
    if (step->kind == STEP_RECV) {
        copy_span((struct span){to, NEAR}, (struct span){shared, WITH_PEER}, bytes);
        return;
    }
    struct operand mine = operand_of(
        arithmetic, step->from, layout_address(layout, step->from, piece, round->segment) + at);
    if (step->kind == STEP_SEND)
        operand_copy(arithmetic, to, mine, bytes);
    else if (mine.scaled)
        operands_combine(arithmetic, to, mine, (struct operand){shared, false}, bytes);
    else
        copy_run(&(struct copy){{to, NEAR},
                                {(char *)mine.data, NEAR},
                                {shared, WITH_PEER},
                                arithmetic->reduce,
                                arithmetic->element},
                 bytes);
}

/* Moves this round's share of the sends, or of the receives. Returns whether any goes on after it.
 */
static bool move_share(const struct round *round, bool sends)
{
    const struct layout *layout = round->exchange->layout;
    struct board *board = round->exchange->board;
    size_t start = round->exchange->done, end = start + round->share;
    bool more = false;
    for (int local = 0; local < board->count; local++)
        board->peers[local].scratch = 0;
    for (const struct step *step = round->steps; step < round->steps + round->count; step++) {
        if ((step->kind == STEP_SEND) != sends ||
            (sends && round->same_to_all && step->peer != round->steps->peer))
            continue;
        int other = layout->local_of[step->peer];
        char *shared = sends ? box(round, board->me, other) : box(round, other, board->me);
        size_t *reached = &board->peers[other].scratch;
        for (int piece = 0; piece < layout_pieces(layout, step) && *reached <= end; piece++) {
            size_t from = *reached, first = MAX(from, start);
            *reached += layout_bytes(layout, step, piece, round->segment);
            if (first < MIN(*reached, end))
                move_bytes(round, step, piece, first - from, shared + (first - start),
                           MIN(*reached, end) - first);
        }
        more |= *reached > end;
    }
    return more;
}

enum advance node_exchange_advance(struct node_exchange *exchange, const struct program *program,
                                   const struct step *mark, int64_t segment)
{
    struct board *board = exchange->board;
    struct round round = {exchange,
                          mark->count ? program->node_steps + mark->block : mark,
                          mark->count,
                          segment,
                          mark->same_to_all,
                          mark->same_to_all ? board->slot_size : board->slot_size / board->count,
                          board->round + !exchange->posted};
    bool posts = !exchange->posted;
    if (posts) {
        if (!board_catch_up(board, board->round) || board_claim(board) < 0)
            return STUCK;
        board_slot(board, board->me, round.number)->brief[0] = move_share(&round, true);
        board_post(board, exchange->signature);
        exchange->posted = true;
    }
    if (!board_await(board, round.number, 0, board->count))
        return posts ? MOVED : STUCK;
    board_wake(board);
    move_share(&round, false);
    bool more = false;
    for (int local = 0; local < board->count; local++)
        more |= board_slot(board, local, round.number)->brief[0];
    exchange->posted = false;
    exchange->done = more ? exchange->done + round.share : 0;
    return more ? MOVED : DONE;
}
