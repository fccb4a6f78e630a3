/* What the stand-in's two halves share. All of it is guarded by `fabric_lock`. */
#ifndef TESTS_SUPPORT_VERBS_OBJECTS_H
#define TESTS_SUPPORT_VERBS_OBJECTS_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/verbs/fabric.h"

#define MAX_OBJECTS 8192
#define INLINE_ROOM 512
#define MOST_RECEIVES 1024

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "verbs misuse: %s\n", #condition), abort()))

struct memory_key {
    struct ibv_mr mr;
    char *memory; /* where the device sees it */
    unsigned access;
    int windows; /* that are bound to it */
};

#define WINDOW_BIT (1U << 31) /* in a key, above the window's number and its tag of 8 bits */

struct window {
    struct ibv_mw mw;
    uint32_t key;              /* as the device has it */
    struct memory_key *region; /* NULL unless it is bound */
    uint32_t pair;
    uint64_t address, bytes;
};

struct request {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
    char inline_data[INLINE_ROOM];
};

struct receives {
    struct {
        uint64_t id;
        struct ibv_sge sge;
    } * items;
    uint32_t room;
    uint64_t posted, taken;
};

struct shared {
    struct ibv_srq srq;
    struct receives receives;
    int users;
};

struct pair {
    struct ibv_qp qp;
    struct ibv_qp_cap cap;
    struct ibv_qp_attr route; /* as given for receiving */
    uint32_t first_packet;
    struct request *sends;
    uint64_t posted, delivered, completed, freed;
    struct receives own, *receives;
    int silence;
};

struct entry {
    struct ibv_wc wc;
    uint64_t frees; /* polling it frees the send queue up to here */
};

struct ring {
    struct ibv_cq cq;
    int users;
    uint64_t added, taken;
    struct entry entries[];
};

extern pthread_mutex_t fabric_lock;
extern uint64_t fabric_seed;
extern struct memory_key *keys[MAX_OBJECTS]; /* by key */
extern struct pair *pairs[MAX_OBJECTS];      /* by number */
extern uint32_t pair_count;
extern struct window *windows[MAX_OBJECTS]; /* by number */

static inline struct adapter *adapter_of(const struct ibv_context *context)
{
    return (struct adapter *)context->device;
}

static inline uint16_t lid_of(const struct adapter *adapter)
{
    return (uint16_t)(1 + adapter->host * FABRIC_RAILS + adapter->rail);
}

struct ibv_gid_entry gid_of(const struct adapter *adapter, uint32_t index);
#define GOOD_ROCE_GID 3

void window_unbind(struct window *window);

void traffic_reset(void);
void pair_flush(struct pair *pair);
extern const struct ibv_context_ops traffic_operations;

#endif
