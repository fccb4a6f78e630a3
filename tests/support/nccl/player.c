/* A stand-in for a training job on NCCL. It moves real bytes as NCCL's rings do, and tells the
 * profiler plugin of it as NCCL does. It computes by sleeping, and each rank's GPU has a clock of
 * its own.
 *
 *   player [OPTION...] FOLDER, an empty one that all ranks share
 *   -n STEPS  -c MILLISECONDS of computation  -b BYTES to sum  -s SEED of the jitter
 *   -t TP  -p PP   the shape; each pipeline stage computes 30% longer than the one before
 *   -g        replays a CUDA graph
 *   -x        a neighbour's proxy operations pass through this process, as under PXN
 *   -l RANK   computes 20% longer
 *   Half-way, a RANK with -A never arrives, -S sticks in its kernel, -M sums another size, -O calls
 *   another communicator first, and -Z is stopped. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>

#include "tests/support/nccl/events.h"
#include "tests/support/nccl/wire.h"

#define STEP_BYTES (64 << 10)
#define DEPTH 2 /* steps in flight on a wire */
#define MOST_FLOWS (2 * CHANNELS)

static struct {
    long steps, milliseconds, bytes, seed, tp, pp, late, absent, stuck, mismatched, reordered,
        stopped;
    bool has_graph, has_pxn;
} job = {20, 50, 1 << 20, 0, 1, 1, -1, -1, -1, -1, -1, -1, false, false};
static int rank, size, captured_mask;
static bool is_stuck;

struct communicator {
    void *context;
    int first, stride, size, index;
};

/* One direction of one channel. A step is posted, then ready, then on its way, then done. */
struct flow {
    struct wire wire;
    bool is_send, is_remote;
    int steps, posted, started, arrived, done, credits;
    size_t bytes, moved;       /* of a step */
    const struct flow *source; /* a send passes on what came `lag` steps earlier */
    int lag;
    void *op, *handles[DEPTH];
};

static uint64_t gpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (now.tv_sec + 1000ULL * rank) * 1000000000 + now.tv_nsec;
}

static int member(const struct communicator *communicator, int index)
{
    return communicator->first +
           (index + communicator->size) % communicator->size * communicator->stride;
}

static struct communicator create(int kind, int stride, int count)
{
    int index = rank / stride % count, hosts = 1;
    struct communicator made = {NULL, rank - index * stride, stride, count, index};
    for (int i = 1; i < count; i++)
        hosts += wire_host_of(member(&made, i)) != wire_host_of(member(&made, i - 1));
    uint64_t hash = (1000ULL * kind + made.first + 1) * 0x9e3779b97f4a7c15;
    if (profiler)
        profiler->init(&made.context, &event_mask, NULL, hash, hosts, count, index, NULL);
    return made;
}

/* ---- The proxy ---- */

/* 0 if it would block. */
static size_t checked(ssize_t result)
{
    if (result == 0 || (result < 0 && errno != EAGAIN))
        wire_fail("a peer is gone");
    return MAX(0, result);
}

static void answer(const struct flow *flow, char letter)
{
    checked(send(flow->wire.answers, &letter, 1, MSG_NOSIGNAL));
}

static char payload[STEP_BYTES];

static bool advance_send(struct flow *flow)
{
    char letter;
    if (checked(recv(flow->wire.answers, &letter, 1, 0))) {
        if (letter == 'C')
            flow->credits++;
        else
            stop_event(flow->handles[flow->done++ % DEPTH]);
        return true;
    }
    if (flow->arrived < flow->started) {
        size_t sent =
            checked(send(flow->wire.data, payload, flow->bytes - flow->moved, MSG_NOSIGNAL));
        flow->moved = (flow->moved + sent) % flow->bytes;
        flow->arrived += sent && !flow->moved;
        return sent;
    }
    if (flow->started == flow->posted || (is_stuck && flow->started > 0) ||
        (flow->source && flow->started >= flow->source->done + flow->lag))
        return false;
    enter_state(flow->handles[flow->started % DEPTH], NCCL_SEND_AWAITS_PEER, 0);
    if (!flow->credits)
        return false;
    flow->credits--;
    enter_state(flow->handles[flow->started++ % DEPTH], NCCL_SEND_AWAITS_NETWORK, flow->bytes);
    return true;
}

