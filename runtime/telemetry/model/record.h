/* What one rank has measured. All times are spans of its own clock, in seconds. */
#ifndef RUNTIME_TELEMETRY_MODEL_RECORD_H
#define RUNTIME_TELEMETRY_MODEL_RECORD_H

#include <stdint.h>

#include "runtime/collective.h"
#include "runtime/telemetry/model/fields.h"

#define RECORD_NAME_SIZE 64
#define MAX_MARKS 65
#define MOST_RANKS (1 << 24)

/* Calls of one collective, in groups of one size, whose bytes have the same highest bit. */
struct operation {
    enum collective collective;
    int ranks;
    int hosts;    /* of those groups; 0 where unknown */
    double bytes; /* the mean */
    int64_t calls;
    double seconds; /* in all */
    double p50, p99, longest;
};

/* The rank's clocks at one moment. `computing` stands still while it waits in any of its groups.
 * `preempted` is the part of that for which it was ready to run, but had no CPU. `unsure` is the
 * part that may have been waiting: between two polls, or while only a helper thread waited. */
struct mark {
    double computing, elapsed, preempted, unsure;
};

/* A timeline of this group counts ticks of the rank's own clock, rather than collectives. */
#define BY_TIME 0

/* Mark i is for the group's collective number i * stride, so members' marks can be compared. */
struct timeline {
    uint64_t group;
    int64_t stride; /* a power of two */
    int count;
    struct mark *marks;
};

/* What the rank has sent to one host on one rail. */
struct link {
    int rail;
    bool lost;
    char nic[RECORD_NAME_SIZE];
    char peer_host[RECORD_NAME_SIZE]; /* "" sums up the links that are not listed */
    int64_t bytes;
    double busy;
    float peak;      /* the rate of its fastest bytes; 0 if it was not sampled */
    int32_t samples; /* behind `peak` */
    /* NCCL's links only. Their bytes and time are estimated from a sample of their steps. */
    int32_t step_bytes; /* the mean */
    int32_t peer;       /* within a membership, the index of the member that it leads to */
};

/* Point-to-point traffic. */
struct peer_bytes {
    int peer;
    int64_t bytes;
};

/* A rank's oldest unfinished call in a group, or else its latest collective. */
struct position {
    bool inside;
    /* From NCCL's proxy: data has come that the GPU does not take; data is ready, and cannot go. */
    bool unread, unsent;
    int peer;       /* the member that a send or receive is with; -1 for a collective */
    int64_t number; /* of the collective, from 1 */
    char call[56];  /* the same text on all members, if their calls agree */
};

/* A rank's part in one group or communicator. */
struct membership {
    uint64_t group;
    int size, index;
    int64_t bytes[COLLECTIVE_COUNT]; /* sizes as nccl-tests counts them; SEND_RECV has those sent */
    int64_t entered;                 /* collectives */
    struct position position;
    /* NCCL names peers by their index. report_resolve() moves these to the record. */
    size_t sent_count, link_count;
    struct peer_bytes *sent;
    struct link *links;
};

enum activity {
    ACTIVITY_COMPUTING,
    ACTIVITY_WAITING, /* in MPI, or in a call of the runtime */
    ACTIVITY_ENDED,
};

struct record {
    int rank; /* in the job */
    int pid;
    int leaf;          /* -1 where unknown, like the next two */
    int place;         /* of its host, in the plan's order */
    int stage;         /* of the pipeline */
    bool uses_nccl;    /* then its timelines are on the GPU's clock */
    bool is_untimed;   /* NCCL's kernels could not be watched safely */
    bool uses_sockets; /* NCCL does, so its links could not be timed */
    enum activity activity;
    int gpu_ordinal; /* CUDA's, or -1. It has a meaning only in the rank's process, and is not
                        stored */
    char host[RECORD_NAME_SIZE];
    char gpu[RECORD_NAME_SIZE];
    char throttling[256];
    double host_rate; /* what its host's rails are rated for, in bytes per second; 0 if unknown */
    double elapsed;
    double quiet;     /* since any of its calls began, moved or ended */
    double period;    /* its next record is due after this long */
    int64_t taken_ms; /* since 1970 */
    size_t operation_count, timeline_count, link_count, sent_count, membership_count;
    struct operation *operations;
    struct timeline *timelines;
    struct link *links;
    struct peer_bytes *sent; /* by job-wide rank, ascending */
    struct membership *memberships;
};

/* Frees its arrays, and zeroes it. */
void record_release(struct record *record);

/* NULL without memory. */
json_t *record_to_json(const struct record *record);
json_t *operation_to_json(const struct operation *operation);
json_t *bytes_to_json(const int64_t bytes[COLLECTIVE_COUNT]);
json_t *group_id_to_json(uint64_t group);

/* On failure `record` needs no release. */
int record_from_json(struct record *record, json_t *value, struct error *error);

/* Sorts by peer, and sums the entries of each. Returns the new count. */
size_t peer_bytes_combine(struct peer_bytes *transfers, size_t count);

/* Adds the traffic of `more` to a link with the same ends. */
void link_absorb(struct link *link, const struct link *more);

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

static inline int64_t saturating_sum(int64_t a, int64_t b)
{
    return a > (int64_t)MOST_COUNT - b ? (int64_t)MOST_COUNT : a + b;
}

#endif
