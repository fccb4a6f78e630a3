/* What two ranks write to each other.
 *
 * Each fragment is a record, written with an immediate value into a ring at the receiver. A small
 * record holds its data. A large one refers to the sender's memory, and the receiver reads that
 * when it has room. Records are numbered, so they may travel on any rail, and travel twice.
 *
 * A notice returns credit, and lists the rails that its sender has closed. */
#ifndef RUNTIME_VERBS_LANE_WIRE_H
#define RUNTIME_VERBS_LANE_WIRE_H

#include "runtime/control/signature.h"
#include "runtime/verbs/device/queue.h"

#define WINDOW 64 /* records that may await credit */
#define RECORD_ALIGNMENT 64

enum record_kind {
    RECORD_DATA,
    RECORD_STAGED, /* refers to a buffer of the transport */
    RECORD_LENT,   /* refers to a buffer of the program */
};

struct record {
    struct signature signature;
    uint32_t bytes;    /* that follow: the data, or a reference */
    uint16_t released; /* credit, as in a notice */
    uint16_t kind;
};

struct reference {
    uint64_t address;
    uint64_t bytes;
    uint32_t rails;           /* to spread the reads over */
    uint32_t keys[MAX_RAILS]; /* only the group's rails are sent */
};

/* A notice's body has one for each rail: only the reader can time a read. */
struct tally {
    uint64_t bytes, busy_ns;
};

/* A mailbox is the tallies, then the ring. */
#define RING_OFFSET (MAX_RAILS * sizeof(struct tally))

enum immediate_kind {
    IMMEDIATE_RECORD,
    IMMEDIATE_NOTICE,
    IMMEDIATE_CLOSING, /* a notice from a rank that will receive no more, but has data to be read */
    IMMEDIATE_GOODBYE, /* the last notice */
};

#define SERIAL_MASK 0x3fffU

struct immediate {
    enum immediate_kind kind;
    uint32_t serial; /* low bits of the record's number, or of the count of released records */
    uint16_t detail; /* the record's offset in units of its alignment, or the closed rails */
};

static inline __be32 immediate_pack(struct immediate value)
{
    return htobe32((uint32_t)value.kind << 30 | (value.serial & SERIAL_MASK) << 16 | value.detail);
}

static inline struct immediate immediate_unpack(__be32 packed)
{
    uint32_t bits = be32toh(packed);
    return (struct immediate){bits >> 30, bits >> 16 & SERIAL_MASK, (uint16_t)bits};
}

/* How far `serial` is ahead of `count`. One that is behind comes out larger than any window. */
static inline uint64_t serial_lead(uint32_t serial, uint64_t count)
{
    return (serial - count) & SERIAL_MASK;
}

static inline size_t record_span(size_t bytes)
{
    return (sizeof(struct record) + bytes + RECORD_ALIGNMENT - 1) & ~(size_t)(RECORD_ALIGNMENT - 1);
}

/* Sent each way over a switchboard connection, whose tag is the rail. */
struct hello {
    struct queue_address queue;
    uint64_t mailbox;
    uint32_t mailbox_key;
    uint32_t ring_bytes;
};

#endif
