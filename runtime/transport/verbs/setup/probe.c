#include "runtime/transport/verbs/setup/probe.h"

#include <unistd.h>

#include "runtime/transport/vote.h"
#include "topo/base/clock.h"

#define PROBE_BYTES 8192 /* two packets of the largest MTU */
#define PROBE_PATIENCE (5 * SECOND)
#define OFFER_PATIENCE (30 * SECOND)
#define PAUSE_US 200

static int prepare_rail(struct probe *probe, int rail, struct error *error)
{
    const struct rdma_port *port = &probe->verbs->ports[rail];
    struct ibv_cq *cq = ibv.create_cq(port->context, 2, NULL, NULL, 0);
    if (!cq)
        return verbs_error(error, "create a completion queue", port->name, errno);
    probe->rails[rail].cq = cq;
    probe->rails[rail].to_next =
        queue_create(port, cq, NULL, &probe->offer.rails[rail].to_next, error);
    probe->rails[rail].to_previous =
        queue_create(port, cq, NULL, &probe->offer.rails[rail].to_previous, error);
    probe->offer.rails[rail].key = probe->region->keys[rail]->rkey;
    return probe->rails[rail].to_next && probe->rails[rail].to_previous ? 0 : -1;
}

int probe_prepare(struct probe *probe, const struct verbs *verbs, struct error *error)
{
    const struct peers *peers = verbs->base.worker->peers;
    int host = peers->host_of[peers->self];
    *probe = (struct probe){.verbs = verbs, .next = -1};
    if (first_peer_on(peers, host) != peers->self)
        return 0;
    probe->next = first_peer_on(peers, host + 1);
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

/* If this fails, so does the previous host's read. */
static void connect_to_previous(struct probe *probe, const struct probe_offer *previous)
{
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (probe->rails[rail].cq && previous->rails[rail].to_next.number)
            queue_connect(probe->rails[rail].to_previous, &probe->verbs->ports[rail],
                          &probe->offer.rails[rail].to_previous, &previous->rails[rail].to_next,
                          probe->verbs->site.timeout, NULL);
}

static void connect_to_next(struct probe *probe, const struct probe_offer *next)
{
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        if (!probe->rails[rail].cq || !next->rails[rail].to_previous.number)
            continue;
        probe->tried |= RAIL(rail);
        if (queue_connect(probe->rails[rail].to_next, &probe->verbs->ports[rail],
                          &probe->offer.rails[rail].to_next, &next->rails[rail].to_previous,
                          probe->verbs->site.timeout, NULL) == 0)
            probe->connected |= RAIL(rail);
    }
}

/* A host answers the one before only when it is ready to be read. */
static int exchange_offers(struct probe *probe, struct probe_offer *next, struct error *error)
{
    const struct worker *worker = probe->verbs->base.worker;
    struct connection in = {.fd = -1};
    struct probe_offer previous;
    int out =
        dial(worker->peers, probe->next, ROUTE_ANY, (struct dial_tag){.purpose = PURPOSE_SETUP});
    int64_t deadline = clock_now() + OFFER_PATIENCE;
    bool done = out >= 0 &&
                descriptor_write(out, &probe->offer, sizeof probe->offer, deadline) == 0 &&
                inbox_await(worker->inbox, PURPOSE_SETUP, 0, deadline, NULL, &in) == 0 &&
                descriptor_read(in.fd, &previous, sizeof previous, deadline) == 0;
    if (done)
        connect_to_previous(probe, &previous);
    done = done && descriptor_write(in.fd, &probe->offer, sizeof probe->offer, deadline) == 0 &&
           descriptor_read(out, next, sizeof *next, deadline) == 0;
    if (!done)
        error_format(error, "cannot reach a neighbouring host over IP to set up RDMA: %s",
                     descriptor_strerror(errno));
    descriptor_close(&in.fd);
    descriptor_close(&out);
    return done ? 0 : -1;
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

static rail_mask find_silent_rails(struct probe *probe, const struct probe_offer *next)
{
    rail_mask waiting = 0, working = 0;
    for (rail_mask left = probe->connected; left;) {
        int rail = rail_take(&left);
        if (start_read(probe, rail, next) == 0)
            waiting |= RAIL(rail);
    }
    int64_t deadline = clock_now() + PROBE_PATIENCE;
    for (bool last = false; waiting && !last; usleep(PAUSE_US)) {
        last = clock_now() > deadline ||
               interruption_is_due(probe->verbs->base.worker->inbox->interruption);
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

int probe_run(struct probe *probe, rail_mask *silent, struct error *error)
{
    struct probe_offer next;
    *silent = 0;
    if (probe->next < 0)
        return 0;
    if (exchange_offers(probe, &next, error) < 0)
        return -1;
    connect_to_next(probe, &next);
    *silent = find_silent_rails(probe, &next);
    if (*silent && *silent == probe->tried)
        return error_set(error, "port %s is up, but no RDMA gets through to %s",
                         probe->verbs->ports[__builtin_ctz(*silent)].name,
                         peers_describe(probe->verbs->base.worker->peers, probe->next).text);
    return 0;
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
