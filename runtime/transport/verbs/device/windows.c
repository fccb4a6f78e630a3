#include "runtime/transport/verbs/device/windows.h"

#include <unistd.h>

#include "runtime/transport/verbs/device/queue.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define TRIAL_PATIENCE SECOND
#define PAUSE_US 50

void windows_close(struct windows *windows)
{
    while (windows->free_count > 0)
        ibv_dealloc_mw(windows->free[--windows->free_count]);
    free(windows->free);
}

struct ibv_mw *window_take(struct windows *windows)
{
    if (windows->free_count > 0)
        return windows->free[--windows->free_count];
    if (!windows->pd || ARRAY_RESERVE(&windows->free, &windows->capacity, windows->count + 1) < 0)
        return NULL;
    struct ibv_mw *window = ibv_alloc_mw(windows->pd, IBV_MW_TYPE_2);
    windows->count += window != NULL;
    return window;
}

void window_give(struct windows *windows, struct ibv_mw *window)
{
    windows->free[windows->free_count++] = window;
}

void window_destroy(struct windows *windows, struct ibv_mw *window)
{
    ibv_dealloc_mw(window);
    windows->count--;
}

static bool succeeds(struct ibv_qp *qp, struct ibv_send_wr request)
{
    struct ibv_send_wr *refused;
    struct ibv_wc completion;
    request.send_flags = IBV_SEND_SIGNALED;
    if (ibv_post_send(qp, &request, &refused) != 0)
        return false;
    for (int64_t deadline = clock_now() + TRIAL_PATIENCE;; usleep(PAUSE_US)) {
        bool last = clock_now() > deadline;
        int count = ibv_poll_cq(qp->send_cq, 1, &completion);
        if (count != 0 || last)
            return count > 0 && completion.status == IBV_WC_SUCCESS;
    }
}

static bool read_through(struct ibv_qp *qp, struct ibv_send_wr binding, struct ibv_sge into)
{
    struct ibv_send_wr read = {.sg_list = &into,
                               .num_sge = 1,
                               .opcode = IBV_WR_RDMA_READ,
                               .wr.rdma = {binding.bind_mw.bind_info.addr, binding.bind_mw.rkey}};
    return succeeds(qp, binding) && succeeds(qp, read);
}

bool windows_try(struct windows *windows, const struct rdma_port *port, const struct ibv_mr *region,
                 struct iovec from, struct ibv_sge into)
{
    struct queue_address own;
    struct ibv_mw *window = window_take(windows);
    struct ibv_cq *cq = window ? ibv.create_cq(port->context, 2, NULL, NULL, 0) : NULL;
    struct ibv_qp *qp = cq ? queue_create(port, cq, NULL, &own, NULL) : NULL;
    bool works = qp && queue_connect(qp, port, &own, &own, 0, NULL) == 0 &&
                 read_through(qp, window_binding(window, region, from), into);
    if (qp)
        queue_halt(qp);
    if (window)
        window_destroy(windows, window);
    if (qp)
        ibv.destroy_qp(qp);
    if (cq)
        ibv.destroy_cq(cq);
    return works;
}
