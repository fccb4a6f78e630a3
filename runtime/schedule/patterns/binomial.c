/* The binomial tree. Half of its edges join neighbours, and one spans half the team. */
#include "runtime/schedule/patterns/tree.h"

static void run(struct builder *builder, const struct team *team, enum collective collective)
{
    int me = team_shift(team, team->me, -team->root), height = log2_up(team->size);
    struct tree tree = tree_of_all_blocks(team);
    for (int level = 0; level < height && !tree.has_parent; level++) {
        int distance = 1 << level;
        if (me & distance)
            tree_set_parent(&tree, (struct tree_edge){team_shift(team, team->me, -distance), level,
                                                      MIN(distance, team->size - me)});
        else if (me + distance < team->size)
            tree_add_child(&tree, (struct tree_edge){team_shift(team, team->me, distance), level,
                                                     MIN(distance, team->size - me - distance)});
    }
    tree_run(builder, team, collective, &tree, 1, height);
}

static struct traffic estimate(const struct crowd *crowd, enum collective collective)
{
    int height = log2_up(crowd->size);
    if (collective_is_vector(collective)) {
        struct traffic traffic =
            tree_estimate(crowd, collective == ALLREDUCE ? BROADCAST : collective,
                          (struct tree_load){height, 1, height, log2_up(crowd->leaves), 1});
        /* The root is the busiest member both ways, and has no parent. */
        if (collective == ALLREDUCE) {
            traffic.stages *= 2;
            traffic.path *= 2;
        }
        return traffic;
    }
    struct traffic traffic = {.held = crowd->size / 2};
    for (int distance = 1; distance < crowd->size; distance *= 2)
        traffic_add(&traffic, crowd, 1, (double)MIN(distance, crowd->size - distance) / crowd->size,
                    1, crowd_crossing(crowd, 1, false));
    return traffic;
}

const struct pattern binomial_pattern = {
    .serves = SERVES_VECTORS | SERVES_ROOTED_SHARES,
    .run = run,
    .estimate = estimate,
};
