#include "runtime/telemetry/recording/publisher.h"

#include <unistd.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "runtime/telemetry/recording/statistics.h"
#include "runtime/telemetry/recording/writer.h"
#include "topo/base/recording.h"
#include "topo/base/thread.h"

#define TICK (50 * MILLISECOND)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic pid_t owner; /* a forked child has no thread, and is no rank */
    void (*_Atomic tick)(void);
    uint64_t flushes_asked, flushes_done;
    bool has_ended, has_failed;
    char failure[sizeof(struct error)];

    /* The thread's own. */
    char *collector;
    struct writer *writer;
    bool has_reached_collector, has_missed_collector;
    int64_t period, due;
    double notice_seconds;
    struct phrase last_stall;
    int quiet_level[MOST_RANKS_IN_A_PROCESS];
} publisher = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Each change is worth a report: 1 may be a stall, and 2 one that should be announced. */
static int level_of(double quiet)
{
    return quiet < STALL_SECONDS ? 0 : quiet < publisher.notice_seconds ? 1 : 2;
}

static bool tick_ranks(void)
{
    bool has_news = false;
    struct statistics *rank;
    for (int slot = 0; slot < MOST_RANKS_IN_A_PROCESS && (rank = statistics_find(slot)); slot++) {
        int level = level_of(statistics_tick(rank));
        has_news |= level != publisher.quiet_level[slot];
        publisher.quiet_level[slot] = level;
    }
    return has_news;
}

/* All writers come to the same verdict, so the first rank that waits speaks for them. */
static void announce_stall(const struct report *report)
{
    static bool has_announced;
    struct stall stall;
    if (stall_find(&stall, report) < 0)
        return;
    bool is_long = stall.kind != STALL_NONE && stall.seconds >= publisher.notice_seconds;
    if (is_long && !has_announced && stall.waiter->pid == getpid()) {
        publisher.last_stall = stall_describe(&stall);
        say("%s", publisher.last_stall.text);
    }
    has_announced = is_long;
}

/* Once the collector has been reached, a miss is overload, which the file would only make worse. */
static void publish(struct report *report, bool is_last)
{
    bool tries = publisher.collector &&
                 (publisher.has_reached_collector || !(is_last && publisher.has_missed_collector));
    int64_t period = tries ? delivery_send(publisher.collector, report) : -1;
    publisher.has_reached_collector |= period >= 0;
    publisher.has_missed_collector |= period < 0;
    if (period >= 0)
        publisher.period = MAX(period, TICK);
    if (publisher.has_reached_collector)
        return;
    if (report->state == JOB_FINISHED)
        report->state = JOB_RUNNING; /* until all ranks have ended */
    copy_printable(report->last_stall, sizeof report->last_stall, publisher.last_stall.text);
    if (writer_write(publisher.writer, report) == 0)
        announce_stall(report);
}

static void report_ranks(struct report *report, bool has_ended)
{
    struct statistics *rank;
    for (int slot = 0; slot < MOST_RANKS_IN_A_PROCESS && (rank = statistics_find(slot)); slot++) {
        struct record record;
        if (statistics_take_record(rank, &record) == 0) {
            record.period = (double)publisher.period / SECOND;
            record.activity = has_ended ? ACTIVITY_ENDED : record.activity;
            report_add(report, &record, true);
        }
        record_release(&record);
    }
    publish(report, has_ended);
    report_release(report);
    publisher.due = clock_now() + publisher.period;
}

static void *run(void *unused)
{
    (void)unused;
    for (;;) {
        void (*tick)(void) = publisher.tick;
        if (tick)
            tick();
        bool is_due = tick_ranks() || clock_now() >= publisher.due;
        pthread_mutex_lock(&publisher.lock);
        uint64_t asked = publisher.flushes_asked;
        bool is_asked = asked != publisher.flushes_done, ended = is_asked && publisher.has_ended;
        struct report report = {.state = is_asked && publisher.has_failed ? JOB_FAILED
                                         : ended                          ? JOB_FINISHED
                                                                          : JOB_RUNNING};
        copy_printable(report.failure, sizeof report.failure, publisher.failure);
        pthread_mutex_unlock(&publisher.lock);
        if (is_due || is_asked)
            report_ranks(&report, ended);

        pthread_mutex_lock(&publisher.lock);
        publisher.flushes_done = asked;
        pthread_cond_broadcast(&publisher.changed);
        if (publisher.flushes_asked == asked)
            condition_wait(&publisher.changed, &publisher.lock, clock_now() + TICK);
        pthread_mutex_unlock(&publisher.lock);
    }
    return NULL;
}

void publisher_flush(bool has_ended, int64_t patience)
{
    if (publisher.owner != getpid())
        return;
    int64_t deadline = clock_now() + patience;
    pthread_mutex_lock(&publisher.lock);
    /* A thread that is still stuck in the last flush is not waited for again. */
    bool is_stuck =
        has_ended && publisher.has_ended && publisher.flushes_done != publisher.flushes_asked;
    uint64_t ticket = ++publisher.flushes_asked;
    publisher.has_ended = has_ended;
    pthread_cond_broadcast(&publisher.changed);
    while (!is_stuck && publisher.flushes_done < ticket && clock_now() < deadline)
        condition_wait(&publisher.changed, &publisher.lock, deadline);
    pthread_mutex_unlock(&publisher.lock);
}

static void flush_at_exit(void)
{
    publisher_flush(true, PUBLISHER_PATIENCE);
}

static int start(const char *pattern, struct error *error)
{
    const char *collector = delivery_collector(pattern);
    pthread_t thread;
    if ((collector && !(publisher.collector = strdup(collector))) ||
        !(publisher.writer = writer_create(pattern, false)))
        return error_no_memory(error);
    publisher.period = report_interval(false);
    publisher.due = collector ? 0 : clock_now() + MIN(publisher.period, SECOND);
    publisher.notice_seconds = (double)stall_notice_time(false) / SECOND;
    if (thread_start(&thread, "ct-publish", run, NULL, error) < 0)
        return -1;
    pthread_detach(thread);
    publisher.owner = getpid();
    atexit(flush_at_exit);
    return 0;
}

int publisher_start(const char *pattern, struct error *error)
{
    pthread_mutex_lock(&publisher.lock);
    int result = publisher.owner ? 0 : start(pattern, error);
    pthread_mutex_unlock(&publisher.lock);
    return result;
}

void publisher_call_often(void (*tick)(void))
{
    publisher.tick = tick;
}

void publisher_set_outcome(const char *failure)
{
    pthread_mutex_lock(&publisher.lock);
    publisher.has_failed = failure;
    if (failure)
        snprintf(publisher.failure, sizeof publisher.failure, "%s", failure);
    pthread_mutex_unlock(&publisher.lock);
}
