#include "runtime/adapters/mpi/serve/model.h"

#include "runtime/adapters/mpi/options.h"
#include "topo/base/array.h"

#define KIB ((size_t)1 << 10)

/* Below this, a call's time is latency. The runtime then only adds to that of the library's sends,
 * and handing a call to its thread takes longer than the call. */
#define LATENCY_BYTES (32 * KIB)

/* Below this, a library's call on one host is as short as the runtime's work around it. */
#define SHORT_BYTES (4 * KIB)

/* Programs send a string's length, and receive into its whole buffer. Only the library can take
 * that, and no rank can see it, so such sizes are never served. */
#define TEXT_BYTES (8 * KIB)

/* Libraries exchange shorter parts in log p steps, where the runtime sends to every host. */
#define BRUCK_PART_BYTES 512
#define BRUCK_HOSTS 4

/* From here, what only moves one way is as fast as the link, whoever sends it. */
#define STREAM_BYTES (1024 * KIB)

/* From here, a library that has the kernel copy once can beat two copies through the board. */
#define SINGLE_COPY_BYTES (4096 * KIB)

static const enum collective collectives[MPI_SERVED_KINDS] = {
    [MPI_CALL_ALLREDUCE] = ALLREDUCE,
    [MPI_CALL_REDUCE] = REDUCE,
    [MPI_CALL_BCAST] = BROADCAST,
    [MPI_CALL_ALLGATHER] = ALLGATHER,
    [MPI_CALL_ALLGATHERV] = ALLGATHER,
    [MPI_CALL_REDUCE_SCATTER] = REDUCE_SCATTERV,
    [MPI_CALL_REDUCE_SCATTER_BLOCK] = REDUCE_SCATTER,
    [MPI_CALL_GATHER] = GATHER,
    [MPI_CALL_GATHERV] = GATHER,
    [MPI_CALL_SCATTER] = SCATTER,
    [MPI_CALL_SCATTERV] = SCATTER,
    [MPI_CALL_ALLTOALL] = ALLTOALL,
    [MPI_CALL_ALLTOALLV] = ALLTOALLV,
    [MPI_CALL_BARRIER] = BARRIER,
};

bool model_size_is_unknown(enum mpi_collective kind)
{
    return kind == MPI_CALL_GATHERV || kind == MPI_CALL_SCATTERV || kind == MPI_CALL_ALLTOALLV;
}

bool model_size_may_differ(enum mpi_collective kind)
{
    return kind == MPI_CALL_BCAST || kind == MPI_CALL_GATHER || kind == MPI_CALL_SCATTER;
}

static bool is_uneven(enum mpi_collective kind)
{
    return model_size_is_unknown(kind) || kind == MPI_CALL_ALLGATHERV ||
           kind == MPI_CALL_REDUCE_SCATTER;
}

/* Steering's classes of size need a bound that is a power of two. */
static bool has_text_sized_parts(const struct team *team, const struct outline *call)
{
    int doublings = call->kind == MPI_CALL_BCAST ? 0 : 31 - __builtin_clz(team->size);
    return model_size_may_differ(call->kind) && call->bytes < TEXT_BYTES << doublings;
}

static enum expectation expect_on_one_host(const struct team *team, const struct outline *call)
{
    enum collective collective = collectives[call->kind];
    if (!team->runtime.has_board || call->variant >= EXACT_OWN_OP)
        return LIBRARY_LIKELY;
    if (is_uneven(call->kind) && call->bytes < LATENCY_BYTES)
        return LIBRARY_LIKELY;
    /* No trial can correct these, so they stay where any library has been seen to win. */
    if (call->variant == ROUNDED && (call->bytes < SHORT_BYTES || collective == REDUCE))
        return LIBRARY_LIKELY;
    if (collective_reduces(collective) && collective != REDUCE && call->bytes >= SHORT_BYTES)
        return RUNTIME_SURELY;
    return call->bytes < SINGLE_COPY_BYTES ? RUNTIME_LIKELY : LIBRARY_LIKELY;
}

static enum expectation expect_across_hosts(const struct team *team, const struct outline *call)
{
    const struct adapter_group *runtime = &team->runtime;
    enum collective collective = collectives[call->kind];
    bool has_levels = runtime->most_ranks > 1 ||
                      (runtime->leaf_count > 1 && runtime->host_count > runtime->leaf_count);
    if (team->offloads && collective_is_vector(collective) && call->variant < EXACT_OWN_OP)
        return LIBRARY_LIKELY;
    if (collective == ALLTOALL && runtime->host_count >= BRUCK_HOSTS &&
        call->bytes / team->size < BRUCK_PART_BYTES)
        return LIBRARY_LIKELY;
    if ((has_levels || (runtime->has_reducers && collective == ALLREDUCE)) &&
        call->bytes >= LATENCY_BYTES)
        return runtime->over_mpi && call->bytes < STREAM_BYTES ? RUNTIME_LIKELY : RUNTIME_SURELY;
    bool streams = call->bytes >= STREAM_BYTES && collective_has_root(collective) &&
                   !collective_reduces(collective);
    return runtime->over_mpi || streams ? LIBRARY_LIKELY : RUNTIME_LIKELY;
}

enum expectation model_expect(const struct team *team, const struct outline *call)
{
    int64_t tuned = team->runtime.serve_from[collectives[call->kind]];
    if (team->runtime.reproducible && call->variant & ROUNDED)
        return RUNTIME_SURELY;
    if (has_text_sized_parts(team, call))
        return LIBRARY_SURELY;
    bool is_local = team->runtime.host_count == 1;
    if (!is_local && tuned >= 0)
        return call->bytes < (size_t)tuned ? LIBRARY_LIKELY : RUNTIME_SURELY;
    enum expectation expected =
        is_local ? expect_on_one_host(team, call) : expect_across_hosts(team, call);
    /* Calls of all sizes would share one trial, which is too little to leave the library on. */
    return expected == LIBRARY_LIKELY && model_size_is_unknown(call->kind) ? LIBRARY_SURELY
                                                                           : expected;
}

bool model_may_serve_in_background(const struct team *team)
{
    return !team->runtime.over_mpi &&
           (team->runtime.host_count > 1 || team->runtime.reproducible || mpi_options.eager);
}

enum verdict model_judge_background(const struct team *team, const struct outline *call)
{
    if (team->runtime.over_mpi)
        return PASS_NO_PROGRESS;
    if (mpi_options.eager || (team->runtime.reproducible && call->variant & ROUNDED))
        return SERVE;
    return team->runtime.host_count > 1 && call->bytes >= LATENCY_BYTES &&
                   model_expect(team, call) >= RUNTIME_LIKELY
               ? SERVE
               : PASS_FASTER;
}

bool model_library_offloads(void)
{
    static const char *const switches[] = {"HCOLL_ENABLE_SHARP", "SHARP_COLL_ENABLE_SAT",
                                           "MV2_ENABLE_SHARP", "MVP_ENABLE_SHARP"};
    static const char *const lists[] = {"UCC_TLS", "UCC_CL_BASIC_TLS", "UCC_CL_HIER_TLS"};
    for (size_t i = 0; i < ARRAY_LENGTH(switches); i++) {
        const char *value = getenv(switches[i]);
        if (value && *value && strcmp(value, "0") != 0)
            return true;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        const char *value = getenv(lists[i]);
        if (value && *value != '^' && strstr(value, "sharp"))
            return true;
    }
    return false;
}
