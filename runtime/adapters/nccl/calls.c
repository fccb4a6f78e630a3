#include "runtime/adapters/nccl/calls.h"

#include <inttypes.h>

#include "runtime/telemetry/bandwidth.h"

/* The host may be thousands of calls ahead of the GPU. A call that it laps is not timed. */
#define CALLS 8192

/* The proxy's events are paid for out of a budget, in nanoseconds of CPU. */
#define COST_OF_A_SAMPLE 4000
#define BYTES_FOR_A_NANOSECOND 400
#define INCOME_FOR_A_CALL 100
#define INCOME_SHARE_OF_TIME 0.0002
#define MOST_SAVED (5 * MILLISECOND)
#define ENOUGH_TO_RESUME (100 * MICROSECOND)

struct call {
    _Atomic uint64_t ticket;
    struct communicator *_Atomic communicator;
    struct call_signature signature;
    _Atomic uint64_t number; /* of a collective, from 1 */
    _Atomic uint64_t open_channels;
    uint64_t bytes;
    struct kernel_span kernel, counted;
    bool has_begun, has_ended, is_sampled, has_steps;
};

static struct call calls[CALLS];
static _Atomic uint64_t last_ticket;
/* Threads may race for it, which only blurs the budget. */
static _Atomic int64_t budget = MOST_SAVED;

/* ---- Signatures ---- */

struct name {
    const char *text;
    int value;
};

static const struct name functions[] = {
    {"AllReduce", ALLREDUCE},
    {"Send", SEND_RECV},
    {"Recv", SEND_RECV},
    {"AllGather", ALLGATHER},
    {"ReduceScatter", REDUCE_SCATTER},
    {"Broadcast", BROADCAST},
    {"Reduce", REDUCE},
    {"AlltoAll", ALLTOALL},
    {"Gather", GATHER},
    {"Scatter", SCATTER},
    {NULL, COLLECTIVE_COUNT},
};

/* With their sizes. NCCL has no name for uint8. */
static const struct name types[] = {
    {"ncclFloat32", 4}, {"ncclBfloat16", 2},   {"ncclFloat16", 2},    {"ncclInt8", 1},
    {"ncclInt32", 4},   {"ncclInt64", 8},      {"ncclFloat64", 8},    {"ncclUint32", 4},
    {"ncclUint64", 8},  {"ncclFloat8e4m3", 1}, {"ncclFloat8e5m2", 1}, {NULL, 1},
};

static unsigned find_name(const struct name *names, const char *text)
{
    unsigned index = 0;
    while (names[index].text && (!text || strcmp(names[index].text, text) != 0))
        index++;
    return index;
}

struct form {
    uint16_t function, type;
    int32_t peer; /* or the root */
};

static struct form form_of(const struct call_signature *signature)
{
    struct form form;
    memcpy(&form, &(uint64_t){counter_get(&signature->form)}, sizeof form);
    return form;
}

static void set_signature(struct call_signature *signature, uint64_t count, struct form form)
{
    uint64_t word;
    memcpy(&word, &form, sizeof word);
    counter_set(&signature->count, count);
    counter_set(&signature->form, word);
}

static enum collective collective_of(struct form form)
{
    return functions[form.function].value;
}

static void describe_signature(const struct call_signature *signature, struct position *position)
{
    struct form form = form_of(signature);
    const char *type = types[form.type].text, *function = functions[form.function].text;
    char root[24] = "";
    if (collective_has_root(collective_of(form)))
        snprintf(root, sizeof root, ", root %d", form.peer);
    char text[128];
    snprintf(text, sizeof text, "%s of %" PRIu64 " x %s%s", function ? function : "Collective",
             counter_get(&signature->count), type ? type + strlen("nccl") : "Uint8", root);
    copy_printable(position->call, sizeof position->call, text);
    position->peer = collective_of(form) == SEND_RECV ? form.peer : -1;
}

/* ---- Sampling ---- */

static void add_to_budget(int64_t nanoseconds)
{
    int64_t sum = atomic_load_explicit(&budget, memory_order_relaxed) + nanoseconds;
    atomic_store_explicit(&budget, MAX(-MOST_SAVED, MIN(sum, MOST_SAVED)), memory_order_relaxed);
}

