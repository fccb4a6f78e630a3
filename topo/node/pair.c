/* Pairs GPUs with NICs, as an assignment problem: each NIC offers several slots, each dearer than
 * the last by more than any distance, so the cheapest assignment is also the most even. */
#include "topo/base/array.h"
#include "topo/node/node.h"

#define MAX_SLOTS (NODE_MAX_NICS + 2 * NODE_MAX_GPUS)

/* Each outweighs the sum, over all GPUs, of those below it. */
#define SLOW_COST (INT64_C(1) << 34)
#define PATH_COST (INT64_C(1) << 41)
#define LOAD_COST (INT64_C(1) << 50)

struct pairing {
    const struct node *node;
    int nics[NODE_MAX_NICS], nic_count; /* the candidates */
    int gpus[NODE_MAX_GPUS], gpu_count; /* those that are not pinned */
    int loads[NODE_MAX_NICS];           /* of pinned GPUs, by NIC */
    uint32_t fastest;
};

/* Keeps the candidates of the link layer with the most bandwidth: one job cannot mix them. */
static enum link_layer best_layer(const struct node *node, bool rdma)
{
    double mbit[LAYER_ETHERNET + 1] = {0};
    for (int i = 0; i < node->nic_count; i++)
        if (nic_usable(&node->nics[i]) && node->nics[i].rdma == rdma)
            mbit[node->nics[i].layer] += MAX(node->nics[i].mbit, 1);
    return mbit[LAYER_ETHERNET] > mbit[LAYER_INFINIBAND] ? LAYER_ETHERNET : LAYER_INFINIBAND;
}

/* Without RDMA or a known speed, only its place tells a management NIC from a fabric's. */
static bool is_outdone(const struct node *node, int nic, const bool eligible[])
{
    for (int i = 0; i < node->gpu_count; i++) {
        int nearest = PATH_SYS;
        for (int other = 0; other < node->nic_count; other++)
            if (eligible[other] && other != nic)
                nearest = MIN(nearest, node->gpus[i].nic_path[other]);
        if (node->gpus[i].nic_path[nic] < MAX(nearest, PATH_NODE))
            return false;
    }
    for (int i = 0; i < node->gpu_count; i++)
        for (int other = 0; other < node->nic_count; other++)
            if (eligible[other] && node->gpus[i].nic_path[other] < PATH_NODE)
                return true;
    return false;
}

static void find_candidates(struct pairing *pairing)
{
    const struct node *node = pairing->node;
    bool rdma = false, slingshot = false, eligible[NODE_MAX_NICS];
    for (int i = 0; i < node->nic_count; i++) {
        rdma |= nic_usable(&node->nics[i]) && node->nics[i].rdma;
        slingshot |= nic_usable(&node->nics[i]) && node->nics[i].slingshot;
    }
    rdma &= !slingshot; /* beside it, an RDMA card leads to management or storage */
    enum link_layer layer = best_layer(node, rdma);
    for (int i = 0; i < node->nic_count; i++) {
        const struct nic *nic = &node->nics[i];
        eligible[i] =
            nic_usable(nic) && nic->rdma == rdma &&
            (slingshot ? nic->slingshot : nic->layer == layer || nic->layer == LAYER_UNKNOWN);
        if (eligible[i])
            pairing->fastest = MAX(pairing->fastest, nic->mbit);
    }
    /* Below half the speed, sharing a fast NIC is better than having a slow one. */
    for (int i = 0; i < node->nic_count; i++) {
        uint32_t mbit = node->nics[i].mbit;
        if (eligible[i] && (mbit ? mbit >= pairing->fastest / 2
                                 : rdma || slingshot || !is_outdone(node, i, eligible)))
            pairing->nics[pairing->nic_count++] = i;
    }
}

static int64_t slot_cost(const struct pairing *pairing, int row, int slot)
{
    const struct node *node = pairing->node;
    int gpu = pairing->gpus[row], position = slot % pairing->nic_count,
        nic = pairing->nics[position];
    /* Ties go to the pairing that keeps both in PCI order, so that like hosts pair alike. */
    int64_t skew = (int64_t)gpu * pairing->nic_count - (int64_t)position * node->gpu_count;
    return (slot / pairing->nic_count + pairing->loads[nic]) * LOAD_COST +
           node->gpus[gpu].nic_path[nic] * PATH_COST +
           (node->nics[nic].mbit < pairing->fastest) * SLOW_COST + skew * skew;
}

/* The Hungarian method. Slot `slot_count` is a dummy, from which each new row starts. */
struct assignment {
    int slot_count;
    int rows[MAX_SLOTS + 1]; /* who has each slot, or -1 */
    int64_t row_prices[NODE_MAX_GPUS], slot_prices[MAX_SLOTS + 1];
};

/* Finds the cheapest chain of moves from the dummy to a free slot, and returns that slot. */
static int find_chain(const struct pairing *pairing, struct assignment *state, int previous[])
{
    int64_t slack[MAX_SLOTS + 1];
    bool reached[MAX_SLOTS + 1] = {0};
    int slot = state->slot_count;
    for (int i = 0; i <= state->slot_count; i++)
        slack[i] = INT64_MAX;
    while (state->rows[slot] >= 0) {
        int row = state->rows[slot], nearest = state->slot_count;
        reached[slot] = true;
        for (int i = 0; i < state->slot_count; i++) {
            if (reached[i])
                continue;
            int64_t cost =
                slot_cost(pairing, row, i) - state->row_prices[row] - state->slot_prices[i];
            if (cost < slack[i]) {
                slack[i] = cost;
                previous[i] = slot;
            }
            if (slack[i] < slack[nearest])
                nearest = i;
        }
        int64_t step = slack[nearest];
        for (int i = 0; i <= state->slot_count; i++) {
            if (reached[i]) {
                state->row_prices[state->rows[i]] += step;
                state->slot_prices[i] -= step;
            } else {
                slack[i] -= step;
            }
        }
        slot = nearest;
    }
    return slot;
}

static void assign(const struct pairing *pairing, struct node *node)
{
    int rounds = (node->gpu_count + pairing->nic_count - 1) / pairing->nic_count;
    struct assignment state = {.slot_count = rounds * pairing->nic_count};
    memset(state.rows, -1, sizeof state.rows);
    for (int row = 0; row < pairing->gpu_count; row++) {
        int previous[MAX_SLOTS] = {0};
        state.rows[state.slot_count] = row;
        for (int slot = find_chain(pairing, &state, previous); slot != state.slot_count;
             slot = previous[slot])
            state.rows[slot] = state.rows[previous[slot]];
    }
    for (int slot = 0; slot < state.slot_count; slot++)
        if (state.rows[slot] >= 0)
            node->gpus[pairing->gpus[state.rows[slot]]].nic =
                pairing->nics[slot % pairing->nic_count];
}

void node_pair(struct node *node)
{
    struct pairing pairing = {.node = node};
    find_candidates(&pairing);
    for (int i = 0; i < node->gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        gpu->pinned = gpu->pinned && gpu->nic >= 0 && nic_usable(&node->nics[gpu->nic]);
        if (gpu->pinned) {
            pairing.loads[gpu->nic]++;
        } else {
            gpu->nic = -1;
            pairing.gpus[pairing.gpu_count++] = i;
        }
    }
    if (pairing.nic_count > 0)
        assign(&pairing, node);
}
