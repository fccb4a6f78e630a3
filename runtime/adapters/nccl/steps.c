/* An RDMA send is handed to the network only once the peer has room for it, so the time from then
 * to its completion is the link's alone. */
#include "runtime/adapters/nccl/steps.h"

#include <unistd.h>

#include "runtime/adapters/nccl/calls.h"
#include "runtime/telemetry/recording/peak.h"

#define OPS 4096
#define STEPS 8192
#define LEAST_STEP_BYTES (16 << 10) /* less says more about latency than about bandwidth */
#define LEAST_BUSY 0.0005
#define STEPS_TO_EVEN_OUT 64

struct timed_link {
    int peer, rail;
    int64_t bytes, steps;
    double busy;
    struct peak_meter peak;
};

/* A proxy operation, or one of its steps. */
struct proxy_event {
    uint64_t ticket;
    struct communicator *communicator;
    int peer, rail;
    _Atomic int state;
    int64_t bytes;
    double share_at_start;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct proxy_event ops[OPS], steps[STEPS];
static uint64_t last_op, last_step;

static struct nic_clock *advance_nic(const struct proxy_event *step)
{
    struct nic_clock *nic = &step->communicator->rank->nic_clocks[step->rail];
    int64_t now = clock_now();
    if (nic->steps)
        nic->share += (double)(now - nic->changed_at) / SECOND / nic->steps;
    nic->changed_at = now;
    return nic;
}

static void count_state(struct proxy_event *step, int change)
{
    int state = atomic_load_explicit(&step->state, memory_order_relaxed);
    if (state == NCCL_RECEIVE_AWAITS_GPU)
        step->communicator->unread += change;
    if (state == NCCL_SEND_AWAITS_PEER || state == NCCL_SEND_AWAITS_NETWORK)
        step->communicator->unsent += change;
    if (state == NCCL_SEND_AWAITS_NETWORK)
        advance_nic(step)->steps += change;
}

static void retire(struct proxy_event *step)
{
    if (step->ticket)
        count_state(step, -1);
    step->ticket = 0;
}

static struct timed_link *link_of(const struct proxy_event *step)
{
    struct communicator *communicator = step->communicator;
    for (int i = 0; i < communicator->link_count; i++)
        if (communicator->links[i]->peer == step->peer &&
            communicator->links[i]->rail == step->rail)
            return communicator->links[i];
    struct timed_link *link =
        communicator->link_count < MOST_LINKS ? calloc(1, sizeof *link) : NULL;
    if (link) {
        link->peer = step->peer;
        link->rail = step->rail;
        communicator->links[communicator->link_count++] = link;
    }
    return link;
}

void *proxy_op_start(const struct nccl_event *event)
{
    static _Atomic pid_t own;
    if (!own)
        own = getpid();
    struct communicator *communicator =
        event->proxy_op.pid == own ? call_take_sample(event->parent) : NULL;
    if (!communicator || event->proxy_op.peer < 0 ||
        event->proxy_op.peer >= communicator->group.size)
        return NULL;
    const struct nccl_rank *rank = communicator->rank;
    pthread_mutex_lock(&lock);
    uint64_t ticket = ++last_op;
    ops[ticket % OPS] =
        (struct proxy_event){ticket, communicator, event->proxy_op.peer,
                             .rail = rank->first_rail + event->proxy_op.channel % rank->rail_count};
    pthread_mutex_unlock(&lock);
    return handle_of(HANDLE_PROXY_OP, ticket);
}

void *step_start(const struct nccl_event *event)
{
    uint64_t parent = ticket_of(event->parent, HANDLE_PROXY_OP), ticket = 0;
    if (!parent)
        return NULL;
    pthread_mutex_lock(&lock);
    const struct proxy_event *op = &ops[parent % OPS];
    if (op->ticket == parent) {
        ticket = ++last_step;
        struct proxy_event *step = &steps[ticket % STEPS];
        retire(step);
        *step = (struct proxy_event){ticket, op->communicator, op->peer, .rail = op->rail};
    }
    pthread_mutex_unlock(&lock);
    return ticket ? handle_of(HANDLE_STEP, ticket) : NULL;
}

void step_enter(void *handle, int state, size_t bytes)
{
    uint64_t ticket = ticket_of(handle, HANDLE_STEP);
    struct proxy_event *step = &steps[ticket % STEPS];
    bool matters = state == NCCL_SEND_AWAITS_PEER || state == NCCL_SEND_AWAITS_NETWORK ||
                   state == NCCL_RECEIVE_AWAITS_GPU;
    if (!matters || atomic_load_explicit(&step->state, memory_order_relaxed) == state)
        return;
    pthread_mutex_lock(&lock);
    if (ticket && step->ticket == ticket) {
        count_state(step, -1);
        atomic_store_explicit(&step->state, state, memory_order_relaxed);
        count_state(step, 1);
        step->bytes = (int64_t)MIN(bytes, INT32_MAX);
        step->share_at_start = step->communicator->rank->nic_clocks[step->rail].share;
    }
    pthread_mutex_unlock(&lock);
}

void step_stop(void *handle)
{
    uint64_t ticket = ticket_of(handle, HANDLE_STEP);
    struct proxy_event *step = &steps[ticket % STEPS];
    pthread_mutex_lock(&lock);
    if (ticket && step->ticket == ticket) {
        retire(step);
        counter_add(&step->communicator->steps_ended, 1);
        bool is_timed = step->state == NCCL_SEND_AWAITS_NETWORK &&
                        step->bytes >= LEAST_STEP_BYTES &&
                        !step->communicator->environment.uses_sockets;
        const struct nic_clock *nic = &step->communicator->rank->nic_clocks[step->rail];
        struct timed_link *link = is_timed ? link_of(step) : NULL;
        if (link) {
            link->bytes += step->bytes;
            link->steps++;
            link->busy += nic->share - step->share_at_start;
            /* Steps that queue behind each other take uneven shares, which add up once all are
             * through. */
            if (nic->steps == 0 || link->steps % STEPS_TO_EVEN_OUT == 0)
                peak_observe(&link->peak, link->bytes, link->busy, LEAST_BUSY);
        }
    }
    pthread_mutex_unlock(&lock);
}

int steps_describe(const struct communicator *communicator, struct membership *membership)
{
    if (communicator->group.hosts == 1)
        return 0;
    if (!(membership->links = calloc(MOST_LINKS, sizeof *membership->links)))
        return -1;
    double scale = (double)counter_get(&communicator->bytes) /
                   (double)MAX(1, counter_get(&communicator->sampled_bytes));
    pthread_mutex_lock(&lock);
    membership->position.unread = communicator->unread > 0;
    membership->position.unsent = communicator->unsent > 0;
    for (int i = 0; i < communicator->link_count; i++) {
        const struct timed_link *timed = communicator->links[i];
        struct link *link = &membership->links[membership->link_count++];
        *link = (struct link){
            .rail = timed->rail,
            .bytes = (int64_t)MIN((double)timed->bytes * scale, MOST_COUNT),
            .busy = MIN(timed->busy * scale, MOST_SECONDS),
            .step_bytes = (int32_t)(timed->bytes / timed->steps),
            .peer = timed->peer,
        };
        memcpy(link->nic, communicator->rank->nics[timed->rail], sizeof link->nic);
        peak_describe(&timed->peak, link);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

void steps_forget(struct communicator *communicator)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; last_op && i < OPS; i++)
        if (ops[i].communicator == communicator)
            ops[i].ticket = 0;
    for (size_t i = 0; last_step && i < STEPS; i++)
        if (steps[i].communicator == communicator)
            retire(&steps[i]);
    while (communicator->link_count)
        free(communicator->links[--communicator->link_count]);
    pthread_mutex_unlock(&lock);
}
