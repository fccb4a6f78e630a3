/* What monitors tell each other. */
#ifndef RUNTIME_CONTROL_WATCH_PULSE_H
#define RUNTIME_CONTROL_WATCH_PULSE_H

#include "runtime/control/health.h"

enum pulse_kind {
    PULSE_BEAT,
    PULSE_FAILURE,   /* the group is broken, through `rank` */
    PULSE_DEPARTURE, /* `rank` left the group after collective `sequence` */
    PULSE_GOODBYE,   /* the sender is about to close this connection */
    PULSE_KIND_COUNT,
};

struct pulse {
    uint8_t kind;
    uint8_t status;
    uint16_t text_length;
    /* In a beat, about the sender's subtree: `rank` has entered the fewest collectives, `sequence`,
     * and `awaited` is the latest one that any rank is waiting in. */
    int32_t rank;
    uint64_t sequence;
    uint64_t awaited;
    uint64_t doubted_rails;  /* as far as the sender knows */
    struct signature latest; /* the sender's own */
    struct error reason;     /* only `text_length` bytes of it are sent */
};

/* A connection that carries pulses. Nothing here blocks. */
struct pulse_wire {
    int fd;
    size_t received;
    struct pulse incoming;
};

enum pulse_result {
    PULSE_NONE,
    PULSE_READ,
    PULSE_CLOSED,
    PULSE_UNREACHABLE
};

/* After PULSE_READ, `incoming` holds a sound pulse for a group of `size` ranks. */
enum pulse_result pulse_read(struct pulse_wire *wire, int size);

/* A beat is dropped if earlier ones are stuck, which keeps room for the rest. */
void pulse_write(struct pulse_wire *wire, const struct pulse *pulse);

#endif
