/* What the two ends of a path write to each other.
 *
 * A record is written with an immediate value into a ring at the receiver. It holds the next bytes
 * of the path's frames, or a frame's header and a reference to its data, which the receiver reads.
 * Every immediate value returns credit. A notice does nothing else. */
#ifndef RUNTIME_TRANSPORT_VERBS_PATH_WIRE_H
#define RUNTIME_TRANSPORT_VERBS_PATH_WIRE_H

#include "runtime/transport/frame.h"
#include "runtime/transport/verbs/device/queue.h"
#include "topo/base/array.h"

#define WINDOW 64 /* records that may await credit */
#define RECORD_ALIGNMENT 64
#define CREDIT_MASK 0x1fffU

struct reference {
    struct frame_header header;
    uint64_t address;
    uint64_t key;
};

/* A notice's body: only the reader can time a read. */
struct read_meter {
    uint64_t bytes, busy_ns;
};

/* A mailbox is the meter, then the ring. */
#define RING_OFFSET RECORD_ALIGNMENT

enum record_kind {
    RECORD_BYTES,
    RECORD_REFERENCE,
    RECORD_NOTICE,
};

struct immediate {
    enum record_kind kind;
    uint32_t bytes;    /* at most a quarter of the ring */
    uint32_t released; /* low bits of the count of records that its sender is done with */
};

static inline __be32 immediate_pack(struct immediate value)
{
    return htobe32((uint32_t)value.kind << 30 | value.bytes << 13 | (value.released & CREDIT_MASK));
}

static inline struct immediate immediate_unpack(__be32 packed)
{
    uint32_t bits = be32toh(packed);
    return (struct immediate){bits >> 30, bits << 2 >> 15, bits & CREDIT_MASK};
}

/* Where a record starts if the last one ended at `head`, both counted without wrapping. */
static inline uint64_t record_start(uint64_t head, size_t bytes, size_t ring_bytes)
{
    uint64_t start = roundup(head, RECORD_ALIGNMENT);
    return start % ring_bytes + bytes > ring_bytes ? roundup(start, ring_bytes) : start;
}

/* Sent each way over a socket. Without a queue pair it says that the rail is lost. */
struct hello {
    struct queue_address queue;
    uint64_t mailbox;
    uint32_t mailbox_key;
    uint32_t ring_bytes;
};

#endif
