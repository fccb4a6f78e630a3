/* Each group has a thread that reports: now and then, on failure, and at the end. It passes on this
 * rank's record with those from the ranks below it. A rank with nobody to pass them to writes the
 * file. None of this is a collective, so it works when ranks are stuck or dead. */
#include "runtime/report/recorder.h"

#include <errno.h>

#include "runtime/control/thread.h"
#include "runtime/report/recording/archive.h"
#include "runtime/report/recording/ledger.h"
#include "runtime/report/recording/relay.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define INTERVAL_VARIABLE "COLL_TOPO_REPORT_INTERVAL"
#define DEFAULT_INTERVAL (30 * SECOND)

/* How long a rank waits for each level of the tree below it. */
#define PERIODIC_WAIT SECOND
#define CLOSING_WAIT (2 * SECOND)
#define FAILURE_WAIT (200 * MILLISECOND)

/* How long a failed call waits for the report, since its caller may end the job at once. */
#define FAILED_CALL_WAIT (600 * MILLISECOND)

struct recorder {
    ct_group *group;
    struct account *account;
    struct archive archive;
    int64_t interval;
    pthread_t thread;
    int closing, failure_reported; /* events */
    atomic_bool has_awaited_report;

    /* The thread's own. */
    struct report report;
    uint64_t awaited; /* a bit for each child that has not sent its last report */
    int levels_below;
    bool has_news, has_warned;
};

static _Thread_local int64_t call_start;

/* ---- Reporting ---- */

static void receive_reports(struct recorder *recorder)
{
    int64_t first = relay_first_child(recorder->group->roster->rank);
    for (int sender; relay_receive(recorder->group, &recorder->report, &sender);) {
        recorder->has_news = true;
        if (sender >= first && sender < first + RELAY_FAN_IN)
            recorder->awaited &= ~(UINT64_C(1) << (sender - first));
    }
}

/* Takes reports until the deadline, or until either event, which may be -1, is raised. Returns
 * early too once it has taken any. */
static void listen_until(struct recorder *recorder, int64_t deadline, int event, int other_event)
{
    struct pollfd waits[] = {
        {switchboard_event(recorder->group->switchboard, PURPOSE_REPORT), POLLIN, 0},
        {event, POLLIN, 0},
        {other_event, POLLIN, 0},
    };
    int64_t left = MAX(0, MIN(deadline - clock_now(), 3600 * SECOND));
    poll(waits, ARRAY_LENGTH(waits), (int)((left + MILLISECOND - 1) / MILLISECOND));
    receive_reports(recorder);
}

static void await_children(struct recorder *recorder, int64_t wait_per_level)
{
    const ct_group *group = recorder->group;
    int64_t deadline = clock_now() + wait_per_level * recorder->levels_below;
    if (health_status(&group->health) == CT_ERROR_PEER) {
        int64_t child = group->health.culprit - relay_first_child(group->roster->rank);
        if (child >= 0 && child < RELAY_FAN_IN)
            recorder->awaited &= ~(UINT64_C(1) << child);
    }
    while (recorder->awaited && clock_now() < deadline)
        listen_until(recorder, deadline, -1, -1);
    receive_reports(recorder);
}

static void report_now(struct recorder *recorder, enum job_state state)
{
    struct report *report = &recorder->report;
    struct record own;
    if (ledger_take_record(recorder->account, state != JOB_RUNNING, &own) == 0)
        report_add(report, &own, true);
    record_release(&own);
    report->state = state;
    if (state == JOB_FAILED)
        copy_printable(report->failure, sizeof report->failure,
                       recorder->group->health.reason.text);
    recorder->has_news = false;

    struct error error;
    if (relay_send(recorder->group, report, state != JOB_RUNNING) < 0 &&
        archive_write(&recorder->archive, report, &error) < 0 && !recorder->has_warned) {
        say("no report: %s", error.text);
        recorder->has_warned = true;
    }
}

static bool is_raised(int event)
{
    return poll(&(struct pollfd){event, POLLIN, 0}, 1, 0) > 0;
}

static bool has_failed(const struct recorder *recorder)
{
    return health_status(&recorder->group->health) != CT_OK;
}

static void report_periodically(struct recorder *recorder)
{
    int64_t lag = MIN(PERIODIC_WAIT, recorder->interval / 4) * recorder->levels_below;
    int64_t due = clock_now() + lag + recorder->interval;
    while (!has_failed(recorder) && !is_raised(recorder->closing)) {
        if (clock_now() >= due) {
            if (account_must_report(recorder->account))
                report_now(recorder, JOB_RUNNING);
            due += ((clock_now() - due) / recorder->interval + 1) * recorder->interval;
        }
        listen_until(recorder, due, recorder->closing, recorder->group->health.event);
    }
}