void calls_tick(void)
{
    static int64_t last;
    int64_t now = clock_now();
    add_to_budget(last ? (int64_t)(INCOME_SHARE_OF_TIME * (double)(now - last)) : 0);
    last = now;
}

/* NCCL reads the mask at each call, so a change holds from the next one on. Calls pay as they are
 * enqueued, since their steps may come much later. */
static bool decide_on_sample(const struct communicator *communicator, uint64_t bytes)
{
    if (communicator->group.hosts == 1)
        return false;
    bool is_on = __atomic_load_n(communicator->mask, __ATOMIC_RELAXED) & NCCL_PROXY_STEP;
    add_to_budget(is_on ? -COST_OF_A_SAMPLE - (int64_t)(bytes / BYTES_FOR_A_NANOSECOND)
                        : INCOME_FOR_A_CALL);
    int64_t left = atomic_load_explicit(&budget, memory_order_relaxed);
    if (is_on ? left < 0 : left > ENOUGH_TO_RESUME)
        __atomic_store_n(communicator->mask,
                         communicator->environment.steady_mask | (is_on ? 0 : SAMPLED_EVENTS),
                         __ATOMIC_RELAXED);
    return is_on;
}

/* ---- Events ---- */

static struct call *find_call(uint64_t ticket)
{
    struct call *call = &calls[ticket % CALLS];
    return ticket && atomic_load_explicit(&call->ticket, memory_order_acquire) == ticket ? call
                                                                                         : NULL;
}

/* A receive may wait in its kernel for any time, so a slot with a running kernel is passed over. */
static struct call *take_slot(uint64_t *ticket)
{
    for (int tries = 0; tries < CALLS; tries++) {
        *ticket = atomic_fetch_add_explicit(&last_ticket, 1, memory_order_relaxed) + 1;
        struct call *call = &calls[*ticket % CALLS];
        if (!counter_get(&call->open_channels))
            return call;
    }
    return NULL;
}

static void enter(struct communicator *communicator, const struct call *call)
{
    uint64_t number = counter_get(&call->number);
    if (number <= counter_get(&communicator->entered))
        return;
    set_signature(&communicator->latest, counter_get(&call->signature.count),
                  form_of(&call->signature));
    counter_set(&communicator->entered, number);
}

void *call_enqueue(struct communicator *communicator, const struct nccl_event *event)
{
    struct group_statistics *group = &communicator->group;
    bool is_p2p = event->type == NCCL_P2P;
    struct form form = {
        find_name(functions, is_p2p ? event->p2p.function : event->collective.function),
        find_name(types, is_p2p ? event->p2p.type : event->collective.type),
        is_p2p ? event->p2p.peer : event->collective.root,
    };
    enum collective collective = collective_of(form);
    uint64_t count = is_p2p ? event->p2p.count : event->collective.count, ticket;
    if (is_p2p != (collective == SEND_RECV) ||
        (is_p2p && (form.peer < 0 || form.peer >= group->size || form.peer == group->index)))
        return NULL;
    uint64_t bytes = count * types[form.type].value * collective_parts(collective, group->size);
    if (is_p2p && functions[form.function].text[0] == 'S')
        group_note_send(group, form.peer, bytes);
    else if (collective < SEND_RECV)
        group_note_bytes(group, collective, bytes);
    counter_add(&communicator->bytes, bytes);
    /* NCCL's own numbers count each operation apart, which would hide a different order. */
    counter_add(&communicator->collectives, !is_p2p);

    struct call *call = take_slot(&ticket);
    if (!call)
        return NULL;
    atomic_store_explicit(&call->ticket, 0, memory_order_relaxed);
    atomic_store_explicit(&call->communicator, communicator, memory_order_relaxed);
    set_signature(&call->signature, count, form);
    counter_set(&call->number, is_p2p ? 0 : counter_get(&communicator->collectives));
    call->bytes = bytes;
    call->has_begun = call->has_ended = call->has_steps = false;
    call->is_sampled = decide_on_sample(communicator, bytes);
    atomic_store_explicit(&call->ticket, ticket, memory_order_release);
    if (!(communicator->environment.steady_mask & NCCL_KERNEL_CHANNEL))
        enter(communicator, call);
    return handle_of(HANDLE_CALL, ticket);
}

