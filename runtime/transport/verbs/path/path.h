/* A path over RDMA: one reliable queue pair, and a ring each way. */
#ifndef RUNTIME_TRANSPORT_VERBS_PATH_PATH_H
#define RUNTIME_TRANSPORT_VERBS_PATH_PATH_H

#include "runtime/transport/stream.h"
#include "runtime/transport/verbs/path/wire.h"
#include "runtime/transport/verbs/verbs.h"

/* Work requests are numbered from 1 by their order in the send queue, in which they complete. */

/* Runs until the request `last` completes. */
struct stopwatch {
    uint64_t last;
    int64_t since, total;
};

struct sent_record {
    uint64_t end;     /* in the ring, counted without wrapping */
    uint64_t request; /* that must complete before its frame counts as sent, or 0 */
    int chunk;
    bool ends_frame, zero_copy;
};

struct outbound {
    struct sent_record records[WINDOW];
    uint64_t count, reported, released; /* of records; the second to path_sent() */
    uint64_t head, tail;
    struct frame *last_posted; /* NULL unless it is still among the path's unsent */
    size_t written;            /* of the frame after that */
    int chunks;
};

struct arrived_record {
    uint32_t offset, bytes;
    bool is_reference;
    int chunk;
    uint64_t request;      /* that reads its data */
    struct stream *stream; /* if that goes straight to a receive */
};

struct inbound {
    struct arrived_record records[WINDOW];
    uint64_t count, started, released, credited; /* of records */
    uint64_t head;
    size_t uncredited_bytes;
    bool notice_due;
    int chunks;
};

/* A socket that a hello is to come on. */
struct call_socket {
    int fd;
    size_t received;
    struct hello hello;
};

struct rdma_path {
    struct path *path;
    struct verbs *verbs;
    uint32_t number; /* among the transport's paths */
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct queue_address address;
    struct mailboxes mailboxes;

    struct call_socket dialled, answered;
    bool greeted;
    int dials, failed_dials;
    int64_t dial_deadline;
    bool connected; /* this end is set up */
    bool ready;     /* ... and so is the other */
    uint64_t peer_mailbox;
    uint32_t peer_key;
    size_t ring_bytes; /* the smaller of the two ends' */

    uint64_t posted, signalled, completed;
    struct stopwatch writing, reading;
    uint64_t bytes_written;
    struct read_meter read_by_peer;
    struct outbound out;
    struct inbound in;
};

static inline struct verbs *verbs_of(const struct path *path)
{
    return (struct verbs *)path->transport;
}

static inline bool rdma_path_has_room(const struct rdma_path *rdma)
{
    return rdma->posted - rdma->completed < SEND_DEPTH && !rdma->path->failed;
}

/* ---- completions.c ---- */

/* The path's state, made if need be. NULL if the path has failed. */
struct rdma_path *rdma_path_of(struct path *path);
void rdma_path_reset(struct path *path);

/* These need room, and return the request's number. A refusal fails the path. */
uint64_t rdma_path_post(struct rdma_path *rdma, struct ibv_send_wr *request,
                        struct stopwatch *stopwatch);
/* Writes part of the outbox to the same place in the peer's inbox, and returns all credit. */
uint64_t rdma_path_write(struct rdma_path *rdma, enum record_kind kind, size_t offset, size_t bytes,
                         bool signalled);

bool completions_poll(struct verbs *verbs);
void completions_arm(struct transport *transport, bool sleeping);
void completions_release(struct verbs *verbs);

/* ---- handshake.c ---- */

void handshake_start(struct rdma_path *rdma);
void handshake_check(struct rdma_path *rdma, int64_t now);
void handshake_end(struct rdma_path *rdma);
bool handshakes_advance(struct verbs *verbs);

/* ---- outbound.c and inbound.c. Pumping returns whether anything happened. ---- */

bool outbound_pump(struct rdma_path *rdma);
void outbound_take_credit(struct rdma_path *rdma, uint32_t released);
void outbound_abandon(struct rdma_path *rdma);

bool inbound_pump(struct rdma_path *rdma);
void inbound_take_record(struct rdma_path *rdma, struct immediate immediate);
void inbound_abandon(struct rdma_path *rdma);

#endif