static void report_failure(struct recorder *recorder)
{
    await_children(recorder, FAILURE_WAIT);
    /* Ranks that lost their parent turn to its first children, who must give them time. */
    int rank = recorder->group->roster->rank;
    bool stands_in = rank > 0 && recorder->group->health.culprit == relay_parent(rank) &&
                     rank == relay_first_child(relay_parent(rank));
    for (int64_t end = clock_now() + FAILURE_WAIT; stands_in && clock_now() < end;)
        listen_until(recorder, end, -1, -1);
    report_now(recorder, JOB_FAILED);
    event_raise(recorder->failure_reported);
    while (!is_raised(recorder->closing)) {
        listen_until(recorder, INT64_MAX, recorder->closing, -1);
        if (recorder->has_news)
            report_now(recorder, JOB_FAILED);
    }
}

static void *run_reporter(void *argument)
{
    struct recorder *recorder = argument;
    report_periodically(recorder);
    if (has_failed(recorder)) {
        report_failure(recorder);
    } else if (account_must_report(recorder->account) || recorder->has_news) {
        await_children(recorder, CLOSING_WAIT);
        report_now(recorder, has_failed(recorder) ? JOB_FAILED : JOB_FINISHED);
    }
    return NULL;
}

/* ---- The group's side ---- */

static int64_t read_interval(bool complains)
{
    const char *text = getenv(INTERVAL_VARIABLE);
    if (!text || !*text)
        return DEFAULT_INTERVAL;
    char *end;
    long seconds = strtol(text, &end, 10);
    if (!*end && seconds >= 1 && seconds <= 1000000)
        return seconds * SECOND;
    if (complains)
        say(INTERVAL_VARIABLE " must be whole seconds from 1 to 1000000, not \"%.40s\"; using %d",
            text, (int)(DEFAULT_INTERVAL / SECOND));
    return DEFAULT_INTERVAL;
}

static void find_place_in_tree(struct recorder *recorder)
{
    const struct roster *roster = recorder->group->roster;
    int64_t first = relay_first_child(roster->rank);
    for (int child = 0; child < RELAY_FAN_IN && first + child < roster->size; child++)
        recorder->awaited |= UINT64_C(1) << child;
    for (; first < roster->size; first = relay_first_child(first))
        recorder->levels_below++;
}

static void free_recorder(struct recorder *recorder)
{
    if (recorder->account)
        account_close(recorder->account);
    descriptor_close(&recorder->closing);
    descriptor_close(&recorder->failure_reported);
    archive_release(&recorder->archive);
    report_release(&recorder->report);
    free(recorder);
}

static int start(struct recorder *recorder, const char *path, struct error *error)
{
    static atomic_bool has_checked;
    bool checks = !atomic_exchange(&has_checked, true) && recorder->group->roster->rank == 0;
    recorder->closing = event_create();
    recorder->failure_reported = event_create();
    if (recorder->closing < 0 || recorder->failure_reported < 0)
        return error_set(error, "%s", descriptor_strerror(errno));
    if (archive_init(&recorder->archive, path) < 0 ||
        !(recorder->account = account_open(recorder->group)))
        return error_no_memory(error);
    if (checks && archive_check(&recorder->archive, error) < 0) {
        say("no report: %s", error->text);
        recorder->has_warned = true;
    }
    recorder->interval = read_interval(checks);
    find_place_in_tree(recorder);
    return thread_start(&recorder->thread, "ct-report", run_reporter, recorder, error);
}

struct recorder *recorder_create(ct_group *group, const char *path)
{
    struct error error = {"out of memory"};
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (recorder) {
        recorder->group = group;
        if (start(recorder, path, &error) == 0)
            return recorder;
        free_recorder(recorder);
    }
    say("%s will be missing from the report: %s",
        roster_describe(group->roster, group->roster->rank).text, error.text);
    return NULL;
}

void recorder_enter(struct recorder *recorder)
{
    (void)recorder;
    call_start = clock_now();
}

void recorder_leave(struct recorder *recorder, const struct call *call)
{
    if (!has_failed(recorder))
        account_note_call(recorder->account, call, call_start, clock_now());
    else if (!atomic_exchange(&recorder->has_awaited_report, true))
        descriptor_await(recorder->failure_reported, POLLIN, clock_now() + FAILED_CALL_WAIT);
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    event_raise(recorder->closing);
    pthread_join(recorder->thread, NULL);
    free_recorder(recorder);
}
