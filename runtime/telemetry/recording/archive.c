#include "runtime/telemetry/recording/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/telemetry/document.h"
#include "runtime/telemetry/model/groups.h"
#include "topo/base/clock.h"
#include "topo/base/file.h"
#include "topo/base/recording.h"

#define LOCK_PATIENCE (4 * SECOND)

static int64_t started_ms;

static __attribute__((constructor)) void note_start(void)
{
    started_ms = milliseconds_since_1970();
}

int archive_init(struct archive *archive, const char *pattern, const char *job, const char *step)
{
    *archive = (struct archive){0};
    const char *restarts = getenv("SLURM_RESTART_COUNT");
    if (job && step) {
        char text[sizeof archive->job];
        snprintf(text, sizeof text, "%s.%s%s%s", job, step, restarts ? ", restart " : "",
                 restarts ? restarts : "");
        copy_printable(archive->job, sizeof archive->job, text);
    }
    char *path = report_path_expand(pattern, job, step);
    if (!path)
        return -1;
    char *folder = path[0] == '/' || strcmp(path, "-") == 0 ? NULL : getcwd(NULL, 0);
    if (asprintf(&archive->path, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0)
        archive->path = NULL;
    free(folder);
    free(path);
    return archive->path ? 0 : -1;
}

void archive_release(struct archive *archive)
{
    free(archive->path);
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

int archive_check(const struct archive *archive, struct error *error)
{
    struct stat status;
    char folder[PATH_MAX];
    const char *slash = strrchr(archive->path, '/');
    if (!slash || is_stream(archive->path))
        return 0;
    snprintf(folder, sizeof folder, "%.*s", (int)(slash + 1 - archive->path), archive->path);
    if (stat(archive->path, &status) == 0 && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (access(folder, W_OK) == 0)
        return 0;
    return error_set(error, "cannot write %s: %s", archive->path, strerror(errno));
}

/* The holder removes the lock's file, so a lock counts only while the file still has that name.
 * Returns -1 where locks do not work: a report that may lack some ranks is better than none. */
static int take_lock(const char *path)
{
    for (int64_t deadline = clock_now() + LOCK_PATIENCE; clock_now() < deadline; usleep(2000)) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd < 0)
            return -1;
        struct stat held, named;
        bool locked = flock(fd, LOCK_EX | LOCK_NB) == 0, works = locked || errno == EWOULDBLOCK;
        if (locked && fstat(fd, &held) == 0 && stat(path, &named) == 0 &&
            held.st_ino == named.st_ino)
            return fd;
        close(fd);
        if (!works) {
            unlink(path);
            return -1;
        }
    }
    return -1;
}

static bool is_from_another_writer(const struct archive *archive)
{
    const struct stat *own = &archive->last_written;
    struct stat now;
    return stat(archive->path, &now) == 0 &&
           (now.st_ino != own->st_ino || now.st_size != own->st_size ||
            memcmp(&now.st_mtim, &own->st_mtim, sizeof now.st_mtim) != 0);
}

static void adopt_records(const struct archive *archive, struct report *report)
{
    struct report old;
    bool holds_all = report->count >= archive->last_count && !is_from_another_writer(archive);
    if (holds_all || report_read(&old, archive->path, NULL) < 0)
        return;
    /* Outside Slurm, only its age tells this job's file from an earlier job's. */
    if (strcmp(old.job, archive->job) == 0 &&
        ((old.job[0] && !archive->is_first) || old.written_ms > started_ms))
        report_absorb(report, &old, false);
    report_release(&old);
}

static bool have_all_ended(const struct report *report)
{
    size_t ended = 0;
    for (size_t i = 0; i < report->count; i++)
        ended += report->records[i].activity == ACTIVITY_ENDED;
    return ended && ended == report->count;
}

/* It bypasses the stream's buffer. If the file blocks, exit() would block too in flushing that. */
static int print_unbuffered(FILE *out, const void *diagnosis)
{
    char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    int result = memory ? document_print(memory, diagnosis) : -1;
    if (!memory || fclose(memory) != 0 || fflush(out) != 0)
        result = -1;
    for (size_t done = 0; result == 0 && done < length;) {
        ssize_t written = write(fileno(out), text + done, length - done);
        result = written < 0 && errno != EINTR ? -1 : 0;
        done += written > 0 ? written : 0;
    }
    free(text);
    return result;
}

static int write_document(const struct archive *archive, struct report *report, struct error *error)
{
    memcpy(report->job, archive->job, sizeof report->job);
    report->written_ms = milliseconds_since_1970();
    if (report->state == JOB_RUNNING && have_all_ended(report))
        report->state = JOB_FINISHED;
    if (report_resolve(report) < 0)
        return error_no_memory(error);
    struct diagnosis diagnosis;
    int result = diagnosis_init(&diagnosis, report) < 0
                     ? error_no_memory(error)
                     : file_write(archive->path, print_unbuffered, &diagnosis, error);
    diagnosis_release(&diagnosis);
    return result;
}

/* Opening a FIFO waits for a reader, unless it has one. */
static int write_stream(const struct archive *archive, struct report *report, struct error *error)
{
    struct stat status;
    bool is_fifo = stat(archive->path, &status) == 0 && S_ISFIFO(status.st_mode);
    int fd = is_fifo ? open(archive->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (is_fifo && fd < 0 && errno == ENXIO)
        return error_set(error, "cannot write %s: it is a FIFO that nobody reads", archive->path);
    int result = write_document(archive, report, error);
    if (fd >= 0)
        close(fd);
    return result;
}

int archive_write(struct archive *archive, struct report *report, struct error *error)
{
    if (is_stream(archive->path))
        return write_stream(archive, report, error);
    char lock_path[PATH_MAX + 8];
    snprintf(lock_path, sizeof lock_path, "%s.lock", archive->path);
    int lock = take_lock(lock_path);
    adopt_records(archive, report);
    int result = write_document(archive, report, error);
    if (result == 0 && stat(archive->path, &archive->last_written) == 0)
        archive->last_count = report->count;
    if (lock >= 0) {
        unlink(lock_path);
        close(lock);
    }
    return result;
}
