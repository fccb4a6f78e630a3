#include "runtime/verbs/setup/probe.h"

#include <unistd.h>

#include "topo/base/clock.h"

#define PROBE_BYTES 8192 /* two packets of the largest MTU */
#define PROBE_PATIENCE (5 * SECOND)
#define PAUSE_US 200

static int prepare_rail(struct probe *probe, int rail, struct error *error)
{
    const struct rdma_port *port = &probe->verbs->ports[rail];
    struct ibv_cq *cq = ibv.create_cq(port->context, 2, NULL, NULL, 0);
    if (!cq)
        return verbs_error(error, "create a completion queue", port->name, errno);
    probe->rails[rail].cq = cq;
    probe->rails[rail].to_next = queue_create(port, cq, &probe->offer.rails[rail].to_next, error);
    probe->rails[rail].to_previous =
        queue_create(port, cq, &probe->offer.rails[rail].to_previous, error);
    probe->offer.rails[rail].key = probe->region->keys[rail]->rkey;
    return probe->rails[rail].to_next && probe->rails[rail].to_previous ? 0 : -1;
}

int probe_prepare(struct probe *probe, const struct verbs *verbs, const struct roster *roster,
                  struct error *error)
{
    const struct hierarchy *hierarchy = roster->hierarchy;
    int host = hierarchy->host_of[roster->rank], hosts = hierarchy->host_count;
    *probe = (struct probe){.verbs = verbs, .next = -1, .previous = -1};
    if (hierarchy->local_of[roster->rank] != 0)
        return 0;
    probe->next = hierarchy->ranks[hierarchy->hosts[(host + 1) % hosts].first];
    probe->previous = hierarchy->ranks[hierarchy->hosts[(host + hosts - 1) % hosts].first];
    probe->region = region_allocate(verbs->ports, PROBE_BYTES,
                                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ, error);
    if (!probe->region)
        return -1;
    probe->offer.buffer = (uintptr_t)probe->region->base;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (verbs->ports[rail].context && prepare_rail(probe, rail, error) < 0)
            return -1;
    return 0;
}

void probe_connect(struct probe *probe, const struct probe_offer *next,
                   const struct probe_offer *previous)
{
    const struct traffic_policy *policy = &probe->verbs->policy;
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        const struct rdma_port *port = &probe->verbs->ports[rail];
        if (!probe->rails[rail].cq)
            continue;
        /* If this fails, so does the previous host's read. */
        if (previous->rails[rail].to_next.number)
            queue_connect(probe->rails[rail].to_previous, port,
                          &probe->offer.rails[rail].to_previous, &previous->rails[rail].to_next,
                          policy, NULL);
        if (!next->rails[rail].to_previous.number)
            continue;
        probe->tried |= RAIL(rail);
        if (queue_connect(probe->rails[rail].to_next, port, &probe->offer.rails[rail].to_next,
                          &next->rails[rail].to_previous, policy, NULL) == 0)
            probe->connected |= RAIL(rail);
    }
}

static int start_read(struct probe *probe, int rail, const struct probe_offer *next)
{
    struct ibv_sge into = {.addr = probe->offer.buffer,
                           .length = PROBE_BYTES,
                           .lkey = probe->region->keys[rail]->lkey};
    struct ibv_send_wr *refused, read = {
                                     .sg_list = &into,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_RDMA_READ,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.rdma = {next->buffer, next->rails[rail].key},
                                 };
    return ibv_post_send(probe->rails[rail].to_next, &read, &refused);
}

rail_mask probe_run(struct probe *probe, const struct probe_offer *next)
{
    rail_mask waiting = 0, working = 0;
    for (rail_mask left = probe->connected; left;) {
        int rail = rail_take(&left);
        if (start_read(probe, rail, next) == 0)
            waiting |= RAIL(rail);
    }
    int64_t deadline = clock_now() + PROBE_PATIENCE;
    for (bool last = false; waiting && !last; usleep(PAUSE_US)) {
        last = clock_now() > deadline;
        for (rail_mask left = waiting; left;) {
            int rail = rail_take(&left);
            struct ibv_wc completion;
            int count = ibv_poll_cq(probe->rails[rail].cq, 1, &completion);
            if (count != 0)
                waiting &= ~RAIL(rail);
            if (count > 0 && completion.status == IBV_WC_SUCCESS)
                working |= RAIL(rail);
        }
    }
    return probe->tried & ~working;
}

void probe_release(struct probe *probe)
{
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        if (probe->rails[rail].to_next)
            ibv.destroy_qp(probe->rails[rail].to_next);
        if (probe->rails[rail].to_previous)
            ibv.destroy_qp(probe->rails[rail].to_previous);
        if (probe->rails[rail].cq)
            ibv.destroy_cq(probe->rails[rail].cq);
    }
    region_free(probe->region);
}
