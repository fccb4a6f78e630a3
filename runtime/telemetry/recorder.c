/* A team reports now and then, on failure, and at its end. Each rank passes on its own record with
 * those from the ranks below it. A rank with nobody to pass them to writes the file. None of this
 * is a collective, so it works when ranks are stuck or dead.
 *
 * Under srun there is a collector instead, and the teams leave all that to the publisher. */
#include "runtime/telemetry/recorder.h"

#include <unistd.h>

#include "runtime/telemetry/recording/publisher.h"
#include "runtime/telemetry/recording/relay.h"
#include "runtime/telemetry/recording/team.h"
#include "runtime/telemetry/recording/writer.h"
#include "topo/base/array.h"
#include "topo/base/id_table.h"
#include "topo/base/thread.h"

#define REVIEW_INTERVAL (50 * MILLISECOND)

/* How long a rank waits for each level of the tree below it. */
#define PERIODIC_WAIT SECOND
#define CLOSING_WAIT (2 * SECOND)
#define FAILURE_WAIT (200 * MILLISECOND)

#define FAILED_CALL_WAIT (600 * MILLISECOND)

struct reporter {
    struct inbox *inbox;
    struct link_source *links;
    struct statistics *rank;
    struct writer *writer; /* NULL, and no thread, if the publisher reports */
    int64_t interval;
    pthread_t thread;
    atomic_bool woken, stopping;
    pthread_mutex_t lock; /* for the recorders */
    struct id_table recorders;
};

enum phase {
    PHASE_RUNNING,
    PHASE_COLLECTING, /* the last reports of the ranks below */
    PHASE_REPORTED,
};

struct recorder {
    struct id_entry entry;
    struct reporter *reporter;
    const struct health *health;
    struct team_statistics *statistics;
    _Atomic enum phase phase;
    atomic_bool closing, has_awaited_report;

    struct report report;
    uint64_t awaited; /* a bit for each child that has not sent its last report */
    int levels_below;
    bool has_news;
    int64_t earliest, due; /* for its next report */
};

/* ---- Reporting ---- */

static void forget_child(struct recorder *recorder, int rank)
{
    int64_t child = rank - relay_first_child(recorder->health->members->rank);
    if (child >= 0 && child < RELAY_FAN_IN)
        recorder->awaited &= ~(UINT64_C(1) << child);
}

static void receive_reports(struct reporter *reporter)
{
    for (struct connection call; inbox_take(reporter->inbox, PURPOSE_REPORT, 0, &call);
         descriptor_close(&call.fd)) {
        struct recorder *recorder = id_table_find(&reporter->recorders, call.tag.team, 0);
        if (!recorder)
            continue;
        relay_receive(call.fd, &recorder->report);
        recorder->has_news = true;
        if (call.tag.detail)
            forget_child(recorder, members_rank_of(recorder->health->members, call.peer));
    }
}

static bool has_failed(const struct recorder *recorder)
{
    return health_status(recorder->health) != CT_OK;
}

static void report_now(struct recorder *recorder, enum job_state state)
{
    struct reporter *reporter = recorder->reporter;
    struct report *report = &recorder->report;
    struct record own;
    if (state != JOB_RUNNING)
        team_statistics_note_last_report(recorder->statistics);
    if (statistics_take_record(reporter->rank, &own) == 0) {
        own.period = (double)reporter->interval / SECOND;
        report_add(report, &own, true);
    }
    record_release(&own);
    report->state = state;
    if (state == JOB_FAILED)
        copy_printable(report->failure, sizeof report->failure, recorder->health->reason.text);
    recorder->has_news = false;

    if (relay_send(recorder->health, report, state != JOB_RUNNING) < 0)
        writer_write(reporter->writer, report);
}

static void start_collecting(struct recorder *recorder, int64_t now)
{
    const struct health *health = recorder->health;
    int rank = health->members->rank;
    bool failed = has_failed(recorder);
    recorder->phase = PHASE_COLLECTING;
    recorder->due = now + (failed ? FAILURE_WAIT : CLOSING_WAIT) * recorder->levels_below;
    if (health_status(health) == CT_ERROR_PEER)
        forget_child(recorder, health->culprit);
    /* Ranks that lost their parent turn to its first children, who must give them time. */
    if (failed && rank > 0 && health->culprit == relay_parent(rank) &&
        rank == relay_first_child(relay_parent(rank)))
        recorder->earliest = now + FAILURE_WAIT;
}

static void review(struct recorder *recorder, int64_t now)
{
    int64_t interval = recorder->reporter->interval;
    if (recorder->phase == PHASE_RUNNING && (has_failed(recorder) || recorder->closing)) {
        start_collecting(recorder, now);
    } else if (recorder->phase == PHASE_RUNNING && now >= recorder->due) {
        if (team_statistics_must_report(recorder->statistics))
            report_now(recorder, JOB_RUNNING);
        recorder->due += ((clock_now() - recorder->due) / interval + 1) * interval;
    }
    bool collected = recorder->phase == PHASE_COLLECTING && now >= recorder->earliest &&
                     (!recorder->awaited || now >= recorder->due);
    if (collected || (recorder->phase == PHASE_REPORTED && recorder->has_news)) {
        report_now(recorder, has_failed(recorder) ? JOB_FAILED : JOB_FINISHED);
        recorder->phase = PHASE_REPORTED;
    }
}

