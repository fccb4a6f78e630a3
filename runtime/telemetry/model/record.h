/* What one rank has measured. All times are spans of its own clock, in seconds. */
#ifndef RUNTIME_TELEMETRY_MODEL_RECORD_H
#define RUNTIME_TELEMETRY_MODEL_RECORD_H

#include <jansson.h>
#include <stdint.h>

#include "runtime/collective.h"
#include "topo/base/error.h"

#define RECORD_NAME_SIZE 64
#define MAX_MARKS 65

/* Calls of one collective, in groups of one size, whose bytes have the same highest bit. */
struct operation {
    enum collective collective;
    int ranks;
    double bytes; /* the mean */
    int64_t calls;
    double seconds; /* in all */
    double p50, p99, longest;
};

/* The rank's two clocks as it left a collective. `computing` stands still in the calls of all of
 * its groups. */
struct mark {
    double computing, elapsed;
};

/* Mark i is for the group's collective number i * stride, so members' marks can be compared. */
struct timeline {
    uint64_t group;
    int64_t stride; /* a power of two */
    int count;
    struct mark marks[MAX_MARKS];
};

/* What the rank has sent to one host on one rail. */
struct link {
    int rail;
    char nic[RECORD_NAME_SIZE];
    char peer_host[RECORD_NAME_SIZE]; /* "" sums up the links that are not listed */
    int64_t bytes;
    double busy;
    bool lost;
};

struct record {
    int rank; /* in the job */
    int pid;
    int leaf; /* -1 where unknown */
    char host[RECORD_NAME_SIZE];
    char gpu[RECORD_NAME_SIZE];
    char throttling[256];
    double elapsed;
    size_t operation_count, timeline_count, link_count;
    struct operation *operations;
    struct timeline *timelines;
    struct link *links;
};

/* Frees its arrays, and zeroes it. */
void record_release(struct record *record);

/* NULL without memory. */
json_t *record_to_json(const struct record *record);
json_t *operation_to_json(const struct operation *operation);

/* On failure `record` needs no release. */
int record_from_json(struct record *record, json_t *value, struct error *error);

/* Copies text from elsewhere, cut to fit, with '?' for all but printable ASCII. */
void copy_printable(char *to, size_t size, const char *text);

/* In bytes per second. */
double operation_bus_rate(const struct operation *operation);

static inline int size_class_of(uint64_t bytes)
{
    return bytes ? 64 - __builtin_clzll(bytes) : 0;
}

static inline double link_rate(const struct link *link)
{
    return link->busy > 0 ? (double)link->bytes / link->busy : 0;
}

#endif
