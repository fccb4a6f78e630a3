/* Keys for buffers that the program has not registered.
 *
 * The program may free, remap or fork them between calls, and tells nobody. So the only keys that
 * outlast a transfer are those with on-demand paging, where the device follows the page tables.
 * Those cover far more than a buffer, so they are local: a peer reads a source through a window. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_KEYS_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_KEYS_H

#include "runtime/transport/verbs/device/windows.h"
#include "topo/base/id_table.h"

#define FRAME_LIMIT ((size_t)1 << 20)

/* The two have keys of their own, as a source may be read-only. */
enum key_use {
    KEY_SOURCE,
    KEY_DESTINATION,
    KEY_USES,
};

/* Of one port. Start from {0}. */
struct paging {
    struct ibv_pd *pd;
    bool on_demand[KEY_USES], pins;
    struct ibv_mr *whole[KEY_USES]; /* for the entire address space, or NULL */
    struct id_table ranges;         /* otherwise, for parts of it */
    struct windows windows;
};

struct key {
    const struct ibv_mr *mr; /* NULL if the data must be copied */
    struct ibv_mr *pinned;   /* the same, if it is for this transfer alone */
    struct ibv_mw *window;   /* for a source that is not: the caller's to bind, and to give back */
};

/* It cannot fail, only settle for a slower way. */
void paging_open(struct paging *paging, const struct rdma_port *port, enum memory_access access);
void paging_close(struct paging *paging);

/* For at most FRAME_LIMIT bytes. Release the key when the device is done. */
struct key key_acquire(struct paging *paging, enum key_use use, void *data, size_t bytes,
                       bool may_pin);
void key_release(struct key key);

/* Otherwise a fork could part the program from its pinned pages. */
bool pinning_survives_fork(void);

#endif