/* A GPU takes data only when it has room to pass it on. */
static bool advance_receive(struct flow *flow)
{
    if (flow->done < flow->arrived && !is_stuck &&
        (!flow->source || flow->done < flow->source->done + flow->lag + DEPTH)) {
        stop_event(flow->handles[flow->done++ % DEPTH]);
        return true;
    }
    size_t got = flow->arrived < flow->posted
                     ? checked(recv(flow->wire.data, payload, flow->bytes - flow->moved, 0))
                     : 0;
    flow->moved = (flow->moved + got) % flow->bytes;
    if (got && !flow->moved) {
        answer(flow, 'A');
        enter_state(flow->handles[flow->arrived % DEPTH], NCCL_RECEIVE_AWAITS_FLUSH, flow->bytes);
        enter_state(flow->handles[flow->arrived++ % DEPTH], NCCL_RECEIVE_AWAITS_GPU, flow->bytes);
    }
    return got;
}

static bool advance(const struct task *task, struct flow *flow)
{
    if (flow->done == flow->steps)
        return false;
    if (flow->posted < MIN(flow->steps, flow->done + DEPTH)) {
        flow->handles[flow->posted % DEPTH] =
            flow->is_remote ? start_step(task, flow->op, flow->posted, flow->is_send) : NULL;
        flow->posted++;
        if (!flow->is_send)
            answer(flow, 'C');
        return true;
    }
    return flow->is_send ? advance_send(flow) : advance_receive(flow);
}

static void run_flows(const struct task *task, struct flow *flows, int count)
{
    for (bool is_over = false; !is_over;) {
        struct pollfd waits[2 * MOST_FLOWS];
        int wait_count = 0;
        bool moved = false;
        is_over = true;
        for (struct flow *flow = flows; flow < flows + count; flow++) {
            while (advance(task, flow))
                moved = true;
            is_over &= flow->done == flow->steps;
            if (flow->is_send && flow->done < flow->steps)
                waits[wait_count++] = (struct pollfd){flow->wire.answers, POLLIN, 0};
            if (flow->arrived < (flow->is_send ? flow->started : flow->posted))
                waits[wait_count++] =
                    (struct pollfd){flow->wire.data, flow->is_send ? POLLOUT : POLLIN, 0};
        }
        if (!moved && !is_over)
            poll(waits, wait_count, 1000);
    }
    for (int i = 0; i < count; i++)
        stop_event(flows[i].op);
}

static struct flow make_flow(const struct task *task, const struct communicator *communicator,
                             int index, int channel, bool is_send, size_t bytes)
{
    int peer = member(communicator, index), steps = (int)howmany(bytes, STEP_BYTES);
    struct flow flow = {(is_send ? wire_to : wire_from)(peer, channel),
                        is_send,
                        wire_host_of(peer) != wire_host_of(rank),
                        steps,
                        .bytes = bytes / steps,
                        .lag = steps};
    if (flow.is_remote)
        flow.op = start_proxy_op(task, getpid(), channel,
                                 (index + communicator->size) % communicator->size, is_send);
    return flow;
}

/* ---- Calls ---- */

static struct task call(const struct communicator *communicator, struct nccl_event event)
{
    return enqueue(communicator->context, job.has_graph ? captured_mask : event_mask, event);
}

/* Its context and parent point into another process. */
static void play_foreign_op(int mask)
{
    struct task foreign = {(void *)8, mask, (void *)0x7f0000001002};
    void *op = start_proxy_op(&foreign, getpid() + 1, 0, 1, true),
         *step = start_step(&foreign, op, 0, true);
    enter_state(step, NCCL_SEND_AWAITS_NETWORK, STEP_BYTES);
    stop_event(step);
    stop_event(op);
}

