#include "runtime/telemetry/recording/writer.h"

#include "runtime/telemetry/recording/archive.h"
#include "topo/base/thread.h"

#define PATIENCE (5 * SECOND)
#define PATIENCE_FOR_A_RECORD MILLISECOND

struct writer {
    struct archive archive;
    bool has_warned;
    bool is_busy; /* the thread has yet to be joined, and owns the archive and what follows */
    pthread_t thread;
    bool only_checks;
    struct report report;
    int result;
    struct error error;
};

static void *run(void *argument)
{
    struct writer *writer = argument;
    writer->result = writer->only_checks
                         ? archive_check(&writer->archive, &writer->error)
                         : archive_write(&writer->archive, &writer->report, &writer->error);
    return NULL;
}

static bool is_free(struct writer *writer, int64_t patience)
{
    int64_t deadline = milliseconds_since_1970() * MILLISECOND + patience;
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    writer->is_busy = writer->is_busy && pthread_timedjoin_np(writer->thread, NULL, &until) != 0;
    return !writer->is_busy;
}

static int run_in_time(struct writer *writer)
{
    struct error error;
    int64_t patience = PATIENCE + PATIENCE_FOR_A_RECORD * (int64_t)writer->report.count;
    int result = thread_start(&writer->thread, "ct-write", run, writer, &error);
    writer->is_busy = result == 0;
    if (!is_free(writer, patience))
        result = error_set(&error, "cannot write %s: it has blocked for %d s", writer->archive.path,
                           (int)(patience / SECOND));
    else if (result == 0 && (result = writer->result) < 0)
        error = writer->error;
    if (result < 0 && !writer->has_warned)
        say("no report: %s", error.text);
    writer->has_warned |= result < 0;
    return result;
}

struct writer *writer_create(const char *pattern, bool checks)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer || archive_init(&writer->archive, pattern, getenv("SLURM_JOB_ID"),
                                getenv("SLURM_STEP_ID")) < 0) {
        free(writer);
        return NULL;
    }
    writer->only_checks = true;
    if (checks)
        run_in_time(writer);
    return writer;
}

/* One whose thread is stuck has to stay. */
void writer_destroy(struct writer *writer)
{
    if (!writer || !is_free(writer, 0))
        return;
    report_release(&writer->report);
    archive_release(&writer->archive);
    free(writer);
}

int writer_write(struct writer *writer, struct report *report)
{
    if (!is_free(writer, 0))
        return -1;
    report_release(&writer->report);
    writer->only_checks = false;
    writer->report = *report;
    *report = (struct report){0};
    int result = run_in_time(writer);
    if (!writer->is_busy) {
        *report = writer->report;
        writer->report = (struct report){0};
    }
    return result;
}
