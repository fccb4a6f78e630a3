/* Gives every block an aggregate in every tier. */
#include "topo/fabric/derive/derive.h"

/* Slurm aggregates runs of blocks, in the order of its file. */
static void follow_block_sizes(struct fabric *fabric)
{
    fabric->aggregate_tiers = MAX(MIN(fabric->block_size_count - 1, FABRIC_MAX_AGGREGATES), 0);
    for (int tier = 0; tier < fabric->aggregate_tiers; tier++) {
        int run = MAX(fabric->block_sizes[tier + 1] / MAX(fabric->block_sizes[0], 1), 1);
        for (int i = 0; i < fabric->block_count; i++)
            fabric->blocks[i].aggregates[tier] = i - i % run;
    }
}

void derive_aggregates(struct fabric *fabric)
{
    if (fabric->aggregate_tiers == 0)
        follow_block_sizes(fabric);
    for (int i = 0; i < fabric->block_count; i++) {
        int *aggregates = fabric->blocks[i].aggregates;
        for (int tier = 0; tier < fabric->aggregate_tiers; tier++)
            if (aggregates[tier] < 0)
                aggregates[tier] = tier > 0 ? aggregates[tier - 1] : i;
    }
}
