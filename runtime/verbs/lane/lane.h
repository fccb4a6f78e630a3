/* The transport of one lane. It has a link to each peer that it talks to, and a link has a path,
 * which is one queue pair, on each rail that it has needed. */
#ifndef RUNTIME_VERBS_LANE_LANE_H
#define RUNTIME_VERBS_LANE_LANE_H

#include "runtime/verbs/lane/wire.h"
#include "runtime/verbs/rails.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define NO_RAIL (-1)
#define MAX_PIECES 32

/* A work request, by its place in a path's send queue. That queue completes in order. */
struct ticket {
    int rail; /* NO_RAIL until it is posted, and again if it must be posted anew */
    uint64_t number;
};

/* Runs until the request `last` completes. */
struct stopwatch {
    uint64_t last;
    int64_t since, total;
};

struct path {
    struct ibv_qp *qp;
    struct queue_address address;
    uint32_t mailbox_key; /* the peer's */
    uint64_t posted, signalled, completed;
    struct stopwatch writing, reading;
    uint64_t bytes_written;
    struct tally read_by_peer;
};

/* Takes rails in turn, by bytes. */
struct rotation {
    int rail;
    size_t bytes;
};

struct sent_record {
    struct ticket ticket;
    uint64_t end; /* of the ring space that it holds, counted without wrapping */
    uint32_t offset, bytes;
    int chunk;
    rail_mask rails;
    uint8_t kind;
    bool repeated;
    bool must_complete; /* credit alone does not free it */
};

struct outbound {
    struct sent_record records[WINDOW];
    uint64_t count, released, retired; /* of records */
    uint64_t ring_head, ring_tail;
    int unposted, chunks, references;
    uint64_t loan_end; /* the count after the lent record, or 0 */
    struct rotation rotation;
};

/* One read of what a record refers to. */
struct piece {
    struct ticket ticket;
    uint64_t record, offset;
    char *into;
    uint32_t bytes;
    int chunk; /* NO_CHUNK if it goes straight to the program's buffer */
};

struct inbound {
    uint64_t arrived; /* a bit for each place in the window */
    uint32_t offsets[WINDOW];
    uint64_t released, credited; /* counts of records */
    size_t uncredited_bytes;
    uint64_t next_record, next_offset; /* what to read next */
    struct piece pieces[MAX_PIECES];
    uint64_t first_piece, end_piece;
    int unposted;
    uint32_t direct_keys[MAX_RAILS];
    struct fragment fragment;
    int fragment_pieces;
    struct rotation rotation;
};

struct link {
    struct lane *lane;
    struct link *next;
    int peer;
    struct mailboxes mailboxes;
    uint64_t peer_mailbox;
    size_t ring_bytes; /* the smaller of the two ranks' */

    rail_mask alive;        /* both ranks have these, and neither has given them up */
    rail_mask dialling;     /* an answer is awaited */
    rail_mask connected;    /* this end is set up */
    rail_mask ready;        /* ... and so is the other */
    rail_mask lost;         /* closed here, for good */
    rail_mask lost_by_peer; /* closed there */
    rail_mask unreported;
    const char *loss; /* the latest one's cause */
    bool notice_due;
    bool stirred; /* a loss has made new work */
    bool gone;    /* the peer has closed its group, or ended */
    bool peer_is_closing;
    enum immediate_kind farewell; /* the latest sent, if it is one */
    int failed_dials;
    int64_t patience; /* for an answer */

    struct outbound out;
    struct inbound in;
    struct path paths[];
};

/* A completion queue cannot be allowed to overflow, so it serves a fixed number of paths. */
struct completions {
    struct ibv_cq *cq;
    int rail, capacity, used;
};

struct handshake {
    struct connection connection;
    bool dialled;
    int64_t deadline;
    size_t received;
    struct hello hello;
};

