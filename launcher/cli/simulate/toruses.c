/* Each cell of a ring or torus has a router on each rail, cabled to its neighbours. Cells that the
 * job does not have pass its traffic on too. */
#include <stdio.h>

#include "launcher/cli/simulate/network.h"
#include "topo/base/ints.h"

/* Routing keeps a table of all routers for each one that traffic goes to. */
#define MAX_TABLE_ENTRIES (1 << 26)

static int add_router(struct network *network, const struct fabric_block *block, int first,
                      int cell)
{
    const int *dims = block->dims;
    network->is_leaf[first + cell] = true;
    if (asprintf(&network->switch_names[first + cell], "%s cell %d", block->name, cell) < 0) {
        network->switch_names[first + cell] = NULL;
        return -1;
    }
    for (int axis = 0, stride = 1; axis < TORUS_DIMS; stride *= dims[axis++]) {
        bool last = torus_coordinate(dims, cell, axis) == dims[axis] - 1;
        int next = cell + (last ? 1 - dims[axis] : 1) * stride;
        struct network_link link = {first + cell, first + next, -1, -1, network->request.rate};
        if ((!last || dims[axis] > 2) && network_add_cable(network, link) < 0)
            return -1;
    }
    return 0;
}

/* Returns its first router. */
static int add_torus(struct network *network, const struct fabric_block *block, struct error *error)
{
    const struct network_request *request = &network->request;
    int size = torus_size(block->dims);
    if (((double)network->switch_count + (double)size * request->rail_count) * request->host_count *
            request->rail_count >
        MAX_TABLE_ENTRIES)
        return error_set(error,
                         "%s: too many cells and hosts to simulate; their product, times the "
                         "square of the rails, may be %d",
                         block->name, MAX_TABLE_ENTRIES);
    int first = network_add_switches(network, size * request->rail_count);
    for (int i = 0; first >= 0 && i < size * request->rail_count; i++)
        if (add_router(network, block, first + i - i % size, i % size) < 0)
            return error_no_memory(error);
    return first < 0 ? error_no_memory(error) : first;
}

/* `firsts` has the first router of each block that has any. */
static int attach_host(struct network *network, int host, int *firsts, struct error *error)
{
    const struct network_request *request = &network->request;
    const struct fabric *fabric = request->fabric;
    const struct fabric_host *known =
        &fabric->hosts[fabric_find_host(fabric, request->hosts[host])];
    if (known->block < 0 || known->cell < 0 || !fabric->blocks[known->block].dims[0])
        return 0;
    const struct fabric_block *block = &fabric->blocks[known->block];
    if (firsts[known->block] < 0 && (firsts[known->block] = add_torus(network, block, error)) < 0)
        return -1;
    network->torus_of[host] = known->block;
    for (int rail = 0; rail < request->rail_count; rail++) {
        int router = firsts[known->block] + rail * torus_size(block->dims) + known->cell;
        int link = network_add_cable(network,
                                     (struct network_link){-1, router, host, rail, request->rate});
        if (link < 0)
            return error_no_memory(error);
        network->torus_nic[host * request->rail_count + rail] = link;
    }
    return 0;
}

int network_add_toruses(struct network *network, struct error *error)
{
    const struct network_request *request = &network->request;
    int *firsts = ints_create(request->fabric->block_count, -1);
    network->torus_of = ints_create(request->host_count, -1);
    network->torus_nic = ints_create(request->host_count * request->rail_count, -1);
    int result = firsts && network->torus_of && network->torus_nic ? 0 : error_no_memory(error);
    for (int host = 0; result == 0 && host < request->host_count; host++)
        result = attach_host(network, host, firsts, error);
    free(firsts);
    return result;
}
