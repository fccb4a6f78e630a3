/* The RDMA transport. libibverbs is opened at run time. */
#ifndef RUNTIME_VERBS_VERBS_H
#define RUNTIME_VERBS_VERBS_H

#include "runtime/transport/transport.h"

#define PENDING __attribute__((weak))

/* A group's open devices, shared by its lanes. */
struct verbs;

enum verbs_outcome {
    VERBS_READY,
    VERBS_ABSENT,   /* no rank has an RDMA fabric */
    VERBS_UNUSABLE, /* there is a fabric, EFA and Slingshot included, that not all ranks can drive
                     */
};

struct verbs_result {
    enum verbs_outcome outcome;
    struct verbs *verbs; /* these three when ready */
    int rail_count;
    double rail_mbit;
    struct error cause; /* otherwise: one line that names the rank and the host */
};

/* Collective over `group->allgather`. All ranks get the same outcome, rails and cause. */
struct verbs_result verbs_open(const struct roster *roster, const ct_group_config *group) PENDING;

/* After its transports are destroyed. Accepts NULL. */
void verbs_close(struct verbs *verbs) PENDING;

struct transport *verbs_transport_create(struct verbs *verbs, const struct transport_config *config,
                                         struct error *error) PENDING;

/* Thread-safe. */
int verbs_register(struct verbs *verbs, void *buffer, size_t bytes, struct error *error) PENDING;
int verbs_deregister(struct verbs *verbs, void *buffer, struct error *error) PENDING;

#endif
