/* Each member talks only to the next, so every link and uplink carries one flow. With a root, the
 * ring is cut open into a chain. */
#include "runtime/schedule/patterns/tree.h"

void ring_reduce_scatter_step(struct builder *builder, const struct team *team, int step)
{
    team_move_share(builder, team, MOVE_PASS, team_shift(team, team->me, 1),
                    ring_share_due(team->me, team->size, step - 1));
    team_move_share(builder, team, MOVE_COMBINE, team_shift(team, team->me, -1),
                    ring_share_due(team->me, team->size, step));
}

static void allgather_step(struct builder *builder, const struct team *team, int step)
{
    team_move_share(builder, team, MOVE_SEND, team_shift(team, team->me, 1),
                    team_shift(team, team->me, 1 - step));
    team_move_share(builder, team, MOVE_TAKE, team_shift(team, team->me, -1),
                    team_shift(team, team->me, -step));
}

static void run_chain(struct builder *builder, const struct team *team, enum collective collective)
{
    /* Data flows the same way round as in the ring, over the same connections. */
    int away = collective == BROADCAST ? 1 : -1;
    int depth = team_shift(team, 0, away * (team->me - team->root)), height = team->size - 1;
    struct tree tree = tree_of_all_blocks(team);
    if (depth > 0)
        tree_set_parent(&tree, (struct tree_edge){.member = team_shift(team, team->me, -away),
                                                  .level = height - depth});
    if (depth < height)
        tree_add_child(&tree, (struct tree_edge){.member = team_shift(team, team->me, away),
                                                 .level = height - depth - 1});
    tree_run(builder, team, collective, &tree, 1, height);
}

static void run(struct builder *builder, const struct team *team, enum collective collective)
{
    if (collective_has_root(collective)) {
        run_chain(builder, team, collective);
        return;
    }
    if (collective != ALLGATHER)
        for (int step = 1; step < team->size; step++, builder_next(builder))
            ring_reduce_scatter_step(builder, team, step);
    if (collective != REDUCE_SCATTER)
        for (int step = 1; step < team->size; step++, builder_next(builder))
            allgather_step(builder, team, step);
}

static struct traffic estimate(const struct crowd *crowd, enum collective collective)
{
    int steps = crowd->size - 1;
    struct traffic traffic = {.blocks = crowd->size, .held = collective == REDUCE_SCATTER ? 2 : 0};
    if (collective_has_root(collective))
        traffic = tree_estimate(crowd, collective, (struct tree_load){steps, 1, 1, 1, 1});
    else
        traffic_add(&traffic, crowd, collective == ALLREDUCE ? 2 * steps : steps, 1.0 / crowd->size,
                    1, crowd_crossing(crowd, 1, false));
    traffic.steady = true;
    return traffic;
}

const struct pattern ring_pattern = {
    .serves = SERVES_VECTORS | SERVES_SHARES,
    .run = run,
    .estimate = estimate,
};
