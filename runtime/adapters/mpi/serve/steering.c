#include "runtime/adapters/mpi/serve/steering.h"

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SIZE_CLASSES 32

/* A trial gives some calls to the slower side, so it waits until those count for little. */
#define FIRST_TRIAL 8
#define FIRST_TRIAL_IF_SURE 256
#define TRIAL_SPACING 8

/* The two sides take turns, against drift. A turn's first call pays for the change, and is not
 * counted. */
#define TURNS 4
#define SHORT_TURN 3
#define LONG_TURN 9
#define LONG_TURN_BYTES ((size_t)16 << 10)

/* Nanoseconds before a served call, which a repeat that passes is spared. */
#define UNTIMED_WORK 30
#define MARGIN 1.03 /* by which the other side must win */
#define LONGEST_POLL_PAUSE 256

#define NEVER UINT64_MAX

/* Bounds of size classes are powers of two, so this is one number for a bucket. */
static uint64_t turn_length(const struct outline *call)
{
    return call->bytes < LONG_TURN_BYTES ? LONG_TURN : SHORT_TURN;
}

static void start_bucket(const struct team *team, struct bucket *bucket, const struct outline *call)
{
    enum expectation expected = model_expect(team, call);
    bucket->library_won = expected <= LIBRARY_LIKELY;
    bucket->next_trial = expected == LIBRARY_SURELY   ? NEVER
                         : expected == RUNTIME_LIKELY ? FIRST_TRIAL * turn_length(call) / SHORT_TURN
                                                      : FIRST_TRIAL_IF_SURE;
}

struct bucket *steering_find_bucket(struct team *team, const struct outline *call)
{
    struct bucket **row = &team->buckets[call->kind][call->variant];
    if (!*row && !(*row = calloc(SIZE_CLASSES, sizeof **row)))
        return NULL;
    struct bucket *bucket = *row + MIN(63 - __builtin_clzll(call->bytes | 1), SIZE_CLASSES - 1);
    if (bucket->next_trial == 0 && !(call->variant & ROUNDED))
        start_bucket(team, bucket, call);
    return bucket;
}

static uint64_t next_poll(uint64_t calls)
{
    for (uint64_t early = 4; calls > 0 && early < LONGEST_POLL_PAUSE; early *= 4)
        if (calls <= early)
            return early;
    return roundup(calls, LONGEST_POLL_PAUSE);
}

bool steering_polls_memory(const struct bucket *bucket)
{
    return bucket->next_trial != NEVER && next_poll(bucket->calls) == bucket->calls;
}

uint64_t steering_passes_until(const struct team *team, const struct bucket *bucket)
{
    if (team->near_gpus && team->cuda)
        return 0;
    if (bucket->carries_gpu_memory || bucket->next_trial == NEVER)
        return NEVER;
    return MIN(bucket->next_trial ? bucket->next_trial : NEVER,
               team->near_gpus ? next_poll(bucket->calls) : NEVER);
}

struct steering steering_choose(const struct team *team, struct bucket *bucket,
                                const struct outline *call)
{
    uint64_t number = bucket->calls++;
    if (mpi_options.eager)
        return (struct steering){SERVE, 0};
    /* Timing differs from run to run, and the bits of a result must not. */
    if (call->variant & ROUNDED)
        return (struct steering){model_expect(team, call) <= LIBRARY_LIKELY ? PASS_FASTER : SERVE,
                                 0};
    enum verdict usual = bucket->library_won ? PASS_FASTER : SERVE;
    if (number < bucket->next_trial)
        return (struct steering){usual, 0};
    uint64_t step = number - bucket->next_trial, length = turn_length(call);
    return (struct steering){step / length % 2     ? usual
                             : bucket->library_won ? SERVE
                                                   : PASS_TRIAL,
                             step % length ? clock_now() : 0};
}

int steering_record(struct team *team, struct bucket *bucket, const struct outline *call,
                    struct steering steering)
{
    int side = steering.verdict != SERVE;
    int64_t elapsed = clock_now() - steering.start + (side ? 0 : UNTIMED_WORK);
    bucket->total[side] += elapsed;
    bucket->longest[side] = MAX(bucket->longest[side], elapsed);
    if (bucket->calls - bucket->next_trial < TURNS * turn_length(call))
        return MPI_SUCCESS;

    /* Each side's longest call is left out, as something else may have delayed it. */
    int64_t times[2];
    for (side = 0; side < 2; side++) {
        times[side] = bucket->total[side] - bucket->longest[side];
        bucket->total[side] = bucket->longest[side] = 0;
    }
    bucket->next_trial = bucket->calls * TRIAL_SPACING;
    int status = team_allreduce(team, times, 2, CT_INT64, CT_SUM);
    if ((double)times[bucket->library_won] > MARGIN * (double)times[!bucket->library_won])
        bucket->library_won = !bucket->library_won;
    return status;
}