struct communicator *call_take_sample(void *handle)
{
    struct call *call = find_call(ticket_of(handle, HANDLE_CALL));
    if (!call || !call->is_sampled)
        return NULL;
    struct communicator *communicator = call->communicator;
    if (!call->has_steps)
        counter_add(&communicator->sampled_bytes, call->bytes);
    call->has_steps = true;
    return communicator;
}

/* Whatever the GPU's clock says, differences must not overflow. */
static int64_t time_of(uint64_t gpu_time)
{
    return (int64_t)(gpu_time & (UINT64_MAX >> 2));
}

void *kernel_start(const struct nccl_event *event)
{
    uint64_t ticket = ticket_of(event->parent, HANDLE_CALL);
    struct call *call = find_call(ticket);
    if (!call)
        return NULL;
    int64_t start = time_of(event->kernel.gpu_time);
    uint64_t open = counter_get(&call->open_channels);
    counter_set(&call->open_channels, open + 1);
    if (open == 0)
        counter_add(&call->communicator->begun, 1);
    if (!call->has_begun) {
        call->has_begun = true;
        call->kernel = (struct kernel_span){start, start};
        enter(call->communicator, call);
    }
    call->kernel.start = MIN(call->kernel.start, start);
    return handle_of(HANDLE_KERNEL, ticket);
}

void kernel_note_end(void *handle, uint64_t gpu_time)
{
    struct call *call = find_call(ticket_of(handle, HANDLE_KERNEL));
    if (call)
        call->kernel.end = MAX(call->kernel.end, time_of(gpu_time));
}

/* A call's number of channels cannot be relied on, so it has ended when none is open. If the proxy
 * tells of more after that, they only lengthen its kernel. */
static void end_call(struct call *call)
{
    struct communicator *communicator = call->communicator;
    struct group_statistics *group = &communicator->group;
    enum collective collective = collective_of(form_of(&call->signature));
    int64_t number = (int64_t)counter_get(&call->number) - 1;
    struct mark mark;
    bool is_marked = !call->has_ended && group_wants_mark(group, number);
    if (!call->has_ended || memcmp(&call->counted, &call->kernel, sizeof call->kernel) != 0)
        kernel_clock_add(communicator->rank->kernels, call->kernel, is_marked ? &mark : NULL);
    if (is_marked)
        group_add_mark(group, number, mark);
    if (!call->has_ended && collective < COLLECTIVE_COUNT)
        group_note_time(group, collective, call->bytes, call->kernel.end - call->kernel.start);
    call->counted = call->kernel;
    call->has_ended = true;
    counter_add(&communicator->ended, 1);
}

void kernel_stop(void *handle)
{
    struct call *call = find_call(ticket_of(handle, HANDLE_KERNEL));
    uint64_t open = call ? counter_get(&call->open_channels) : 0;
    if (open == 1)
        end_call(call);
    if (open)
        counter_set(&call->open_channels, open - 1);
}

/* ---- For other threads ---- */

void calls_describe(const struct communicator *communicator, struct membership *membership)
{
    const struct call *oldest = NULL;
    bool has_open = counter_get(&communicator->begun) != counter_get(&communicator->ended);
    for (const struct call *call = calls; has_open && call < calls + CALLS; call++)
        if (counter_get(&call->open_channels) && call->communicator == communicator &&
            (!oldest || call->ticket < oldest->ticket))
            oldest = call;
    struct position *position = &membership->position;
    membership->entered = (int64_t)counter_get(&communicator->entered);
    position->inside = oldest;
    position->number = oldest ? (int64_t)counter_get(&oldest->number) : membership->entered;
    if (oldest || membership->entered)
        describe_signature(oldest ? &oldest->signature : &communicator->latest, position);
    position->peer = MIN(position->peer, membership->size - 1);
}

void calls_forget(const struct communicator *communicator)
{
    for (struct call *call = calls; call < calls + CALLS; call++) {
        uint64_t ticket = call->ticket;
        if (ticket && call->communicator == communicator &&
            atomic_compare_exchange_strong(&call->ticket, &ticket, 0))
            counter_set(&call->open_channels, 0);
    }
}