static void *run_reporter(void *argument)
{
    struct reporter *reporter = argument;
    while (!reporter->stopping) {
        inbox_sleep(reporter->inbox, PURPOSE_REPORT, &reporter->woken,
                    clock_now() + REVIEW_INTERVAL);
        reporter->woken = false;
        statistics_tick(reporter->rank);
        pthread_mutex_lock(&reporter->lock);
        receive_reports(reporter);
        int64_t now = clock_now();
        ID_TABLE_FOR_EACH (struct recorder, recorder, &reporter->recorders)
            review(recorder, now);
        pthread_mutex_unlock(&reporter->lock);
    }
    return NULL;
}

/* ---- The teams' side ---- */

static int start(struct reporter *reporter, const char *path, struct error *error)
{
    static atomic_bool has_checked;
    struct record identity;
    record_identify(&identity, reporter->links->peers);
    if (!(reporter->rank = statistics_open(0, &identity)))
        return error_no_memory(error);
    if (delivery_collector(path))
        return publisher_start(path, error);
    bool checks = !atomic_exchange(&has_checked, true) && reporter->links->peers->self == 0;
    if (!(reporter->writer = writer_create(path, checks)))
        return error_no_memory(error);
    reporter->interval = report_interval(checks);
    return thread_start(&reporter->thread, "ct-report", run_reporter, reporter, error);
}

static void warn_of_missing(const struct peers *peers, const char *cause)
{
    say("%s will be missing from the report: %s", peers_describe(peers, peers->self).text, cause);
}

struct reporter *reporter_create(struct inbox *inbox, struct link_source *links, const char *path)
{
    struct error error = {"out of memory"};
    struct reporter *reporter = malloc(sizeof *reporter);
    if (reporter) {
        *reporter = (struct reporter){inbox, links, .lock = PTHREAD_MUTEX_INITIALIZER};
        if (start(reporter, path, &error) == 0) {
            statistics_add_links(reporter->rank, links);
            return reporter;
        }
        writer_destroy(reporter->writer);
        free(reporter);
    }
    warn_of_missing(links->peers, error.text);
    return NULL;
}

void reporter_destroy(struct reporter *reporter)
{
    if (!reporter)
        return;
    if (reporter->writer) {
        reporter->stopping = true;
        inbox_wake(reporter->inbox, &reporter->woken);
        pthread_join(reporter->thread, NULL);
        writer_destroy(reporter->writer);
    }
    statistics_close_links(reporter->rank, reporter->links);
    free(reporter->recorders.buckets);
    free(reporter);
}

static void find_place_in_tree(struct recorder *recorder)
{
    const struct members *members = recorder->health->members;
    int64_t first = relay_first_child(members->rank), interval = recorder->reporter->interval;
    for (int child = 0; child < RELAY_FAN_IN && first + child < members->size; child++)
        recorder->awaited |= UINT64_C(1) << child;
    for (; first < members->size; first = relay_first_child(first))
        recorder->levels_below++;
    recorder->due =
        clock_now() + interval + MIN(PERIODIC_WAIT, interval / 4) * recorder->levels_below;
}

static void free_recorder(struct recorder *recorder)
{
    if (recorder->statistics && team_statistics_close(recorder->statistics) == 0 &&
        !recorder->reporter->writer)
        publisher_flush(true, PUBLISHER_PATIENCE);
    report_release(&recorder->report);
    free(recorder);
}

struct recorder *recorder_create(struct reporter *reporter, const struct health *health)
{
    struct recorder *recorder = malloc(sizeof *recorder);
    if (recorder) {
        *recorder = (struct recorder){.entry.id = health->members->id,
                                      .reporter = reporter,
                                      .health = health,
                                      .statistics = team_statistics_open(reporter->rank, health)};
        find_place_in_tree(recorder);
        pthread_mutex_lock(&reporter->lock);
        bool added =
            recorder->statistics && id_table_add(&reporter->recorders, &recorder->entry) == 0;
        pthread_mutex_unlock(&reporter->lock);
        if (added)
            return recorder;
        free_recorder(recorder);
    }
    warn_of_missing(health->members->peers, "out of memory");
    return NULL;
}

void recorder_note(struct recorder *recorder, const struct call *call, int64_t start, int64_t end)
{
    team_statistics_note_call(recorder->statistics, call, start, end);
}

static void await_last_report(struct recorder *recorder, int64_t deadline)
{
    inbox_wake(recorder->reporter->inbox, &recorder->reporter->woken);
    while (recorder->phase != PHASE_REPORTED && clock_now() < deadline)
        usleep(500);
}

void recorder_await_report(struct recorder *recorder)
{
    if (atomic_exchange(&recorder->has_awaited_report, true))
        return;
    if (recorder->reporter->writer) {
        await_last_report(recorder, clock_now() + FAILED_CALL_WAIT);
    } else {
        publisher_set_outcome(recorder->health->reason.text);
        publisher_flush(false, FAILED_CALL_WAIT);
    }
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    struct reporter *reporter = recorder->reporter;
    pthread_mutex_lock(&reporter->lock);
    if (!reporter->writer) {
        publisher_set_outcome(has_failed(recorder) ? recorder->health->reason.text : NULL);
    } else if (has_failed(recorder) || recorder->has_news ||
               team_statistics_must_report(recorder->statistics)) {
        recorder->closing = true;
        pthread_mutex_unlock(&reporter->lock);
        await_last_report(recorder, INT64_MAX);
        pthread_mutex_lock(&reporter->lock);
    }
    id_table_remove(&reporter->recorders, &recorder->entry);
    pthread_mutex_unlock(&reporter->lock);
    free_recorder(recorder);
}
