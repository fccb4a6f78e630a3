/* What all ranks must agree on about an operation. It travels with the data and the heartbeats. */
#ifndef RUNTIME_MEMBERSHIP_SIGNATURE_H
#define RUNTIME_MEMBERSHIP_SIGNATURE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct signature {
    uint64_t sequence; /* from 1, per team; for point to point, per pair and direction */
    uint64_t count;    /* for ALLTOALLV, of the one part that it travels with */
    uint32_t root;     /* or a digest of the counts that all ranks share */
    uint8_t collective;
    uint8_t type;
    uint8_t op;
    uint8_t on_device;
};

static inline bool signature_equal(const struct signature *a, const struct signature *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct signature_text {
    char text[128];
};

/* Such as "allreduce #12 (1024 x float32, sum)". Safe on any bytes. */
struct signature_text signature_describe(const struct signature *signature);

#endif
