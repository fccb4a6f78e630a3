#include "runtime/adapters/mpi/serve/team.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/local.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/gpu.h"
#include "runtime/adapters/mpi/serve/loader.h"
#include "topo/base/clock.h"
#include "topo/base/error.h"

#define LONG_WAIT (500 * MILLISECOND)
#define LONG_NAP (5 * MILLISECOND)

enum {
    RANK_UNABLE = 1,
    RANK_THREADED = 2,
    RANK_NEAR_GPUS = 4,
    RANK_WITHOUT_CUDA = 8
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct team *teams;

static int gather_through_library(void *context, const void *mine, void *all, size_t bytes)
{
    const struct team *team = context;
    if (bytes > INT_MAX)
        return -1;
    return mpi.Allgather(mine, (int)bytes, mpi.type_byte, all, (int)bytes, mpi.type_byte,
                         team->comm);
}

/* In a long wait the runtime mostly sleeps. The wait may be for a large pending message, which
 * would crawl if the library got only one turn between naps. */
static void keep_library_moving(void *context)
{
    struct team *team = context;
    int64_t now = clock_now();
    if (!team->waiting_since)
        team->waiting_since = now;
    bool dozing = now - team->waiting_since > LONG_WAIT && now - team->last_turn > LONG_NAP;
    local_progress(dozing ? LONG_NAP / 2 : 0);
    team->last_turn = dozing ? clock_now() : now;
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
    int level = 0;
    mpi.Query_thread(&level);
    unsigned char all = RANK_UNABLE;
    unsigned char mine =
        (unable ? RANK_UNABLE : 0) | (level == mpi.is.thread_multiple ? RANK_THREADED : 0) |
        (gpu_possible() ? RANK_NEAR_GPUS : 0) | (mpi_options.cuda ? 0 : RANK_WITHOUT_CUDA);
    mpi.Allreduce(&mine, &all, 1, mpi.type_byte, mpi.op_or, comm);
    return all;
}

static enum verdict start_group(struct team *team, int rank, int size, unsigned facts)
{
    team->threaded = facts & RANK_THREADED;
    team->near_gpus = facts & RANK_NEAR_GPUS;
    team->cuda = !(facts & RANK_WITHOUT_CUDA);
    ct_group_config config = {.rank = rank,
                              .size = size,
                              .allgather = gather_through_library,
                              .idle = keep_library_moving,
                              .context = team,
                              .flags = CT_GROUP_NO_SLOWER_FABRIC | CT_GROUP_PATIENT};
    if (ct.group_create(&config, &team->group) != CT_OK) {
        explain_refusal(rank == 0, ct.last_error());
        return PASS_NO_GROUP;
    }
    pthread_mutex_lock(&lock);
    team->next = teams;
    teams = team;
    pthread_mutex_unlock(&lock);
    return SERVE;
}

enum verdict team_create(mpi_handle comm, int rank, int size, struct team **team)
{
    if (!is_within_world(comm, size))
        return PASS_OTHER_JOB;
    struct team *made = calloc(1, sizeof *made + 4 * sizeof(size_t) * size);
    const char *obstacle = made ? runtime_load() : "out of memory";
    unsigned facts = facts_of_all_ranks(comm, obstacle != NULL);
    enum verdict verdict = PASS_NO_GROUP;
    if (obstacle || facts & RANK_UNABLE) {
        explain_refusal(rank == 0, obstacle ? obstacle : "another rank cannot load libcolltopo");
    } else {
        made->comm = comm;
        verdict = start_group(made, rank, size, facts);
    }
    if (verdict == SERVE)
        *team = made;
    else
        free(made);
    return verdict;
}

void team_destroy(struct team *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&lock);
    struct team **link = &teams;
    while (*link != team)
        link = &(*link)->next;
    *link = team->next;
    pthread_mutex_unlock(&lock);
    ct.group_destroy(team->group);
    free(team);
}

void teams_destroy_all(void)
{
    while (teams)
        team_destroy(teams);
}
