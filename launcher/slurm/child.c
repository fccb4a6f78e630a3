#include "launcher/slurm/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/clock.h"

#define MAX_OUTPUT (1 << 30)
#define READ_SIZE 65536
#define INTERRUPT_CHECK_MS 100

volatile sig_atomic_t child_interrupted;

void arguments_add(struct arguments *arguments, const char *format, ...)
{
    char *item;
    va_list values;
    va_start(values, format);
    if (arguments->count < CHILD_MAX_ARGUMENTS && vasprintf(&item, format, values) >= 0)
        arguments->items[arguments->count++] = item;
    else
        arguments->failed = true;
    va_end(values);
}

void arguments_clear(struct arguments *arguments)
{
    for (int i = 0; i < arguments->count; i++)
        free(arguments->items[i]);
    *arguments = (struct arguments){0};
}

/* What the user preloads, such as a profiler, is meant for their own program. */
static char **select_environment(const struct child_setup *setup)
{
    char *const *all = setup->environment ? setup->environment : environ;
    size_t count = 0, kept = 0;
    while (all[count])
        count++;
    char **selected = calloc(count + 1, sizeof *selected);
    for (size_t i = 0; selected && i < count; i++)
        if (strncmp(all[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            !(setup->withhold && setup->withhold(all[i])))
            selected[kept++] = all[i];
    return selected;
}

/* A file rather than a pipe, so that neither side waits for the other. */
static int file_holding(const char *text)
{
    int fd = memfd_create("coll-topo", MFD_CLOEXEC);
    size_t length = strlen(text);
    if (fd >= 0 && pwrite(fd, text, length, 0) != (ssize_t)length) {
        close(fd);
        return -1;
    }
    return fd;
}

static int open_input(const struct child_setup *setup, int ends[2])
{
    if (setup->until_stopped)
        return pipe2(ends, O_CLOEXEC);
    ends[0] = file_holding(setup->input ? setup->input : "");
    return ends[0] < 0 ? -1 : 0;
}

/* Only async-signal-safe calls are allowed here. */
static _Noreturn void become_child(const struct child_setup *setup, char **environment, int input,
                                   int output)
{
    sigset_t none;
    const struct child_user *user = setup->user;
    if (user && (getuid() != user->uid || geteuid() != user->uid) &&
        (setgroups(0, NULL) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
         setresuid(user->uid, user->uid, user->uid) < 0))
        _exit(127);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (setup->until_stopped)
        setsid();
    /* If the parent's own standard streams were closed, these two may sit in their places. */
    input = fcntl(input, F_DUPFD, STDERR_FILENO + 1);
    output = fcntl(output, F_DUPFD, STDERR_FILENO + 1);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    if (setup->merge_errors)
        dup2(output, STDERR_FILENO);
    close(input);
    close(output);
#ifdef SYS_close_range
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(setup->arguments->items[0], setup->arguments->items, environment);
    _exit(127);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

int child_start(struct child *child, const struct child_setup *setup, struct error *error)
{
    if (setup->arguments->failed || ARRAY_RESERVE(&child->text, &child->capacity, READ_SIZE) < 0)
        return error_no_memory(error);
    const char *path = setup->arguments->items[0];
    char **environment = select_environment(setup);
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    pid_t pid = -1;
    if (environment && access(path, X_OK) == 0 && open_input(setup, input) == 0 &&
        pipe2(output, O_CLOEXEC) == 0)
        pid = fork();
    if (pid == 0)
        become_child(setup, environment, input[0], output[1]);
    int cause = errno;
    free(environment);
    close_if_open(input[0]);
    close_if_open(output[1]);
    if (pid < 0) {
        close_if_open(input[1]);
        close_if_open(output[0]);
        return error_set(error, "cannot run %s: %s", path, strerror(cause));
    }
    child->pid = pid;
    child->input = input[1];
    child->output = output[0];
    return 0;
}

int child_read(struct child *child, int64_t deadline, struct error *error)
{
    struct pollfd output = {.fd = child->output, .events = POLLIN};
    while (poll(&output, 1, clock_now() > deadline ? 0 : INTERRUPT_CHECK_MS) <= 0 ||
           child_interrupted)
        if (child_interrupted || clock_now() > deadline)
            return error_set(error, child_interrupted ? "interrupted" : "no answer in time");
    if (child->length > MAX_OUTPUT ||
        ARRAY_RESERVE(&child->text, &child->capacity, child->length + READ_SIZE + 1) < 0)
        return error_set(error, "the answer is too long");
    ssize_t count = read(child->output, child->text + child->length, READ_SIZE);
    if (count < 0 && errno != EINTR)
        return error_set(error, "cannot read the answer: %s", strerror(errno));
    child->length += MAX(count, 0);
    return count != 0;
}

int child_collect(struct child *child, int64_t time_limit, struct error *error)
{
    int64_t deadline = clock_now() + time_limit;
    int more;
    while ((more = child_read(child, deadline, error)) > 0 && clock_now() <= deadline)
        continue;
    if (more != 0 && !child_interrupted && clock_now() > deadline)
        return error_set(error, "no answer within %d s", (int)((time_limit + SECOND / 2) / SECOND));
    return more == 0 ? 0 : -1;
}

/* One that is stuck in a driver or a file system must not hold up the job. Returns its status, or
 * 0.
 */
static int reap(struct child *child, int64_t time_limit)
{
    int status = 0;
    int64_t deadline = clock_now() + time_limit;
    /* If the parent ignores SIGCHLD, the process may be long gone and its id another's. */
    while (!child->reaped && !(child->reaped = waitpid(child->pid, &status, WNOHANG) != 0) &&
           clock_now() < deadline)
        usleep(200);
    return status;
}

int child_fatal_signal(struct child *child)
{
    int status = child->pid > 0 ? reap(child, SECOND) : 0;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void child_finish(struct child *child, int64_t time_limit)
{
    if (child->pid <= 0)
        return;
    close_if_open(child->input);
    child->input = -1;
    reap(child, time_limit);
}

void child_stop(struct child *child)
{
    if (child->pid > 0) {
        close_if_open(child->input);
        close(child->output);
        reap(child, 0);
        if (!child->reaped)
            kill(child->pid, SIGKILL);
        reap(child, SECOND);
    }
    free(child->text);
    *child = (struct child){0};
}