/* The second channel's ring runs the other way, so that a host's first and last GPU both send. */
static void allreduce(const struct communicator *communicator, size_t bytes, bool hangs)
{
    struct flow flows[MOST_FLOWS];
    void *kernels[CHANNELS];
    if (communicator->size == 1)
        return;
    struct task task = call(communicator, collective_event("AllReduce", bytes / 4, CHANNELS));
    size_t part = MAX(4, bytes / CHANNELS / communicator->size);
    for (int channel = 0; channel < CHANNELS; channel++)
        kernels[channel] = start_kernel(&task, channel, gpu_time());
    if (hangs)
        pause();
    if (job.has_pxn)
        play_foreign_op(task.mask);
    for (int i = 0; i < MOST_FLOWS; i++) {
        bool is_send = i < CHANNELS;
        int channel = i % CHANNELS, direction = (channel == 0) == is_send ? 1 : -1;
        flows[i] =
            make_flow(&task, communicator, communicator->index + direction, channel, is_send, part);
        flows[i].steps *= 2 * (communicator->size - 1);
        flows[i].source = &flows[(i + CHANNELS) % MOST_FLOWS];
    }
    run_flows(&task, flows, MOST_FLOWS);
    for (int channel = 0; channel < CHANNELS; channel++)
        stop_kernel(kernels[channel], gpu_time());
}

static void pass_activations(const struct communicator *pipeline, bool is_send)
{
    int peer = pipeline->index + (is_send ? 1 : -1);
    if (peer < 0 || peer == pipeline->size)
        return;
    struct task task =
        call(pipeline, (struct nccl_event){.type = NCCL_P2P,
                                           .p2p = {is_send ? "Send" : "Recv", NULL, "ncclBfloat16",
                                                   STEP_BYTES / 2, peer, 0xee}});
    void *kernel = start_kernel(&task, 0, gpu_time());
    struct flow flow = make_flow(&task, pipeline, peer, 0, is_send, STEP_BYTES);
    run_flows(&task, &flow, 1);
    stop_kernel(kernel, gpu_time());
}

static void train(void)
{
    int tp = (int)job.tp, pp = (int)job.pp;
    struct communicator all[] = {create(0, 1, size), create(1, 1, tp),
                                 create(2, tp, size / tp / pp), create(3, size / pp, pp)};
    const struct communicator *world = &all[0], *tensor = &all[1], *data = &all[2],
                              *pipeline = &all[3];
    captured_mask = event_mask;
    for (long step = 0; step < job.steps; step++) {
        int faulty = step == job.steps / 2 ? rank : -2;
        double factor =
            (0.97 + 0.06 * drand48()) * (1 + 0.3 * pipeline->index) * (rank == job.late ? 1.2 : 1);
        pass_activations(pipeline, false);
        usleep((useconds_t)((double)job.milliseconds * 1000 * factor));
        if (faulty == job.absent)
            pause();
        if (faulty == job.stopped)
            raise(SIGSTOP);
        allreduce(tensor, 4096, false);
        pass_activations(pipeline, true);
        is_stuck = faulty == job.stuck;
        if (faulty == job.reordered)
            allreduce(world, 4, true);
        allreduce(data, job.bytes * (faulty == job.mismatched ? 2 : 1), faulty == job.mismatched);
        allreduce(world, 4, false);
    }
    for (size_t i = 0; profiler && i < sizeof all / sizeof *all; i++)
        if (all[i].context)
            profiler->finalize(all[i].context);
}

static int number_in(const char *name, const char *otherwise)
{
    const char *text = getenv(name) ? getenv(name) : getenv(otherwise);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    long *const numbers[128] = {
        ['n'] = &job.steps,      ['c'] = &job.milliseconds, ['b'] = &job.bytes,
        ['s'] = &job.seed,       ['t'] = &job.tp,           ['p'] = &job.pp,
        ['l'] = &job.late,       ['A'] = &job.absent,       ['S'] = &job.stuck,
        ['M'] = &job.mismatched, ['O'] = &job.reordered,    ['Z'] = &job.stopped};
    for (int option; (option = getopt(argc, argv, "n:c:b:s:t:p:l:A:S:M:O:Z:gx")) >= 0;) {
        if (option == '?')
            return 2;
        if (numbers[option])
            *numbers[option] = strtol(optarg, NULL, 10);
        job.has_graph |= option == 'g';
        job.has_pxn |= option == 'x';
    }
    rank = number_in("RANK", "COLL_TOPO_RANK");
    size = number_in("WORLD_SIZE", "COLL_TOPO_SIZE");
    if (optind != argc - 1 || size < 1 || size % (job.tp * job.pp))
        return 2;
    srand48(job.seed * 100000 + rank);
    wire_meet(argv[optind], rank, size);
    void *library = load_profiler();
    train();
    if (library)
        dlclose(library);
    return 0;
}
