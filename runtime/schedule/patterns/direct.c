/* Every share goes straight to where it is needed. Members start with different peers, so that none
 * is everyone's first. */
#include "runtime/schedule/patterns/pattern.h"

static void exchange_with(struct builder *builder, const struct team *team,
                          enum collective collective, int offset)
{
    int me = team->me, ahead = team_shift(team, me, offset), behind = team_shift(team, me, -offset);
    switch (collective) {
    case REDUCE_SCATTER:
        team_move_share(builder, team, MOVE_PASS, ahead, ahead);
        team_move_share(builder, team, MOVE_COMBINE, behind, me);
        break;
    case ALLGATHER:
        if (ahead != team->informed)
            team_move_share(builder, team, MOVE_SEND, ahead, me);
        if (me != team->informed)
            team_move_share(builder, team, MOVE_TAKE, behind, behind);
        break;
    default:
        if (me == team->root)
            team_move_share(builder, team, collective == GATHER ? MOVE_TAKE : MOVE_SEND, ahead,
                            ahead);
        else if (behind == team->root)
            team_move_share(builder, team, collective == GATHER ? MOVE_PASS : MOVE_TAKE, behind,
                            me);
    }
}

static void run_phase(struct builder *builder, const struct team *team, enum collective collective)
{
    for (int offset = 1; offset < team->size; offset++) {
        exchange_with(builder, team, collective, offset);
        if (offset % DIRECT_WINDOW == 0 || offset == team->size - 1)
            builder_next(builder);
    }
}

static void run(struct builder *builder, const struct team *team, enum collective collective)
{
    if (collective == ALLREDUCE)
        run_phase(builder, team, REDUCE_SCATTER);
    run_phase(builder, team, collective == ALLREDUCE ? ALLGATHER : collective);
}

static struct traffic estimate(const struct crowd *crowd, enum collective collective)
{
    struct traffic traffic = {.blocks = crowd->size};
    int peers = crowd->size - 1, stages = divide_up(peers, DIRECT_WINDOW);
    if (peers == 0)
        return traffic;
    double outside = (double)(crowd->size - crowd->most_in_leaf) / peers;
    double senders = collective_has_root(collective) ? 1 : crowd->most_in_leaf;
    traffic_add(&traffic, crowd, collective == ALLREDUCE ? 2 * stages : stages,
                (double)peers / crowd->size / stages, (double)peers / stages, senders * outside);
    return traffic;
}

const struct pattern direct_pattern = {
    .serves = SERVES(ALLREDUCE) | SERVES_SHARES | SERVES_ROOTED_SHARES,
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};
