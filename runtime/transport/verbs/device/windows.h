/* Memory windows, of type 2. A work request binds one to a part of a region, which the peer of that
 * queue pair alone may then read, until another request invalidates it. Neither enters the kernel.
 * So a region that outlasts a transfer needs no remote access. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_WINDOWS_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_WINDOWS_H

#include <sys/uio.h>

#include "runtime/transport/verbs/device/port.h"

/* Of one port. Start from {0}. */
struct windows {
    struct ibv_pd *pd; /* NULL if the device has none */
    struct ibv_mw **free;
    size_t free_count, count, capacity;
};

void windows_close(struct windows *windows);

/* NULL if the device gives none. */
struct ibv_mw *window_take(struct windows *windows);

/* The first is for one whose invalidation has completed, and the second for any. */
void window_give(struct windows *windows, struct ibv_mw *window);
void window_destroy(struct windows *windows, struct ibv_mw *window);

/* Once the request is posted, the caller sets the window's key to its `bind_mw.rkey`. */
static inline struct ibv_send_wr window_binding(struct ibv_mw *window, const struct ibv_mr *region,
                                                struct iovec part)
{
    return (struct ibv_send_wr){.opcode = IBV_WR_BIND_MW,
                                .bind_mw = {window,
                                            ibv_inc_rkey(window->rkey),
                                            {(struct ibv_mr *)region, (uintptr_t)part.iov_base,
                                             part.iov_len, IBV_ACCESS_REMOTE_READ}}};
}

/* Whether the port can read `from`, in `region`, through a window and by loopback. */
bool windows_try(struct windows *windows, const struct rdma_port *port, const struct ibv_mr *region,
                 struct iovec from, struct ibv_sge into);

#endif
