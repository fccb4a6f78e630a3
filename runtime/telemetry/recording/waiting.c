#include "runtime/telemetry/recording/waiting.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "runtime/telemetry/recording/histogram.h"
#include "runtime/telemetry/recording/timeline.h"

#define POLLING_GAP (100 * MICROSECOND)
#define REVIEW_INTERVAL (2 * MILLISECOND) /* a review takes a system call */
#define OVERTAKINGS_OF_A_LISTENER 2
#define ERA (UINT64_C(1) << 32)

static _Thread_local struct {
    int depth;
    bool is_known, is_main, listens;
    uint64_t era, overtakings;
} thread;

static struct {
    /* The number of threads that wait, plus ERA for each wait that the main thread has finished.
     * It then goes back to work, so the waits that it has overtaken hold nothing up. */
    _Atomic uint64_t waits;
    atomic_int listeners; /* in a wait. They are threads that were overtaken again and again */
    /* Threads may race for these, which only blurs their overlap. The clocks start as the first
     * wait ends, since ranks start at different times. */
    _Atomic uint64_t origin, last_change, last_poll, next_review;
    _Atomic uint64_t computing, preempted, unsure, activity;
    _Atomic uint64_t since_poll; /* what was computed between a poll and the current wait */

    pthread_mutex_t lock;
    int64_t run_queue_time;
    struct growing_timeline by_time;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* How long the main thread has waited for a CPU, or 0 where the kernel does not say. */
static int64_t read_run_queue_time(void)
{
    static int fd = -2;
    char text[80] = "", *second;
    if (fd == -2)
        fd = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || pread(fd, text, sizeof text - 1, 0) <= 0 || !(second = strchr(text, ' ')))
        return 0;
    return strtoll(second, NULL, 10);
}

static struct mark mark_at(int64_t time, int64_t computing)
{
    int64_t origin = (int64_t)counter_get(&process.origin);
    return (struct mark){(double)computing / SECOND, origin ? (double)(time - origin) / SECOND : 0,
                         (double)counter_get(&process.preempted) / SECOND,
                         (double)counter_get(&process.unsure) / SECOND};
}

/* A long span always ends in a review, so most time without a CPU is put down to the right one. */
static void review(int64_t now, int64_t just_computed)
{
    if (pthread_mutex_trylock(&process.lock) != 0)
        return;
    int64_t queued = read_run_queue_time(), origin = (int64_t)counter_get(&process.origin);
    counter_add(&process.preempted, MAX(0, MIN(queued - process.run_queue_time, just_computed)));
    process.run_queue_time = queued;
    if (!process.by_time.timeline.stride)
        timeline_init(&process.by_time, BY_TIME);
    int64_t computing = (int64_t)counter_get(&process.computing);
    for (int64_t time; (time = origin + timeline_next(&process.by_time) * TIMELINE_TICK) <= now;)
        timeline_add(&process.by_time, mark_at(time, computing - MIN(now - time, just_computed)));
    counter_set(&process.next_review, now + REVIEW_INTERVAL);
    pthread_mutex_unlock(&process.lock);
}

/* Returns the computation in it. */
static int64_t end_span(int64_t now, bool was_computing)
{
    int64_t computed = was_computing ? MAX(0, now - (int64_t)counter_get(&process.last_change)) : 0;
    counter_set(&process.last_change, now);
    counter_add(&process.computing, computed);
    if (process.listeners)
        counter_add(&process.unsure, computed);
    if (now >= (int64_t)counter_get(&process.next_review))
        review(now, computed);
    return computed;
}

static void count_listener(int change)
{
    if (process.waits % ERA == 0 && counter_get(&process.origin))
        end_span(clock_now(), true);
    process.listeners += change;
}

void waiting_begin(void)
{
    if (thread.depth++ > 0)
        return;
    if (!thread.is_known)
        thread.is_main = gettid() == getpid();
    thread.is_known = true;
    thread.listens = thread.overtakings >= OVERTAKINGS_OF_A_LISTENER;
    if (thread.listens) {
        count_listener(1);
        return;
    }
    uint64_t waits = atomic_fetch_add_explicit(&process.waits, 1, memory_order_relaxed);
    thread.era = waits / ERA;
    if (waits % ERA || !counter_get(&process.origin))
        return;
    int64_t now = clock_now();
    uint64_t last_poll = counter_get(&process.last_poll);
    counter_add(&process.activity, !last_poll);
    int64_t computed = end_span(now, now - (int64_t)last_poll > POLLING_GAP);
    counter_set(&process.since_poll, last_poll && !process.listeners ? computed : 0);
}

/* Returns whether that ends the process's wait. */
static bool leave_wait(bool in_vain)
{
    uint64_t waits = process.waits, left;
    do {
        if (waits / ERA != thread.era) {
            thread.overtakings += (uint32_t)(waits / ERA - thread.era);
            return false;
        }
        left = thread.is_main && !in_vain ? (thread.era + 1) * ERA : waits - 1;
    } while (!atomic_compare_exchange_weak(&process.waits, &waits, left));
    return left % ERA == 0;
}

void waiting_end(bool in_vain)
{
    if (thread.depth == 0 || --thread.depth > 0)
        return;
    if (thread.listens)
        count_listener(-1);
    if (thread.listens || !leave_wait(in_vain))
        return;
    int64_t now = clock_now();
    if (!counter_get(&process.origin))
        counter_set(&process.origin, now);
    if (in_vain)
        counter_add(&process.unsure, counter_get(&process.since_poll));
    counter_set(&process.since_poll, 0);
    counter_set(&process.last_poll, in_vain ? now : 0);
    counter_add(&process.activity, !in_vain);
    end_span(now, false);
}

struct mark waiting_mark(int64_t now)
{
    int64_t since = (int64_t)counter_get(&process.last_change);
    int64_t current = since && process.waits % ERA == 0 ? MAX(0, now - since) : 0;
    return mark_at(now, (int64_t)counter_get(&process.computing) + current);
}

bool waiting_is_under_way(void)
{
    return process.waits % ERA || clock_now() - (int64_t)counter_get(&process.last_poll) < SECOND;
}

uint64_t waiting_activity(void)
{
    return counter_get(&process.activity);
}

int waiting_copy_timeline(struct record *record)
{
    pthread_mutex_lock(&process.lock);
    int result = timeline_copy(&process.by_time.timeline, record);
    pthread_mutex_unlock(&process.lock);
    return result;
}
