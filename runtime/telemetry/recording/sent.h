/* Bytes sent, by peer. Start from {0}, and free `slots`. The caller locks. */
#ifndef RUNTIME_TELEMETRY_RECORDING_SENT_H
#define RUNTIME_TELEMETRY_RECORDING_SENT_H

#include "runtime/telemetry/model/record.h"

struct sent_table {
    size_t count, capacity;
    struct peer_bytes *slots; /* open addressing; a free one has no bytes */
};

/* Only a new peer may allocate. Without memory it is left out. */
void sent_add(struct sent_table *table, int peer, uint64_t bytes);

/* Sorted by peer. Returns 0, or -1 without memory. */
int sent_list(const struct sent_table *table, struct peer_bytes **list, size_t *count);

#endif
