#include "runtime/transport/shm/shm.h"

#include <errno.h>
#include <sys/socket.h>

#include "topo/base/array.h"

struct record {
    struct signature signature;
    uint64_t bytes;
    _Alignas(CACHE_LINE) char data[];
};

/* This rank's end of a ring. */
struct ring_end {
    struct ring *ring;
    uint64_t position;
    uint64_t other; /* the other end's position when last looked at */
};

struct shm {
    struct transport base;
    const struct segment *segment;
    struct health *health;
    const int *local_of;
    int lane;
    /* Sleepers wait in poll(), beside their network sockets, so the doorbell is a socket too. */
    int socket;
    bool armed;
    struct fragment fragment;
    struct {
        struct ring_end out, in;
    } peers[];
};

static void ring_bell(const struct shm *shm, int local)
{
    struct doorbell *bell = segment_doorbell(shm->segment, shm->lane, local);
    if (atomic_load(&bell->sleeping) && atomic_exchange(&bell->sleeping, 0))
        sendto(shm->socket, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&bell->address,
               bell->address_length);
}

/* The store and the look at the doorbell are sequentially consistent, as are their mirror images in
 * arm(): so either the sleeper sees the new position, or this sees the sleeper. */
static void publish(const struct shm *shm, _Atomic uint64_t *counter, uint64_t position, int local)
{
    atomic_store(counter, position);
    ring_bell(shm, local);
}

void shm_wake_all(struct transport *transport)
{
    const struct shm *shm = (struct shm *)transport;
    atomic_thread_fence(memory_order_seq_cst);
    for (int local = 0; local < shm->segment->count; local++)
        if (local != shm->segment->me)
            ring_bell(shm, local);
}

static bool open_end(struct shm *shm, struct ring_end *end, int from, int to)
{
    if (!end->ring && !(end->ring = segment_claim_ring(shm->segment, shm->lane, from, to)))
        health_fail_here(shm->health, "cannot get more shared memory: %s", strerror(errno));
    return end->ring != NULL;
}

static struct record *record_at(const struct shm *shm, const struct ring_end *end)
{
    return (struct record *)(end->ring->data + (end->position & (shm->segment->ring_size - 1)));
}

static size_t record_size(size_t bytes)
{
    return sizeof(struct record) + roundup(bytes, CACHE_LINE);
}

static void *shm_reserve(struct transport *transport, int peer, rail_mask rails, size_t *bytes)
{
    (void)rails;
    struct shm *shm = (struct shm *)transport;
    int local = shm->local_of[peer];
    struct ring_end *end = &shm->peers[local].out;
    if (!open_end(shm, end, shm->segment->me, local))
        return NULL;
    size_t room = MIN(*bytes, shm->segment->fragment_limit);
    uint64_t reach = end->position + record_size(room);
    if (reach - end->other > shm->segment->ring_size)
        end->other = atomic_load(&end->ring->read);
    if (reach - end->other > shm->segment->ring_size)
        return NULL;
    *bytes = room;
    return record_at(shm, end)->data;
}

static void shm_commit(struct transport *transport, int peer, const struct signature *signature,
                       size_t bytes)
{
    struct shm *shm = (struct shm *)transport;
    int local = shm->local_of[peer];
    struct ring_end *end = &shm->peers[local].out;
    struct record *record = record_at(shm, end);
    record->signature = *signature;
    record->bytes = bytes;
    end->position += record_size(bytes);
    publish(shm, &end->ring->written, end->position, local);
}

static const struct fragment *shm_peek(struct transport *transport, int peer, void *destination,
                                       size_t room)
{
    (void)destination, (void)room;
    struct shm *shm = (struct shm *)transport;
    int local = shm->local_of[peer];
    struct ring_end *end = &shm->peers[local].in;
    if (!open_end(shm, end, local, shm->segment->me))
        return NULL;
    if (end->other == end->position)
        end->other = atomic_load(&end->ring->written);
    if (end->other == end->position)
        return NULL;
    const struct record *record = record_at(shm, end);
    shm->fragment = (struct fragment){record->signature, record->data, record->bytes};
    return &shm->fragment;
}

static void shm_release(struct transport *transport, int peer)
{
    struct shm *shm = (struct shm *)transport;
    int local = shm->local_of[peer];
    struct ring_end *end = &shm->peers[local].in;
    end->position += record_size(record_at(shm, end)->bytes);
    publish(shm, &end->ring->read, end->position, local);
}

static struct doorbell *own_bell(const struct shm *shm)
{
    return segment_doorbell(shm->segment, shm->lane, shm->segment->me);
}

static bool shm_progress(struct transport *transport)
{
    struct shm *shm = (struct shm *)transport;
    if (shm->armed) {
        atomic_store_explicit(&own_bell(shm)->sleeping, 0, memory_order_relaxed);
        recv(shm->socket, &(char){0}, 1, 0);
        shm->armed = false;
    }
    return false;
}

static void shm_arm(struct transport *transport, struct poll_set *set)
{
    struct shm *shm = (struct shm *)transport;
    atomic_store(&own_bell(shm)->sleeping, 1);
    shm->armed = true;
    poll_set_add(set, shm->socket, POLLIN);
}

/* What is in a ring stays there for as long as its reader lives. */
static bool shm_delivered(struct transport *transport)
{
    (void)transport;
    return true;
}

static void shm_destroy(struct transport *transport)
{
    descriptor_close(&((struct shm *)transport)->socket);
    free(transport);
}

static const struct transport_ops shm_ops = {
    .name = "shm",
    .reserve = shm_reserve,
    .commit = shm_commit,
    .peek = shm_peek,
    .release = shm_release,
    .progress = shm_progress,
    .flushed = shm_delivered,
    .settled = shm_delivered,
    .arm = shm_arm,
    .destroy = shm_destroy,
};

/* The kernel picks the name, so nobody can take it first. */
static int install_doorbell(struct shm *shm)
{
    struct doorbell *bell = own_bell(shm);
    socklen_t length = sizeof bell->address;
    shm->socket = descriptor_socket(AF_UNIX, SOCK_DGRAM);
    if (shm->socket < 0 ||
        bind(shm->socket, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) < 0 ||
        getsockname(shm->socket, (struct sockaddr *)&bell->address, &length) < 0)
        return -1;
    bell->address_length = length;
    return 0;
}

struct transport *shm_transport_create(const struct segment *segment,
                                       const struct transport_config *config, struct error *error)
{
    struct shm *shm = calloc(1, sizeof *shm + segment->count * sizeof *shm->peers);
    if (!shm) {
        error_format(error, "is out of memory");
        return NULL;
    }
    shm->base.ops = &shm_ops;
    shm->segment = segment;
    shm->health = config->health;
    shm->local_of = config->roster->hierarchy->local_of;
    shm->lane = config->purpose == PURPOSE_MESSAGES;
    if (install_doorbell(shm) < 0) {
        error_format(error, "cannot open a socket: %s", descriptor_strerror(errno));
        shm_destroy(&shm->base);
        return NULL;
    }
    return &shm->base;
}
