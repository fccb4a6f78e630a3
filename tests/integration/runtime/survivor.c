/* Joins, splits and sums, and shrinks after each failure, until only so many ranks are left.
 *
 * Usage: survivor SIZE[xCOUNT] [RANK:CALL[+SENDS]:MICROSECONDS[:PID]...]
 * A sum has COUNT elements.
 * Each named rank is killed, or kills PID, so long after it first enters that call: join, split,
 * sum or shrink. With SENDS, the time counts from so many writes to sockets, or else from the end
 * of the join or shrink. The program prints "EVENT TIME ..." for these events:
 *
 * - doomed JOB_RANK            it will be killed at TIME
 * - ready                      its first step is done
 * - failed CALL JOB_RANK TEXT  with the job-wide rank at fault, or -1
 * - missed JOB_RANK            the first error to name that rank, or the first group without it
 * - shrunk SIZE
 * - left                       it has destroyed the old group
 * - evicted TEXT
 * - done MEMBERS               a bit for each job-wide rank */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/core/team.h"
#include "tests/integration/runtime/scenario.h"

#define MOST_FAULTS 4
#define MOST_RANKS 64
#define MOST_COUNT (1 << 18)

ct_group *group;
int rank; /* in the job */
static int sum_count = 16384;

static struct fault {
    const char *call;
    long microseconds;
    pid_t target; /* 0 for this rank */
    _Atomic long sends;
    _Atomic bool entered, armed;
} faults[MOST_FAULTS + 1];

/* What all ranks of a group must have in common. */
static struct history {
    int rank, splits, shrinks;
} own, everyone[MOST_RANKS];
static bool knows_everyone;
static uint64_t expected_ranks; /* that it has not missed yet */

static double now(void)
{
    return (double)clock_now() / SECOND;
}

static void kill_target(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    kill(info->si_value.sival_int, SIGKILL);
}

static void arm(struct fault *fault)
{
    if (!fault->entered || atomic_exchange(&fault->armed, true))
        return;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                             .sigev_signo = fault->target ? SIGRTMIN : SIGKILL,
                             .sigev_value.sival_int = fault->target};
    int64_t delay = fault->microseconds * MICROSECOND + 1;
    struct itimerspec when = {.it_value = {delay / SECOND, delay % SECOND}};
    if (!fault->target)
        printf("doomed %.4f %d\n", now() + (double)delay / SECOND, rank);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
            timer_settime(timer, 0, &when, NULL) == 0);
}

static void enter(const char *call)
{
    for (struct fault *fault = faults; fault->call; fault++) {
        fault->entered |= strcmp(call, fault->call) == 0;
        if (fault->sends == 0)
            arm(fault);
    }
}

static ct_status leave(ct_status status)
{
    for (struct fault *fault = faults; fault->call; fault++)
        arm(fault);
    return status;
}

/* It replaces libc's for the runtime, which is linked in. */
ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
    ssize_t sent = sendto(fd, data, bytes, flags, NULL, 0);
    int cause = errno;
    for (struct fault *fault = faults; fault->call; fault++)
        if (fault->entered && --fault->sends == 0)
            arm(fault);
    errno = cause;
    return sent;
}

static int job_rank_of(int member)
{
    return peers_job_rank(group->members.peers, group->members.peer_of[member]);
}

static uint64_t members_of_group(void)
{
    uint64_t members = 0;
    for (int i = 0; i < ct_group_size(group); i++)
        members |= UINT64_C(1) << job_rank_of(i);
    return members;
}

static void miss(uint64_t ranks)
{
    for (ranks &= expected_ranks, expected_ranks &= ~ranks; ranks; ranks &= ranks - 1)
        printf("missed %.4f %d\n", now(), __builtin_ctzll(ranks));
}

/* A join that fails leaves no group to ask. */
static int find_culprit(void)
{
    const char *words = strstr(ct_last_error(), "rank ");
    if (group)
        return ct_group_failed_rank(group) < 0 ? -1 : job_rank_of(ct_group_failed_rank(group));
    return words && strstr(words, " is gone") ? (int)strtol(words + strlen("rank "), NULL, 10) : -1;
}

static ct_status note(const char *call, ct_status status)
{
    if (status == CT_OK)
        return CT_OK;
    int culprit = find_culprit();
    printf("failed %.4f %s %d %s\n", now(), call, culprit, ct_last_error());
    REQUIRE(status == CT_ERROR_PEER && (!group || culprit >= 0));
    miss(culprit < 0 ? 0 : UINT64_C(1) << culprit);
    return status;
}

static ct_status compare_histories(void)
{
    TRY(note("gather", ct_allgather(group, &own, everyone, sizeof own, CT_UINT8, NULL)));
    knows_everyone = true;
    for (int i = 0; i < ct_group_size(group); i++)
        REQUIRE(everyone[i].splits == own.splits && everyone[i].shrinks == own.shrinks &&
                everyone[i].rank == job_rank_of(i) &&
                (i == 0 || everyone[i].rank > everyone[i - 1].rank));
    return CT_OK;
}

