/* Drives the profiler plugin from one process, without a network.
 *
 *   solo cost CHANNELS CALLS   prints a 4 MiB allreduce's ns of CPU, share sampled, heap growth
 *   solo gpus                  is four ranks, of which rank 2 is late
 *   solo churn COMMUNICATORS   makes that many, one after the other
 *   solo abort                 finalizes two in turn, each while its kernel runs
 *   solo disorder              sends events at random, with stale and made-up handles
 *   solo name                  prints the name of the profiler that it got, and its mask */
#include <malloc.h>
#include <time.h>

#include "tests/support/nccl/events.h"

#define MOST_CHANNELS 64
#define STEPS 28 /* in all, as NCCL makes of 4 MiB on 8 ranks, in each direction */

static void *open_communicator(uint64_t hash, int hosts, int size, int rank)
{
    void *context = NULL;
    profiler->init(&context, &event_mask, NULL, hash, hosts, size, rank, NULL);
    return context;
}

static void play_steps(const struct task *task, bool is_send)
{
    static pid_t pid;
    pid = pid ? pid : getpid();
    void *op = start_proxy_op(task, pid, 0, 1, is_send);
    for (int number = 0; number < STEPS; number++) {
        void *step = start_step(task, op, number, is_send);
        enter_state(step, is_send ? NCCL_SEND_AWAITS_PEER : NCCL_RECEIVE_AWAITS_FLUSH, 0);
        enter_state(step, is_send ? NCCL_SEND_AWAITS_NETWORK : NCCL_RECEIVE_AWAITS_GPU, 256 << 10);
        stop_event(step);
    }
    stop_event(op);
}

/* Returns whether it was sampled. */
static bool allreduce(void *context, int channels, uint64_t start, uint64_t end)
{
    void *kernels[MOST_CHANNELS];
    struct task task =
        enqueue(context, event_mask, collective_event("AllReduce", 1 << 20, channels));
    for (int channel = 0; channel < channels; channel++)
        kernels[channel] = start_kernel(&task, channel, start);
    if (task.mask & NCCL_PROXY_OP) {
        play_steps(&task, true);
        play_steps(&task, false);
    }
    for (int channel = 0; channel < channels; channel++)
        stop_kernel(kernels[channel], end);
    return task.mask & NCCL_PROXY_STEP;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int start_nothing(void *context, void **handle, struct nccl_event *event)
{
    (void)event;
    *handle = context;
    return NCCL_SUCCESS;
}

static int stop_nothing(void *handle)
{
    (void)handle;
    return NCCL_SUCCESS;
}

static int record_nothing(void *handle, int state, union nccl_state_arguments *arguments)
{
    (void)handle, (void)state, (void)arguments;
    return NCCL_SUCCESS;
}

/* What it costs this program to make the events, with a profiler that does nothing. */
static double measure_own_cost(int channels, long calls)
{
    static const struct nccl_profiler empty = {"",           NULL,           start_nothing,
                                               stop_nothing, record_nothing, NULL};
    const struct nccl_profiler *volatile opaque = &empty, *loaded = profiler;
    profiler = opaque;
    event_mask = NCCL_COLLECTIVE | NCCL_KERNEL_CHANNEL;
    double start = cpu_seconds();
    for (long call = 0; call < calls; call++)
        allreduce(&event_mask, channels, 0, 0);
    profiler = loaded;
    return cpu_seconds() - start;
}

static void measure_cost(int channels, long calls)
{
    double own = measure_own_cost(channels, calls);
    void *context = open_communicator(1, 2, 8, 0);
    allreduce(context, channels, 0, 50000);
    size_t heap = mallinfo2().uordblks;
    long sampled = 0;
    double start = cpu_seconds();
    for (long call = 1; call <= calls; call++)
        sampled += allreduce(context, channels, call * 100000, call * 100000 + 50000);
    double seconds = cpu_seconds() - start - own;
    long growth = (long)(mallinfo2().uordblks - heap);
    printf("%.0f %.4f %ld\n", seconds * 1e9 / (double)calls, (double)sampled / (double)calls,
           growth);
    profiler->finalize(context);
}

static void drive_gpus(void)
{
    void *contexts[4];
    for (int rank = 3; rank >= 0; rank--)
        contexts[rank] = open_communicator(1, 1, 4, rank);
    for (uint64_t step = 1; step <= 20; step++)
        for (int rank = 0; rank < 4; rank++)
            allreduce(contexts[rank], 2, step * 100000000 - (rank == 2 ? 10000000 : 40000000),
                      step * 100000000);
}

static void churn(long count)
{
    open_communicator(1, 2, 8, 0);
    for (long i = 0; i < count; i++) {
        void *context = open_communicator(2 + i, 2, 8, 0);
        allreduce(context, 2, i * 1000, i * 1000 + 500);
        profiler->finalize(context);
    }
}

static void abort_twice(void)
{
    for (int hash = 1; hash <= 2; hash++) {
        void *context = open_communicator(hash, 2, 8, 0);
        struct task task = enqueue(context, event_mask, collective_event("AllReduce", 1, 1));
        start_kernel(&task, 0, 0);
        profiler->finalize(context);
    }
}

static void *any_handle(void *const handles[64])
{
    return lrand48() % 16 ? handles[lrand48() % 64] : (void *)(uintptr_t)lrand48(); /* NOLINT */
}

static void play_disorder(void)
{
    static const char *const names[] = {"AllReduce", "Send",     "Recv", "Broadcast",
                                        "New",       "ncclInt8", NULL};
    void *handles[64] = {0}, *context = open_communicator(1, 2, 8, 0);
    for (int i = 0; i < 1000000; i++) {
        struct nccl_event event = {1 << lrand48() % 8, any_handle(handles),
                                   .kernel = {0, mrand48() * 4294967311ULL}};
        const char *function = names[lrand48() % 7], *type = names[lrand48() % 7];
        if (event.type == NCCL_COLLECTIVE)
            event = collective_event(function, mrand48(), 0);
        else if (event.type == NCCL_P2P)
            event = (struct nccl_event){
                NCCL_P2P, .p2p = {function, NULL, type, mrand48(), (int)(mrand48() % 10), 0}};
        else if (event.type == NCCL_PROXY_OP)
            event = (struct nccl_event){
                NCCL_PROXY_OP, event.parent,
                .proxy_op = {getpid(), lrand48(), .peer = (int)(mrand48() % 10)}};
        handles[lrand48() % 64] = start_event(context, event);
        enter_state(any_handle(handles), (int)(lrand48() % 24), mrand48());
        stop_event(any_handle(handles));
        if (i % 100000 == 99999) {
            profiler->finalize(context);
            context = open_communicator(i, 2, 8, 0);
        }
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!load_profiler() || !profiler)
        return 1;
    if (!strcmp(mode, "cost") && argc == 4)
        measure_cost((int)strtol(argv[2], NULL, 10) % MOST_CHANNELS, strtol(argv[3], NULL, 10));
    else if (!strcmp(mode, "churn") && argc == 3)
        churn(strtol(argv[2], NULL, 10));
    else if (!strcmp(mode, "gpus"))
        drive_gpus();
    else if (!strcmp(mode, "abort"))
        abort_twice();
    else if (!strcmp(mode, "disorder"))
        play_disorder();
    else if (strcmp(mode, "name") != 0)
        return 2;
    else if (open_communicator(1, 2, 8, 0) || profiler->name)
        printf("%s %d\n", profiler->name, event_mask);
    return 0;
}
