/* libibverbs, opened at run time. Posting, polling and arming are inline in its header. */
#ifndef TOPO_PROBE_LIBIBVERBS_H
#define TOPO_PROBE_LIBIBVERBS_H

#include <infiniband/verbs.h>

#include "topo/base/error.h"

/* The member's name, the symbol, and whether it is required. */
#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(get_device_list, ibv_get_device_list, true)                                                  \
    X(free_device_list, ibv_free_device_list, true)                                                \
    X(open_device, ibv_open_device, true)                                                          \
    X(close_device, ibv_close_device, true)                                                        \
    X(query_device, ibv_query_device, true)                                                        \
    X(query_port, ibv_query_port, true)                                                            \
    X(query_pkey, ibv_query_pkey, true)                                                            \
    X(query_gid_ex, _ibv_query_gid_ex, true)                                                       \
    X(get_async_event, ibv_get_async_event, true)                                                  \
    X(ack_async_event, ibv_ack_async_event, true)                                                  \
    X(alloc_pd, ibv_alloc_pd, true)                                                                \
    X(dealloc_pd, ibv_dealloc_pd, true)                                                            \
    X(reg_mr_iova2, ibv_reg_mr_iova2, true)                                                        \
    X(reg_dmabuf_mr, ibv_reg_dmabuf_mr, false)                                                     \
    X(dereg_mr, ibv_dereg_mr, true)                                                                \
    X(is_fork_initialized, ibv_is_fork_initialized, false)                                         \
    X(create_comp_channel, ibv_create_comp_channel, true)                                          \
    X(destroy_comp_channel, ibv_destroy_comp_channel, true)                                        \
    X(create_cq, ibv_create_cq, true)                                                              \
    X(destroy_cq, ibv_destroy_cq, true)                                                            \
    X(get_cq_event, ibv_get_cq_event, true)                                                        \
    X(ack_cq_events, ibv_ack_cq_events, true)                                                      \
    X(create_srq, ibv_create_srq, true)                                                            \
    X(destroy_srq, ibv_destroy_srq, true)                                                          \
    X(create_qp, ibv_create_qp, true)                                                              \
    X(modify_qp, ibv_modify_qp, true)                                                              \
    X(destroy_qp, ibv_destroy_qp, true)                                                            \
    X(wc_status_str, ibv_wc_status_str, true)

struct verbs_library {
#define X(member, symbol, required) __typeof__(&symbol) member;
    LIBRARY_FUNCTIONS(X)
#undef X
    /* A bit for each service level on which the port's subnet routes adaptively; 0 if unknown. */
    unsigned (*adaptive_levels)(struct ibv_device *device, int port);
};

extern struct verbs_library ibv;

/* Fills `ibv`, once for the process. Thread-safe. After a failure it still has what was there. */
int verbs_library_load(struct error *error);

/* The kernel's figure, which covers speeds that are newer than the verbs header. 0 if unknown. */
uint32_t verbs_port_mbit(const struct ibv_device *device, int port);

#endif
