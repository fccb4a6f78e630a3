/* A transport carries fragments to each peer reliably and in order, over however many rails, and
 * survives the loss of all rails but one. It connects to a peer when first asked to send to it.
 *
 * One instance serves one lane, and is called by one thread at a time. No call waits for a peer.
 * A failure goes to `health`, and the call then reports "not now". */
#ifndef RUNTIME_TRANSPORT_TRANSPORT_H
#define RUNTIME_TRANSPORT_TRANSPORT_H

#include "runtime/control/connect/descriptor.h"
#include "runtime/control/connect/switchboard.h"
#include "runtime/control/health.h"
#include "runtime/schedule/schedule.h"

/* What one instance may hold in buffers for the collectives. Their lane sends in an order that all
 * ranks share, so its peers can draw on one pool. On the messages lane a peer that does not receive
 * must never hold up another. */
#define TRANSPORT_BUFFER_LIMIT ((size_t)10 << 20)

struct fragment {
    struct signature signature;
    const void *data;
    size_t bytes; /* may be 0 */
};

/* What a rank has sent to one peer on one rail. */
struct link_meter {
    int peer;
    int rail;
    uint64_t bytes;
    uint64_t busy_ns; /* how long data was on its way, without waits for the receiving program */
    bool lost;
};

struct transport_config {
    const struct roster *roster;
    struct switchboard *switchboard;
    struct health *health;
    int64_t patience;     /* nanoseconds that a peer's last rail may be silent; 0 for ever */
    enum purpose purpose; /* the lane: PURPOSE_COLLECTIVES or PURPOSE_MESSAGES */
};

enum lend_result {
    LEND_REFUSED, /* use reserve() */
    LEND_PENDING, /* call again, with the same arguments */
    LEND_DONE,
};

/* Each implementation's state starts with this. */
struct transport {
    const struct transport_ops *ops;
};

struct transport_ops {
    const char *name;

    /* Room for the next fragment, or NULL if there is none yet. `*bytes` comes in as what is left
     * of the message, and goes out as the room: at least that, or else a multiple of 8 that is not
     * 0. commit() follows before any other call. If no rail of `rails` works, others serve. */
    void *(*reserve)(struct transport *, int peer, rail_mask rails, size_t *bytes);
    void (*commit)(struct transport *, int peer, const struct signature *, size_t bytes);

    /* Optional: sends `data` without a copy. The peer gets it as one or more fragments. */
    enum lend_result (*lend)(struct transport *, int peer, rail_mask rails,
                             const struct signature *, const void *data, size_t bytes);

    /* The next fragment from `peer`, or NULL if it has not come. It stays until release(). If it
     * fits in `room` the transport may put it at `destination`, which stays the same from call to
     * call until a fragment comes or the group fails. `room` may be 0. */
    const struct fragment *(*peek)(struct transport *, int peer, void *destination, size_t room);
    void (*release)(struct transport *, int peer);

    /* Takes connections, moves queued data and acknowledgements, and notices lost rails. Returns
     * whether anything happened. It is also called a few times a second between operations, and
     * once after the group fails: nothing may land in a destination after that. */
    bool (*progress)(struct transport *);

    /* Whether all that was committed will arrive without further calls, if no rail fails. An
     * operation waits for this before it ends. */
    bool (*flushed)(struct transport *);

    /* Whether all that was committed has arrived. It is asked only while closing, when nothing more
     * will be received. */
    bool (*settled)(struct transport *);

    /* Adds what to sleep on, so that the caller wakes when a call that last said "not now" could
     * succeed. The caller makes those calls once more before it sleeps. */
    void (*arm)(struct transport *, struct poll_set *set);

    /* Optional. */
    void (*meter)(struct transport *, void (*visit)(void *context, const struct link_meter *),
                  void *context);

    void (*destroy)(struct transport *);
};

#endif
