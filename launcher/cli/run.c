#include <errno.h>
#include <fcntl.h>
#include <hwloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/rendezvous/server.h"

#define RANK_LIMIT 1024

struct job {
    int size;
    char **command;
    struct rendezvous *server;
    hwloc_topology_t topology;
    hwloc_cpuset_t shares[RANK_LIMIT]; /* NULL where unbound */
    pid_t pids[RANK_LIMIT];            /* 0 once ended */
    int running;
    int status;
    bool interrupted;
};

/* With more ranks than CPUs the kernel balances them better than any binding. */
static void share_cpus(struct job *job)
{
    if (hwloc_topology_init(&job->topology) < 0 || hwloc_topology_load(job->topology) < 0)
        return;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_get_cpubind(job->topology, allowed, 0) == 0 &&
        hwloc_bitmap_weight(allowed) >= job->size &&
        hwloc_topology_restrict(job->topology, allowed, 0) == 0) {
        hwloc_obj_t root = hwloc_get_root_obj(job->topology);
        hwloc_distrib(job->topology, &root, 1, job->shares, job->size, INT_MAX, 0);
    }
    hwloc_bitmap_free(allowed);
}

static void set_number(const char *name, int value)
{
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, 1);
}

static _Noreturn void become_rank(const struct job *job, int rank, const sigset_t *mask)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (job->shares[rank])
        hwloc_set_cpubind(job->topology, job->shares[rank], 0);
    if (rank > 0)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    set_number(RANK_VARIABLE, rank);
    set_number(SIZE_VARIABLE, job->size);
    setenv(RENDEZVOUS_VARIABLE, rendezvous_address(job->server), 1);
    setenv(SECRET_VARIABLE, rendezvous_secret(job->server), 1);
    execvp(job->command[0], job->command);
    int cause = errno;
    if (rank == 0)
        say("cannot run %s: %s", job->command[0], strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

static void signal_ranks(const struct job *job, int number)
{
    for (int rank = 0; rank < job->size; rank++)
        if (job->pids[rank] > 0)
            kill(job->pids[rank], number);
}

static void reap(struct job *job)
{
    for (int rank = 0, status; rank < job->size; rank++) {
        if (job->pids[rank] <= 0 || waitpid(job->pids[rank], &status, WNOHANG) <= 0)
            continue;
        job->pids[rank] = 0;
        job->running--;
        rendezvous_forget(job->server, rank);
        if (WIFSIGNALED(status) && !job->interrupted)
            say("rank %d ended by signal %d (%s)", rank, WTERMSIG(status),
                strsignal(WTERMSIG(status)));
        if (job->status == 0)
            job->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
}

static void supervise(struct job *job, int signals)
{
    while (job->running > 0) {
        struct signalfd_siginfo info;
        rendezvous_serve(job->server, signals);
        if (read(signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGCHLD) {
            reap(job);
            continue;
        }
        /* The terminal has signalled the ranks itself. A second signal means "now". */
        if (job->interrupted || info.ssi_code != SI_KERNEL)
            signal_ranks(job, job->interrupted ? SIGKILL : (int)info.ssi_signo);
        job->interrupted = true;
    }
}

static int launch(struct job *job)
{
    sigset_t handled, previous;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled, &previous);
    int signals = signalfd(-1, &handled, SFD_CLOEXEC);
    for (int rank = 0; rank < job->size; rank++) {
        job->pids[rank] = signals < 0 ? -1 : fork();
        if (job->pids[rank] == 0)
            become_rank(job, rank, &previous);
        if (job->pids[rank] < 0) {
            say("cannot start rank %d: %s", rank, strerror(errno));
            job->status = EXIT_FAULT;
            job->interrupted = true;
            signal_ranks(job, SIGKILL);
            break;
        }
        job->running++;
    }
    supervise(job, signals);
    return job->status;
}

int command_run(int argc, char **argv)
{
    static struct job job;
    int64_t size = 0;
    bool unbound = false;
    const struct flag flags[] = {
        {"ranks", 'n', "N", "how many, from 1 to 1024", AS_NUMBER(&size, 1, RANK_LIMIT)},
        {"no-bind", 0, NULL, "do not give each rank its own share of the CPUs",
         AS_SWITCH(&unbound)},
        {0},
    };
    const struct syntax syntax = {
        "run",
        "-n N [--no-bind] [--] COMMAND [ARGUMENT...]",
        .about = "Starts N ranks of COMMAND on this machine, for programs that use libcolltopo.",
        .notes =
            "Rank 0 gets the standard input. When a rank fails the others go on, and get an error "
            "from their next operation. The exit status is that of the first rank to fail.",
        .example = "coll-topo run -n 2 -- coll-topo bench",
        .flags = {flags},
        .runs_command = true,
    };
    int status = flags_parse(&syntax, argc, argv, &job.command);
    if (status != GO_ON)
        return status;
    if (size == 0 || !job.command[0])
        return cli_usage_error("run", size ? "no command to run" : "-n is missing");

    struct error error;
    job.size = (int)size;
    job.server = rendezvous_create(job.size, true, &(struct port_range){0}, &error);
    if (!job.server)
        return cli_fail(&error);
    if (!unbound)
        share_cpus(&job);
    return launch(&job);
}
