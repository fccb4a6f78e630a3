/* The memory that one host's ranks share. It has no name in any file system: only the ranks that
 * were handed it can map it, and it goes with the last of them. */
#ifndef RUNTIME_TRANSPORT_SHM_SEGMENT_H
#define RUNTIME_TRANSPORT_SHM_SEGMENT_H

#include <sys/un.h>

#include "runtime/cache_line.h"
#include "runtime/control/connect/switchboard.h"

#define LINE_PAIR 128 /* CPUs prefetch the neighbouring line, so writers keep this far apart */
#define LANE_COUNT 2
#define BOARD_SLOTS 8

/* How to wake one rank's lane. */
struct doorbell {
    _Alignas(LINE_PAIR) _Atomic uint32_t sleeping;
    uint32_t address_length;
    struct sockaddr_un address;
};

/* Bytes from one rank to another. Records never wrap: the last may run on into spare room. */
struct ring {
    _Alignas(LINE_PAIR) _Atomic uint64_t written;
    _Alignas(LINE_PAIR) _Atomic uint64_t read;
    _Alignas(LINE_PAIR) char data[];
};

struct segment {
    int fd;
    char *base;
    size_t bytes;
    int count; /* of ranks on this host */
    int me;    /* this rank's place among them */
    const int *ranks;
    size_t ring_size, fragment_limit;
    size_t slot_size; /* of a board's slots, after their first line; 0 if there are no boards */
    size_t boards_at, rings_at;
};

/* On a host's first rank this makes the memory and sends it to the others. When that has
 * succeeded, all call segment_map(). */
struct segment *segment_create(const struct roster *roster, struct switchboard *switchboard,
                               struct error *error);
int segment_map(struct segment *segment, struct switchboard *switchboard, struct error *error);
void segment_destroy(struct segment *segment);

/* Rings have no pages until this is called, which turns a SIGBUS into an error. */
struct ring *segment_claim_ring(const struct segment *segment, int lane, int from, int to);

static inline struct doorbell *segment_doorbell(const struct segment *segment, int lane, int local)
{
    return (struct doorbell *)segment->base + lane * segment->count + local;
}

/* Each rank of a one-host group has a board of slots, which it writes and all others read. */
static inline char *segment_slot(const struct segment *segment, int local, uint64_t round)
{
    return segment->base + segment->boards_at +
           (local * BOARD_SLOTS + round % BOARD_SLOTS) * (LINE_PAIR + segment->slot_size);
}

#endif
