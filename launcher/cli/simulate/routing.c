/* Traffic is collected by the switch where it ends. All that goes to one switch is then pushed down
 * that switch's shortest paths in one pass, farthest first. */
#include <limits.h>

#include "launcher/cli/simulate/network.h"
#include "topo/base/array.h"

#define UNREACHED INT_MAX

/* The ways to one switch, and what waits to take them. */
struct destination {
    int *order; /* the switches that reach it, nearest first */
    int reached;
    int *depth;      /* how far a switch is */
    int *relay;      /* how far it counts as for those that would pass through it */
    double *waiting; /* bytes, by the switch that they are at */
    bool has_traffic;
};

struct routing {
    int switch_count;
    int *first_exit, *exits; /* the links from each switch to others */
    struct destination *destinations;
};

struct routing *routing_create(const struct network *network)
{
    int count = network->switch_count;
    struct routing *routing = calloc(1, sizeof *routing);
    if (!routing)
        return NULL;
    routing->first_exit = calloc(count + 2, sizeof(int));
    routing->exits = calloc(network->link_count + 1, sizeof(int));
    routing->destinations = calloc(count + 1, sizeof *routing->destinations);
    if (!routing->first_exit || !routing->exits || !routing->destinations) {
        routing_destroy(routing);
        return NULL;
    }
    routing->switch_count = count;
    for (int link = 0; link < network->link_count; link++)
        if (!link_has_host(&network->links[link]))
            routing->first_exit[network->links[link].from + 2]++;
    for (int i = 0; i < count; i++)
        routing->first_exit[i + 2] += routing->first_exit[i + 1];
    for (int link = 0; link < network->link_count; link++)
        if (!link_has_host(&network->links[link]))
            routing->exits[routing->first_exit[network->links[link].from + 1]++] = link;
    return routing;
}

void routing_destroy(struct routing *routing)
{
    if (!routing)
        return;
    for (int i = 0; i < routing->switch_count; i++) {
        free(routing->destinations[i].order);
        free(routing->destinations[i].waiting);
    }
    free(routing->destinations);
    free(routing->first_exit);
    free(routing->exits);
    free(routing);
}

static void reach_neighbours(const struct network *network, struct destination *ways, int from,
                             int relay)
{
    const struct routing *routing = network->routing;
    ways->relay[from] = relay;
    for (int i = routing->first_exit[from]; i < routing->first_exit[from + 1]; i++) {
        int next = network->links[routing->exits[i]].to;
        if (ways->depth[next] == UNREACHED) {
            ways->depth[next] = relay + 1;
            ways->order[ways->reached++] = next;
        }
    }
}

/* Breadth first. Routers keep to paths that go up and then down, so another leaf is passed through
 * only on the way from switches that have no such path. */
static void find_ways(const struct network *network, struct destination *ways, int target)
{
    for (int i = 0; i < network->switch_count; i++)
        ways->depth[i] = ways->relay[i] = UNREACHED;
    ways->depth[target] = 0;
    ways->order[ways->reached++] = target;
    for (int start = 0; start < ways->reached;) {
        int end = ways->reached, farthest = ways->depth[ways->order[end - 1]];
        for (; start < end; start++)
            if (ways->relay[ways->order[start]] == UNREACHED)
                reach_neighbours(network, ways, ways->order[start], farthest);
        for (int next = end; next < ways->reached; next++)
            if (!network->is_leaf[ways->order[next]])
                reach_neighbours(network, ways, ways->order[next], ways->depth[ways->order[next]]);
    }
}

static struct destination *destination_of(struct network *network, int target)
{
    struct destination *ways = &network->routing->destinations[target];
    size_t count = network->switch_count;
    if (ways->reached > 0)
        return ways;
    if (!ways->order)
        ways->order = calloc(3 * count, sizeof(int));
    if (!ways->waiting)
        ways->waiting = calloc(count, sizeof(double));
    if (!ways->order || !ways->waiting)
        return NULL;
    ways->depth = ways->order + count;
    ways->relay = ways->depth + count;
    find_ways(network, ways, target);
    return ways;
}

static unsigned shared_rails(const struct network *network, int from, int to)
{
    int count = network->request.rail_count;
    unsigned shared = 0;
    for (int rail = 0; rail < count; rail++)
        if (network->nic[from * count + rail] >= 0 && network->nic[to * count + rail] >= 0)
            shared |= 1U << rail;
    return shared;
}

int network_offer(struct network *network, int from, int to, rail_mask rails, double bytes,
                  double *loads, struct error *error)
{
    const struct network_request *request = &network->request;
    unsigned shared = shared_rails(network, from, to);
    unsigned used = shared & rails ? shared & rails : shared;
    if (!used)
        return error_set(error, "%s and %s have no rail in common", request->hosts[from],
                         request->hosts[to]);
    const int *torus_of = network->torus_of, *nic = network->nic;
    if (torus_of && torus_of[from] >= 0 && torus_of[from] == torus_of[to])
        nic = network->torus_nic;
    bytes /= __builtin_popcount(used);
    for (; used; used &= used - 1) {
        int up = nic[from * request->rail_count + __builtin_ctz(used)];
        int down = nic[to * request->rail_count + __builtin_ctz(used)] ^ 1;
        struct destination *ways = destination_of(network, network->links[down].from);
        if (!ways)
            return error_no_memory(error);
        if (ways->depth[network->links[up].to] == UNREACHED)
            return error_set(error, "the fabric has no path from %s to %s", request->hosts[from],
                             request->hosts[to]);
        loads[up] += bytes;
        loads[down] += bytes;
        ways->waiting[network->links[up].to] += bytes;
        ways->has_traffic = true;
    }
    return 0;
}

static void pass_on(const struct network *network, struct destination *ways, int at, double *loads)
{
    const struct routing *routing = network->routing;
    const int *first = &routing->exits[routing->first_exit[at]];
    const int *end = &routing->exits[routing->first_exit[at + 1]];
    int nearer = ways->depth[at] - 1;
    double capacity = 0;
    for (const int *exit = first; exit < end; exit++)
        if (ways->relay[network->links[*exit].to] == nearer)
            capacity += network->links[*exit].rate;
    for (const int *exit = first; exit < end; exit++) {
        const struct network_link *link = &network->links[*exit];
        if (ways->relay[link->to] != nearer)
            continue;
        double bytes = ways->waiting[at] * link->rate / capacity;
        loads[*exit] += bytes;
        ways->waiting[link->to] += bytes;
    }
}

void network_route(struct network *network, double *loads)
{
    for (int target = 0; target < network->switch_count; target++) {
        struct destination *ways = &network->routing->destinations[target];
        for (int i = ways->reached - 1; ways->has_traffic && i >= 0; i--) {
            int at = ways->order[i];
            if (i > 0 && ways->waiting[at] > 0)
                pass_on(network, ways, at, loads);
            ways->waiting[at] = 0;
        }
        ways->has_traffic = false;
    }
}
