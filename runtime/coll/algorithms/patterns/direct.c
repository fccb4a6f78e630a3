/* Every share goes straight to where it is needed. Members start with different peers, so that none
 * is everyone's first. */
#include "runtime/coll/algorithms/patterns/pattern.h"

static void exchange_with(struct builder *builder, const struct subset *subset,
                          enum collective collective, int offset)
{
    int me = subset->me, ahead = subset_shift(subset, me, offset),
        behind = subset_shift(subset, me, -offset);
    switch (collective) {
    case REDUCE_SCATTER:
        subset_move_share(builder, subset, MOVE_PASS, ahead, ahead);
        subset_move_share(builder, subset, MOVE_COMBINE, behind, me);
        break;
    case ALLGATHER:
        if (ahead != subset->informed)
            subset_move_share(builder, subset, MOVE_SEND, ahead, me);
        if (me != subset->informed)
            subset_move_share(builder, subset, MOVE_TAKE, behind, behind);
        break;
    case REDUCE:
    case BROADCAST:
        if (me == subset->root)
            subset_move(builder, subset, collective == REDUCE ? MOVE_COMBINE : MOVE_SEND, ahead, 0,
                        subset_block_count(subset));
        else if (behind == subset->root)
            subset_move(builder, subset, collective == REDUCE ? MOVE_PASS : MOVE_TAKE, behind, 0,
                        subset_block_count(subset));
        break;
    default:
        if (me == subset->root)
            subset_move_share(builder, subset, collective == GATHER ? MOVE_TAKE : MOVE_SEND, ahead,
                              ahead);
        else if (behind == subset->root)
            subset_move_share(builder, subset, collective == GATHER ? MOVE_PASS : MOVE_TAKE, behind,
                              me);
    }
}

static void run_phase(struct builder *builder, const struct subset *subset,
                      enum collective collective)
{
    for (int offset = 1; offset < subset->size; offset++) {
        exchange_with(builder, subset, collective, offset);
        if (offset % DIRECT_WINDOW == 0 || offset == subset->size - 1)
            builder_next(builder);
    }
}

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    if (collective == ALLREDUCE)
        run_phase(builder, subset, REDUCE_SCATTER);
    run_phase(builder, subset, collective == ALLREDUCE ? ALLGATHER : collective);
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    struct traffic traffic = {.blocks = shape->size};
    int peers = shape->size - 1, stages = divide_up(peers, DIRECT_WINDOW);
    if (peers == 0)
        return traffic;
    double outside = (double)(shape->size - shape->most_in_leaf) / peers;
    double senders = collective_has_root(collective) ? 1 : shape->most_in_leaf;
    traffic_add(&traffic, shape, collective == ALLREDUCE ? 2 * stages : stages,
                (double)peers / shape->size / stages, (double)peers / stages, senders * outside);
    return traffic;
}

const struct pattern direct_pattern = {
    .serves = SERVES(ALLREDUCE) | SERVES_SHARES | SERVES_ROOTED_SHARES,
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};

/* With a root, whole vectors can go straight to it, or from it. */
static struct traffic estimate_star(const struct shape *shape, enum collective collective)
{
    if (!collective_is_vector(collective))
        return estimate(shape, collective);
    struct traffic traffic = {.blocks = 1, .held = collective == REDUCE};
    int peers = shape->size - 1, stages = divide_up(peers, DIRECT_WINDOW);
    /* It serves inside hosts, where one write reaches all readers. */
    if (peers > 0)
        traffic_add(&traffic, shape, stages, collective == REDUCE ? (double)peers / stages : 1,
                    (double)peers / stages, 0);
    return traffic;
}

const struct pattern star_pattern = {
    .serves = SERVES(REDUCE) | SERVES(BROADCAST) | SERVES_ROOTED_SHARES,
    .run = run,
    .estimate = estimate_star,
};