struct lane {
    struct transport transport;
    struct transport_config config;
    struct verbs *verbs;
    struct arena *arena;
    struct link **links; /* by rank */
    struct link *first_link;
    struct ibv_comp_channel *channels[MAX_RAILS];
    struct completions *queues;
    size_t queue_count, queue_capacity;
    struct handshake *handshakes;
    size_t handshake_count, handshake_capacity;
    int unposted, references; /* the senders' sums */
    rail_mask down;           /* the failed ports that the links know of */
    bool halted, armed;
    int64_t last_tick, watched_ns, next_port_check;
};

static inline struct lane *lane_of(struct transport *transport)
{
    return (struct lane *)transport;
}

static inline bool ticket_is_complete(const struct link *link, struct ticket ticket)
{
    return ticket.rail != NO_RAIL && ticket.number <= link->paths[ticket.rail].completed;
}

/* lane.c */

/* Advances and returns the time for stopwatches, which stands still while nobody polls. */
int64_t lane_tick(struct lane *lane);

/* link.c */

/* Makes the link if need be. NULL once the group has failed. */
struct link *link_to(struct lane *lane, int peer);
void link_destroy(struct link *link);

/* The rails of `wanted`, or others if those are lost, that can be used now. It dials the rest. */
rail_mask link_usable_rails(struct link *link, rail_mask wanted);

/* One of `rails` that has room for a request, or NO_RAIL. */
int link_choose_rail(const struct link *link, rail_mask rails, struct rotation *rotation,
                     size_t bytes);

/* Posts all that is due and has room. */
void link_pump(struct link *link);
void link_post_notice(struct link *link, int rail, enum immediate_kind kind, bool signalled);
void link_take_immediate(struct link *link, int rail, struct immediate immediate);

/* Closes a path, and queues its unfinished work again. `cause` is NULL if the peer found it. */
void link_lose_rail(struct link *link, int rail, const char *cause);
void link_avoid_failed_ports(struct link *link);
void link_report_losses(struct link *link);

/* Fails the group if the peer is gone, and returns whether it is. */
bool link_fail_if_gone(struct link *link);
void link_fail_as_garbled(struct link *link);

/* path.c */

int path_create(struct link *link, int rail, struct error *error);

/* Posts `request`, on a path that has room. A refusal loses the rail, and gives NO_RAIL. */
struct ticket path_post(struct link *link, int rail, struct ibv_send_wr *request);

/* Writes part of the outbox to the same place in the peer's inbox. */
struct ticket path_write(struct link *link, int rail, size_t offset, size_t bytes,
                         struct immediate immediate, bool signalled);
void path_time(struct link *link, struct stopwatch *stopwatch, struct ticket ticket);

bool paths_poll(struct lane *lane);
void paths_arm(struct lane *lane, struct poll_set *set);
void paths_release(struct lane *lane);

/* handshake.c */

void handshake_start(struct link *link, int rail);
bool handshakes_advance(struct lane *lane);
void handshakes_arm(struct lane *lane, struct poll_set *set);
void handshakes_release(struct lane *lane);

/* Whether the peer refuses connections. */
bool handshake_finds_peer_gone(struct link *link);

/* outbound.c */

void *outbound_reserve(struct transport *transport, int peer, rail_mask rails, size_t *bytes);
void outbound_commit(struct transport *transport, int peer, const struct signature *signature,
                     size_t bytes);
enum lend_result outbound_lend(struct transport *transport, int peer, rail_mask rails,
                               const struct signature *signature, const void *data, size_t bytes);
void outbound_take_credit(struct link *link, uint32_t serial);
void outbound_requeue(struct link *link, int rail);
void outbound_pump(struct link *link);

/* inbound.c */

const struct fragment *inbound_peek(struct transport *transport, int peer, void *destination,
                                    size_t room);
void inbound_release(struct transport *transport, int peer);
void inbound_take_record(struct link *link, struct immediate immediate);
void inbound_requeue(struct link *link, int rail);
void inbound_pump(struct link *link);

#endif
