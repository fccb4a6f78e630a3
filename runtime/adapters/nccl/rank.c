#include "runtime/adapters/nccl/rank.h"

#include "runtime/telemetry/recording/identity.h"

static struct nccl_rank *ranks[MOST_RANKS_IN_A_PROCESS];

static int number_in(const char *variable, int otherwise)
{
    return identity_number((const char *const[]){variable, NULL}, otherwise);
}

/* The innermost launcher's rank, unless that counts tasks which each start several ranks. Then the
 * first communicator, which is larger than that launcher's job, is taken to be the world. */
static int launchers_rank(int least_size, int *job_size)
{
    static const char *const launchers[][2] = {{"RANK", "WORLD_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"COLL_TOPO_RANK", "COLL_TOPO_SIZE"},
                                               {"SLURM_PROCID", "SLURM_NTASKS"}};
    for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++) {
        int rank = number_in(launchers[i][0], -1);
        *job_size = number_in(launchers[i][1], least_size);
        if (rank >= 0)
            return *job_size >= least_size ? rank : -1;
    }
    return -1;
}

/* NCCL does not say which NIC it takes. The plan lists the rails as the local ranks meet them, and
 * a GPU with several spreads its channels over them. */
static void choose_rails(struct nccl_rank *rank, const struct location *location, int local_rank,
                         int local_size)
{
    int rails = MAX(1, location->rail_count);
    rank->rail_count = MAX(1, rails / local_size);
    rank->first_rail = (int)((int64_t)(local_rank % local_size) * rails / local_size);
    for (int rail = 0; rail < location->rail_count; rail++) {
        const struct location_rail *nic = &location->rails[rail];
        copy_printable(rank->nics[rail], RECORD_NAME_SIZE,
                       nic->device[0] ? nic->device : nic->interface);
    }
}

static struct nccl_rank *create(int slot, int device, const struct communicator_facts *facts)
{
    struct nccl_rank *rank = calloc(1, sizeof *rank);
    if (!rank)
        return NULL;
    int job_size, job_rank = slot ? -1 : launchers_rank(facts->size, &job_size);
    int local_size = MAX(1, facts->size / facts->hosts);
    int local_rank = device >= 0 ? device : facts->index % local_size;
    if (job_rank >= 0) {
        int hosts = number_in("SLURM_STEP_NUM_NODES", 0);
        local_size = MAX(1, number_in("LOCAL_WORLD_SIZE", hosts ? job_size / hosts : local_size));
        local_rank = identity_local_rank(local_rank);
    }
    struct location location;
    struct record identity;
    identity_location(&location);
    identity_init(&identity, job_rank < 0 ? facts->index : job_rank, local_rank, &location);
    choose_rails(rank, &location, local_rank, local_size);
    rank->device = device;
    if ((rank->statistics = statistics_open(slot, &identity)))
        return rank;
    free(rank);
    return NULL;
}

struct nccl_rank *nccl_rank_find(const struct communicator_facts *facts, int *slot)
{
    int device = identity_current_gpu(), count = 0;
    *slot = -1;
    for (; count < MOST_RANKS_IN_A_PROCESS && ranks[count]; count++)
        if (!(facts->taken >> count & 1) &&
            (*slot < 0 || (device >= 0 && ranks[count]->device == device)))
            *slot = count;
    if (*slot < 0 && count < MOST_RANKS_IN_A_PROCESS &&
        (ranks[count] = create(count, device, facts)))
        *slot = count;
    if (*slot < 0)
        return NULL;
    ranks[*slot]->kernels =
        statistics_use_nccl(ranks[*slot]->statistics, facts->is_untimed, facts->uses_sockets);
    return ranks[*slot];
}
