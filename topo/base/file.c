#include "topo/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/clock.h"

#define MOST_LINKS 40

static int read_all(int fd, size_t limit, char **text, size_t *length)
{
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    size_t capacity = 0;
    while (MAX(expected, *length) <= limit) {
        if (ARRAY_RESERVE(text, &capacity, MAX(expected, *length) + 4096) < 0)
            return -1;
        ssize_t got = read(fd, *text + *length, capacity - *length - 1);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -1;
        *length += MAX(got, 0);
    }
    errno = EFBIG;
    return -1;
}

static size_t normalise_lines(char *text, size_t length)
{
    size_t from = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, to = 0;
    text[length] = '\0';
    if (from == 0 && !memchr(text, '\r', length))
        return length;
    for (; from < length; from++) {
        if (text[from] != '\r') {
            text[to++] = text[from];
            continue;
        }
        /* Terminal logs end lines with several CRs. */
        size_t run = strspn(text + from, "\r");
        from += run - 1;
        if (text[from + 1] == '\n')
            continue;
        memset(text + to, '\n', run);
        to += run;
    }
    text[to] = '\0';
    return to;
}

char *file_read_text(const char *path, size_t limit, size_t *length, struct error *error)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    char *text = NULL;
    size_t size = 0;
    int result = fd < 0 ? -1 : read_all(fd, limit, &text, &size);
    if (result < 0 && errno == EFBIG)
        error_format(error, "%s: larger than the limit of %g MiB", path, limit / 1048576.0);
    else if (result < 0)
        error_format(error, "%s: %s", path, strerror(errno));
    else if (memchr(text, '\0', size))
        result = error_set(error,
                           "%s: not UTF-8 text, as it holds NUL bytes; if it is compressed or "
                           "UTF-16, convert it first",
                           path);
    if (fd >= 0)
        close(fd);
    if (result < 0) {
        free(text);
        return NULL;
    }
    size = normalise_lines(text, size);
    if (length)
        *length = size;
    return text;
}

json_t *file_read_json(const char *path, size_t limit, struct error *error)
{
    size_t length;
    char *text = file_read_text(path, limit, &length, error);
    if (!text)
        return NULL;
    json_error_t fault;
    json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (!value)
        error_format(error, "%s:%d: %s", path, fault.line, fault.text);
    free(text);
    return value;
}

static int print_and_close(FILE *out, int (*print)(FILE *, const void *), const void *data,
                           bool sync)
{
    if (!out)
        return -1;
    bool failed =
        print(out, data) < 0 || fflush(out) != 0 || ferror(out) || (sync && fsync(fileno(out)) < 0);
    return fclose(out) != 0 || failed ? -1 : 0;
}

static int replace(const char *path, const struct stat *old, int (*print)(FILE *, const void *),
                   const void *data)
{
    char *draft;
    if (asprintf(&draft, "%s.%d-%llx", path, getpid(), (unsigned long long)clock_now()) < 0)
        return -1;
    FILE *out = fopen(draft, "wxe");
    if (out && old)
        fchmod(fileno(out), old->st_mode & 0777);
    int result = print_and_close(out, print, data, true) < 0 ? -1 : rename(draft, path);
    int cause = errno;
    if (result < 0)
        unlink(draft);
    free(draft);
    errno = cause;
    return result;
}

/* Returns the descriptor that `path` leads to, and its process, or -1. realpath() would pass on to
 * the file behind it, so the links of the last component are followed here. */
static int find_descriptor(const char *path, pid_t *process)
{
    char at[2 * PATH_MAX], folder[PATH_MAX], target[PATH_MAX];
    snprintf(at, sizeof at, "%s", path);
    for (int links = 0; links < MOST_LINKS; links++) {
        const char *slash = strrchr(at, '/');
        int fd = (int)strtol(slash ? slash + 1 : at, NULL, 10);
        ssize_t length = readlink(at, target, sizeof target);
        if (!realpath(dirname(at), folder))
            return -1;
        if (fnmatch("/proc/[0-9]*/fd", folder, 0) == 0) {
            *process = (pid_t)strtol(folder + strlen("/proc/"), NULL, 10);
            return fd;
        }
        if (length <= 0)
            return -1;
        snprintf(at, sizeof at, "%s/%.*s", *target == '/' ? "" : folder, (int)length, target);
    }
    return -1;
}

bool file_is_descriptor(const char *path)
{
    pid_t process;
    return find_descriptor(path, &process) >= 0;
}

/* A copy shares the descriptor's offset, so what is written there later follows our text. */
static FILE *open_descriptor(const char *path)
{
    pid_t process = 0;
    int fd = find_descriptor(path, &process);
    if (process != getpid())
        return fopen(path, "ae");
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = copy < 0 ? NULL : fdopen(copy, "w");
    if (!out && copy >= 0)
        close(copy);
    return out;
}

int file_write(const char *path, int (*print)(FILE *out, const void *data), const void *data,
               struct error *error)
{
    struct stat old;
    int result;
    if (strcmp(path, "-") == 0) {
        result = print(stdout, data) < 0 || fflush(stdout) != 0 ? -1 : 0;
    } else if (stat(path, &old) < 0) {
        result = replace(path, NULL, print, data);
    } else if (!S_ISREG(old.st_mode)) {
        result = print_and_close(fopen(path, "we"), print, data, false);
    } else if (file_is_descriptor(path)) {
        result = print_and_close(open_descriptor(path), print, data, false);
    } else {
        char *target = realpath(path, NULL); /* a link stays a link */
        result = target ? replace(target, &old, print, data) : -1;
        free(target);
    }
    return result < 0 ? error_set(error, "cannot write %s: %s", path, strerror(errno)) : 0;
}

static int print_json(FILE *out, const void *value)
{
    if (json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) < 0)
        return -1;
    return fputc('\n', out) == EOF ? -1 : 0;
}

int file_write_json(const char *path, const json_t *value, struct error *error)
{
    return file_write(path, print_json, value, error);
}
