#include "runtime/adapters/mpi/serve/team.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/local.h"
#include "runtime/adapters/mpi/native/messaging.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/gpu.h"
#include "runtime/adapters/mpi/serve/loader.h"
#include "runtime/adapters/mpi/serve/model.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/error.h"

/* Of a wait so far, the share for which the library has the thread at a time. */
#define TURN_SHARE 16
#define LONGEST_TURN (10 * MICROSECOND)

enum {
    RANK_UNABLE = 1,
    RANK_NEAR_GPUS = 2,
    RANK_USES_GPUS = 4,
    RANK_WITHOUT_CUDA = 8,
    RANK_OFFLOADS = 16
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct team *teams;
static PER_THREAD int64_t waiting_since;

void team_enter(void)
{
    local_is_serving = true;
    waiting_since = 0;
}

void team_leave(void)
{
    local_is_serving = false;
}

static int gather_through_library(void *context, const void *mine, void *all, size_t bytes)
{
    const struct team *team = context;
    if (bytes > INT_MAX)
        return -1;
    return mpi.Allgather(mine, (int)bytes, mpi.type_byte, all, (int)bytes, mpi.type_byte,
                         team->comm);
}

/* The wait may be for a rank that needs this one's library: for a pending message, or for one-sided
 * calls. After MPI_Finalize there is none. */
static void keep_library_moving(void *context)
{
    (void)context;
    if (!local_is_serving)
        return;
    int64_t now = clock_now();
    waiting_since = waiting_since ? waiting_since : now;
    local_progress(MIN((now - waiting_since) / TURN_SHARE, LONGEST_TURN));
}

/* Spawned or connected processes may lack the adapter, so they cannot even be asked. */
static bool is_within_world(mpi_handle comm, int size)
{
    if (comm == mpi.comm_world)
        return true;
    mpi_handle members = 0, world = 0, both = 0;
    int common = 0;
    mpi.Comm_group(comm, &members);
    mpi.Comm_group(mpi.comm_world, &world);
    mpi.Group_intersection(members, world, &both);
    mpi.Group_size(both, &common);
    mpi.Group_free(&both);
    mpi.Group_free(&world);
    mpi.Group_free(&members);
    return common == size;
}

/* Every rank that shares the refusal calls this, so a job hears of it once. */
static void explain_refusal(bool speaks, const char *cause)
{
    static atomic_bool explained;
    if (!atomic_exchange(&explained, true) && speaks)
        say("leaving collectives to the MPI library: %s", cause);
}

static unsigned char facts_of_all_ranks(mpi_handle comm, bool unable)
{
    unsigned char all = RANK_UNABLE;
    unsigned char mine = (unable ? RANK_UNABLE : 0) | (mpi_options.cuda ? 0 : RANK_WITHOUT_CUDA) |
                         (model_library_offloads() ? RANK_OFFLOADS : 0);
    if (gpu_possible())
        mine |= RANK_NEAR_GPUS | (gpu_in_use() ? RANK_USES_GPUS : 0);
    mpi.Allreduce(&mine, &all, 1, mpi.type_byte, mpi.op_or, comm);
    return all;
}

static struct team *allocate(mpi_handle comm, int rank, int size)
{
    struct team *team = calloc(1, sizeof *team + 5 * sizeof(size_t) * size);
    if (team)
        *team = (struct team){comm, rank, size, .users = 1};
    return team;
}

static void enlist(struct team *team)
{
    pthread_mutex_lock(&lock);
    team->link = &teams;
    if ((team->next = teams))
        teams->link = &team->next;
    teams = team;
    pthread_mutex_unlock(&lock);
}

static enum verdict start_group(struct team *team, unsigned facts)
{
    team->near_gpus = facts & RANK_NEAR_GPUS;
    team->uses_gpus = facts & RANK_USES_GPUS;
    team->cuda = !(facts & RANK_WITHOUT_CUDA);
    team->offloads = facts & RANK_OFFLOADS;
    /* The GPU path has threads of its own, which could not call the library. */
    static const struct messaging withheld;
    team->runtime.messaging = team->cuda ? &withheld : &library_messaging;
    ct_group_config config = {.rank = team->rank,
                              .size = team->size,
                              .allgather = gather_through_library,
                              .idle = keep_library_moving,
                              .context = team,
                              .flags = CT_GROUP_UNDER_MPI,
                              .reserved = {&team->runtime}};
    if (ct.group_create(&config, &team->group) != CT_OK) {
        explain_refusal(team->rank == 0, ct.last_error());
        return PASS_NO_GROUP;
    }
    enlist(team);
    return SERVE;
}

enum verdict team_create(mpi_handle comm, int rank, int size, struct team **team)
{
    if (!is_within_world(comm, size))
        return PASS_OTHER_JOB;
    struct team *made = allocate(comm, rank, size);
    const char *obstacle = made ? runtime_load() : "out of memory";
    team_enter();
    unsigned facts = facts_of_all_ranks(comm, obstacle != NULL);
    enum verdict verdict = PASS_NO_GROUP;
    if (obstacle || facts & RANK_UNABLE)
        explain_refusal(rank == 0, obstacle ? obstacle : "another rank cannot load libcolltopo");
    else
        verdict = start_group(made, facts);
    team_leave();
    if (verdict == SERVE)
        *team = made;
    else
        free(made);
    return verdict;
}

void team_destroy_group(ct_group *group)
{
    int finalized = 0;
    mpi.Finalized(&finalized);
    if (!finalized)
        team_enter();
    if (group)
        ct.group_destroy(group);
    team_leave();
}

static void close_group(struct team *team)
{
    pthread_mutex_lock(&lock);
    if ((*team->link = team->next))
        team->next->link = team->link;
    pthread_mutex_unlock(&lock);
    team_destroy_group(team->group);
    team->group = NULL;
}

void team_release(struct team *team)
{
    if (!team || --team->users > 0)
        return;
    if (team->group)
        close_group(team);
    for (int kind = 0; kind < MPI_SERVED_KINDS; kind++)
        for (int variant = 0; variant < VARIANTS; variant++)
            free(team->buckets[kind][variant]);
    free(team);
}

void teams_close(void)
{
    while (teams)
        close_group(teams);
}

int team_run(const struct team *team, struct call *call)
{
    team_enter();
    ct_status status = team->runtime.submit(team->group, call, NULL);
    team_leave();
    return status == CT_OK ? MPI_SUCCESS : team_raise(team);
}

int team_allreduce(const struct team *team, void *data, size_t count, ct_type type, ct_op op)
{
    return team_run(
        team, &(struct call){ALLREDUCE, type, op, .count = count, .input = data, .output = data});
}

int team_raise(const struct team *team)
{
    return local_raise(team->comm, ct.last_error());
}

int team_abort(const struct team *team, const char *reason)
{
    ct.group_abort(team->group, reason);
    return local_raise(team->comm, reason);
}