/* `team` has every `stride`th rank of the group. */
static ct_status sum(ct_group *team, int stride)
{
    static int data[MOST_COUNT];
    int expected = 0;
    for (int i = ct_group_rank(group) % stride; i < ct_group_size(group); i += stride)
        expected += everyone[i].rank + 1;
    for (int i = 0; i < sum_count; i++)
        data[i] = (rank + 1) * (i + own.splits % 1000);
    TRY(ct_allreduce(team, data, data, sum_count, CT_INT32, CT_SUM, NULL));
    for (int i = 0; i < sum_count; i++)
        REQUIRE(data[i] == expected * (i + own.splits % 1000));
    return CT_OK;
}

/* A failure in a half shows in the whole group too. */
static ct_status step(void)
{
    ct_group *half;
    if (!knows_everyone)
        TRY(compare_histories());
    enter("split");
    TRY(note("split", ct_group_split(group, ct_group_rank(group) % 2, 0, &half)));
    own.splits++;
    ct_request *request;
    TRY(ct_barrier(group, &(ct_options){.request = &request}));
    enter("sum");
    sum(half, 2);
    ct_group_destroy(half);
    TRY(note("sum", ct_wait(request)));
    return note("sum", sum(group, 1));
}

static ct_status recover(void)
{
    ct_group *smaller;
    enter("shrink");
    ct_status status = leave(ct_group_shrink(group, &smaller));
    if (status != CT_OK) {
        printf("evicted %.4f %s\n", now(), ct_last_error());
        return status;
    }
    own.shrinks++;
    ct_group *broken = group;
    group = smaller;
    miss(~members_of_group());
    printf("shrunk %.4f %d\n", now(), ct_group_size(group));
    ct_group_destroy(broken);
    printf("left %.4f\n", now());
    knows_everyone = false;
    return CT_OK;
}

static ct_status run(int last_size)
{
    enter("join");
    ct_status status = note("join", leave(ct_group_join(&group)));
    for (bool ready = false;;) {
        if (status != CT_OK)
            TRY(recover());
        if ((status = step()) != CT_OK)
            continue;
        if (!ready)
            printf("ready %.4f\n", now());
        ready = true;
        if (ct_group_size(group) <= last_size)
            break;
    }
    printf("done %.4f %" PRIu64 "\n", now(), members_of_group());
    return CT_OK;
}

static void read_fault(char *text)
{
    static int count;
    if (strtol(strsep(&text, ":"), NULL, 10) != rank)
        return;
    REQUIRE(count < MOST_FAULTS);
    struct fault *fault = &faults[count++];
    char *moment = strsep(&text, ":");
    fault->call = strsep(&moment, "+");
    fault->sends = moment ? strtol(moment, NULL, 10) : 0;
    fault->microseconds = strtol(strsep(&text, ":"), NULL, 10);
    fault->target = text ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* libfabric's providers on TCP forget a connection that was half made when their endpoint closed.
 * Unlike all of the runtime's, its socket is not closed on exec. */
static bool is_libfabrics_leftover(int fd)
{
    int listens = 0;
    return fcntl(fd, F_GETFD) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 &&
           !listens;
}

static int count_descriptors(void)
{
    int count = count_entries("/proc/self/fd");
    bool uses_libfabric = getenv("FI_PROVIDER") || getenv("STRICT_OFI");
    for (int fd = 0; uses_libfabric && fd < FD_SETSIZE; fd++)
        count -= is_libfabrics_leftover(fd);
    return count;
}

static bool maps_shared_memory(void)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        found |= strstr(line, "/memfd:") || strstr(line, "/dev/infiniband/");
    REQUIRE(maps && fclose(maps) == 0);
    return found;
}

static void check_nothing_is_left(int descriptors, int threads)
{
    REQUIRE(count_descriptors() == descriptors);
    REQUIRE(!maps_shared_memory());
    /* A thread that has been joined is listed for a moment longer. */
    for (int turn = 0; count_entries("/proc/self/task") != threads; turn++)
        REQUIRE(turn < 5000 && usleep(1000) == 0);
}

int main(int argc, char **argv)
{
    const char *number = getenv("COLL_TOPO_RANK"), *ranks = getenv("COLL_TOPO_SIZE");
    REQUIRE(argc > 1 && number && ranks);
    own.rank = rank = (int)strtol(number, NULL, 10);
    expected_ranks = UINT64_MAX >> (MOST_RANKS - strtol(ranks, NULL, 10));
    char *times;
    int last_size = (int)strtol(argv[1], &times, 10);
    sum_count = *times ? (int)strtol(times + 1, NULL, 10) : sum_count;
    REQUIRE(sum_count <= MOST_COUNT);
    for (int i = 2; i < argc; i++)
        read_fault(argv[i]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGRTMIN,
              &(struct sigaction){.sa_sigaction = kill_target, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    int descriptors = count_descriptors(), threads = count_entries("/proc/self/task");
    ct_status status = run(last_size);
    ct_group_destroy(group);
    check_nothing_is_left(descriptors, threads);
    return status != CT_OK;
}
