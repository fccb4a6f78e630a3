/* Finds who held a job up. */
#ifndef RUNTIME_TELEMETRY_DIAGNOSIS_DIAGNOSIS_H
#define RUNTIME_TELEMETRY_DIAGNOSIS_DIAGNOSIS_H

#include "runtime/telemetry/model/report.h"

#define LATENESS_COLUMNS 32
#define MAX_RIVALS 3

enum part_kind {
    PART_RANK, /* it is late */
    PART_NIC,  /* these two are slow */
    PART_UPLINK,
};

struct part {
    enum part_kind kind;
    const struct record *record; /* the rank, or one that sits behind the NIC or uplink */
    int rail;
};

struct straggler {
    struct part part;
    double cost; /* in seconds */
    /* Seconds of computation for a rank, bytes per second otherwise. */
    double own, typical;
    /* Parts that carry just the same traffic, and so might be at fault instead. */
    int rival_count;
    struct part rivals[MAX_RIVALS];
};

/* How much later than the middle rank of its group one rank arrived. */
struct lateness {
    double seconds;
    float shares[LATENESS_COLUMNS]; /* of each stretch of the run */
};

/* Points into the report. */
struct diagnosis {
    const struct report *report;
    struct lateness *lateness; /* one for each record */
    size_t count, capacity;
    struct straggler *stragglers; /* worst first */
};

/* Returns 0, or -1 without memory. Release it in either case. */
int diagnosis_init(struct diagnosis *diagnosis, const struct report *report);
void diagnosis_release(struct diagnosis *diagnosis);

/* Such as "NIC ib0 of n3 (rail 0)", and a whole sentence. */
struct phrase {
    char text[1024];
};
struct phrase part_describe(const struct report *report, const struct part *part);
struct phrase straggler_describe(const struct report *report, const struct straggler *straggler);

/* Such as "12.5 ms" and "1.25 GB/s". */
struct figure {
    char text[32];
};
struct figure seconds_figure(double seconds);
struct figure rate_figure(double bytes_per_second);

static inline const char *straggler_kind(const struct straggler *straggler)
{
    return straggler->part.kind == PART_RANK ? "late" : "slow";
}

static inline const char *part_kind_name(enum part_kind kind)
{
    static const char *const names[] = {"rank", "nic", "uplink"};
    return names[kind];
}

/* ---- For diagnosis.c and its two searches ---- */

int diagnosis_accuse(struct diagnosis *diagnosis, const struct straggler *straggler);
int diagnosis_find_late(struct diagnosis *diagnosis);
int diagnosis_find_slow(struct diagnosis *diagnosis);

#endif
