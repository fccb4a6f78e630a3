#include "runtime/coll/algorithms/compose/shares.h"

#include <math.h>

#include "runtime/coll/algorithms/compose/compose.h"

/* Blocks for each member. More would follow the ideal shares more closely, and take longer to
 * schedule. */
#define FINE_GRAIN 8
#define COARSE_GRAIN 4
#define FEW_HOSTS 64

/* Less than this is not worth a message between each two hosts. */
#define LEAST_SHARE_OF_HOSTS (1.0 / 32)

#define TINY 1e-9

/* Returns their total weight. Those under other leaves get no more than one uplink carries. */
static double list_reducers(struct shares *shares, const struct hierarchy *hierarchy, int leaf)
{
    double outside = 0, total = 0;
    for (int i = 0; i < hierarchy->reducer_count; i++)
        outside += hierarchy->reducers[i].leaf < 0 ? hierarchy->reducers[i].weight : 0;
    double scale = MIN(1, shape_of_hosts(hierarchy).uplink / MAX(outside, 1));
    for (int i = 0; i < hierarchy->reducer_count; i++) {
        const struct reducer *reducer = &hierarchy->reducers[i];
        if (reducer->weight <= 0 || (leaf != ALL_LEAVES && reducer->leaf != leaf))
            continue;
        shares->numbers[shares->reducers] = i;
        total += shares->weights[shares->reducers++] =
            reducer->weight * (reducer->leaf < 0 ? scale : 1);
    }
    return total;
}

/* A host that sums a share h sends 1 + (hosts - 2 + spine) h, and a reducer that sums s sends
 * (hosts + spine) s. */
static double ideal_host_share(int hosts, double weight, double spine)
{
    double growth = hosts - 2 + spine;
    if (weight <= 0 || growth <= 0)
        return 1.0 / hosts;
    double time = (1 + hosts / growth) / (hosts / growth + weight / (hosts + spine));
    double share = (time - 1) / growth;
    return share * hosts < LEAST_SHARE_OF_HOSTS ? 0 : share;
}

/* A block too many would make a reducer hold up all hosts, so those take what is left over if they
 * sum at all. Returns the reducers' blocks. */
static int give_to_reducers(struct shares *shares, double blocks_per_weight, bool hosts_sum)
{
    double end = shares->starts[0] = 0;
    for (int i = 0; i < shares->reducers; i++) {
        double blocks = shares->weights[i] * blocks_per_weight;
        end += hosts_sum ? floor(blocks + TINY) : blocks;
        shares->starts[i + 1] = (int)lround(end);
    }
    return shares->starts[shares->reducers];
}

void shares_divide(struct shares *shares, const struct hierarchy *hierarchy, int leaf)
{
    int leaves = leaf == ALL_LEAVES ? 1 : hierarchy->leaf_count;
    shares->first_host = leaf == ALL_LEAVES ? 0 : hierarchy->leaf_first[leaf];
    shares->hosts = leaf == ALL_LEAVES ? hierarchy->host_count
                                       : hierarchy->leaf_first[leaf + 1] - shares->first_host;
    shares->reducers = 0;
    double weight = list_reducers(shares, hierarchy, leaf);
    double share = ideal_host_share(shares->hosts, weight, 2.0 * (leaves - 1) / leaves);
    int grain = weight <= 0 ? 1 : shares->hosts <= FEW_HOSTS ? FINE_GRAIN : COARSE_GRAIN;
    double blocks = leaf == ALL_LEAVES ? grain * shares_members(shares)
                                       : hierarchy->most_hosts * MAX(2 * FINE_GRAIN, leaves);
    if (leaf == ALL_LEAVES && share > 0)
        blocks = MAX(1, round(share * blocks)) / share;
    int reduced = give_to_reducers(shares, (1 - share * shares->hosts) * blocks / MAX(weight, TINY),
                                   share > 0);
    shares->host_blocks =
        leaf == ALL_LEAVES ? (int)lround(share * blocks) * shares->hosts : (int)blocks - reduced;
    shares->blocks = shares->host_blocks + reduced;
    for (int i = 0; i <= shares->reducers; i++)
        shares->starts[i] += shares->host_blocks;
}

int shares_start(const struct shares *shares, int member)
{
    return member < shares->hosts ? (int)((int64_t)shares->host_blocks * member / shares->hosts)
                                  : shares->starts[member - shares->hosts];
}

int shares_owner(const struct shares *shares, int block)
{
    int low = 0;
    for (int high = shares_members(shares); high - low > 1;) {
        int middle = (low + high) / 2;
        *(shares_start(shares, middle) <= block ? &low : &high) = middle;
    }
    return low;
}
