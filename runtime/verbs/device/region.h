/* Memory that is registered with the port of every rail. */
#ifndef RUNTIME_VERBS_DEVICE_REGION_H
#define RUNTIME_VERBS_DEVICE_REGION_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/verbs/device/port.h"

struct region {
    char *base;
    size_t bytes;
    int access;
    bool on_device;
    struct ibv_mr *keys[MAX_RAILS]; /* NULL where this rank lacks the rail */
    struct region *next;
};

/* `ports` has MAX_RAILS entries, of which the open ones count. These return NULL on failure. */
struct region *region_pin(const struct rdma_port *ports, void *base, size_t bytes, int access,
                          struct error *error);
struct region *region_pin_dmabuf(const struct rdma_port *ports, void *base, size_t bytes,
                                 int access, int fd, uint64_t offset, struct error *error);
void region_unpin(struct region *region);

/* The same, with zeroed memory of its own. region_free() accepts NULL. */
struct region *region_allocate(const struct rdma_port *ports, size_t bytes, int access,
                               struct error *error);
void region_free(struct region *region);

/* The buffers that the program has registered. Nothing enters by itself, so nothing goes stale. */
struct registry {
    pthread_mutex_t lock;
    _Atomic(struct region *) first;
    atomic_bool has_device_memory;
};

void registry_add(struct registry *registry, struct region *region);

/* Unpins the latest region that starts at `base`, if there is one. */
void registry_remove(struct registry *registry, const void *base);
void registry_clear(struct registry *registry);

/* Copies out a region that holds all of the buffer and allows `access`. */
bool registry_find(struct registry *registry, const void *buffer, size_t bytes, int access,
                   struct region *found);

#endif
