/* The links of the runtime's transports. Start from {0}. The caller locks. */
#ifndef RUNTIME_TELEMETRY_RECORDING_METERS_H
#define RUNTIME_TELEMETRY_RECORDING_METERS_H

#include "runtime/telemetry/model/links.h"
#include "runtime/transport/meter.h"

struct meters {
    struct link_source *sources;
    struct links closed; /* what earlier sources left */
    struct links totals; /* at the last sample */
    size_t count, capacity;
    struct sampled_link *sampled;
    uint64_t bytes; /* on all links, at the last sample */
    int64_t next_sample;
};

void meters_add_source(struct meters *meters, struct link_source *source);
void meters_close_source(struct meters *meters, struct link_source *source);

/* Samples the links' rates, unless it is too soon. */
void meters_sample(struct meters *meters);

/* Without memory these leave links out. */
void meters_copy_links(const struct meters *meters, struct record *record);
void links_add_source(struct links *links, const struct link_source *source);

#endif
