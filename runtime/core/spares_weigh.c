/* Links and cores are often slower than they claim, so the shares rest on timed allreduces: a ring,
 * each reducer with all the data, and then all reducers together. */
#include <math.h>

#include "runtime/core/spares.h"

#define FEWEST_BYTES ((size_t)16 << 10)
#define MOST_BYTES ((size_t)32 << 20)
#define LONG_ENOUGH 0.03 /* seconds */
#define STILL_RISING 1.15

/* Within these, a reducer is taken to be as fast as a host, so that two runs give it one share. */
#define LEAST_ALIKE 0.8
#define MOST_ALIKE 1.25

#define SLOW 0.5 /* of the usual reducer */
#define LEAST_GAIN 1.03

/* Direct sums that come so near those by leaf in a short call are ahead in a long one. */
#define NEARLY 0.95

struct scale {
    ct_group *team;
    struct reducer_pool *pool;
    struct selection selection;
    int hosts;
    char *buffers;
};

static bool reduce(ct_group *team, struct call call)
{
    call.collective = ALLREDUCE;
    return team_submit(team, &call, NULL, &(struct error){""}) == CT_OK;
}

static double slowest(const struct scale *scale, double seconds)
{
    struct call call = {
        .type = CT_FLOAT64, .op = CT_MAX, .count = 1, .input = &seconds, .output = &seconds};
    struct selection selection = scale->team->runner.selection;
    team_set_selection(scale->team, &scale->selection);
    bool agreed = reduce(scale->team, call);
    team_set_selection(scale->team, &selection);
    return agreed ? seconds : INFINITY;
}

static double time_once(const struct scale *scale, size_t bytes)
{
    int64_t start = clock_now();
    reduce(scale->team, (struct call){.type = CT_FLOAT32,
                                      .count = bytes / sizeof(float),
                                      .input = scale->buffers,
                                      .output = scale->buffers + MOST_BYTES});
    return slowest(scale, (double)(clock_now() - start) / SECOND);
}

/* Bytes of the vector per second, at the size to which `*bytes` has grown. */
static double measure(const struct scale *scale, const char *algorithm, size_t *bytes)
{
    struct selection selection = scale->selection;
    selection.has_reducers = true;
    selection_force(&selection, algorithm, NULL);
    team_set_selection(scale->team, &selection);
    scale->pool->version++;
    /* The first also opens connections, and a busy machine can make any one look long. */
    double seconds;
    while ((seconds = time_once(scale, *bytes)) < LONG_ENOUGH
               ? *bytes < MOST_BYTES
               : (seconds = fmin(seconds, time_once(scale, *bytes))) < LONG_ENOUGH &&
                     *bytes < MOST_BYTES)
        *bytes = MIN(MOST_BYTES, *bytes * (seconds < LONG_ENOUGH / 4 ? 4 : 2));
    return (double)*bytes / seconds;
}

/* On busy hosts even a call of some length is mostly waiting. That would pass for a slow link, and
 * make reducers look fast. So `*bytes` grows until four times as many are hardly faster. A user who
 * forces an algorithm is spared the time. */
static double measure_ring(const struct scale *scale, size_t *bytes)
{
    double rate = measure(scale, "rail-ring", bytes);
    while (!scale->selection.forced[0] && rate > 0 && *bytes < MOST_BYTES) {
        size_t more = MIN(MOST_BYTES, 4 * *bytes);
        double next = measure(scale, "rail-ring", &more);
        if (next < STILL_RISING * rate)
            return fmax(rate, next);
        rate = next;
        *bytes = more;
    }
    return rate;
}

static int compare_speeds(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

/* Each reducer's, as a multiple of a host's. */
static void measure_speeds(const struct scale *scale, size_t ring_bytes, float *speeds)
{
    struct reducer_pool *pool = scale->pool;
    for (int i = 0; i < pool->count; i++) {
        size_t bytes = MAX(FEWEST_BYTES, ring_bytes / scale->hosts);
        pool->weights[i] = (float)scale->hosts;
        speeds[i] =
            (float)(measure(scale, "spare-direct", &bytes) * scale->hosts / pool->host_rate);
        pool->weights[i] = 0;
    }
}

static void leave_out_slow(const struct scale *scale, const struct peers *peers, float *speeds)
{
    const struct reducer_pool *pool = scale->pool;
    float sorted[MAX_REDUCERS];
    qsort(memcpy(sorted, speeds, sizeof sorted), pool->count, sizeof *sorted, compare_speeds);
    for (int i = 0; i < pool->count; i++) {
        if (speeds[i] >= SLOW * MIN(1, sorted[pool->count / 2]))
            continue;
        if (scale->team->members.rank == 0)
            say("warning: leaving out the reducer on %s: it has %.0f%% of a host's speed",
                peers_host_name(peers, peers_find(peers, pool->processes[i])), 100 * speeds[i]);
        speeds[i] = 0;
    }
}

/* One that is as fast as all hosts together shows only their speed. */
static float round_speed(float speed, int hosts)
{
    if (speed >= LEAST_ALIKE * hosts)
        return (float)hosts;
    if (speed >= LEAST_ALIKE && speed <= MOST_ALIKE)
        return 1;
    return speed > 0 ? exp2f(floorf(4 * log2f(speed)) / 4) : 0;
}

static bool crosses_leaves(const struct scale *scale)
{
    const struct hierarchy *hierarchy = scale->team->members.hierarchy;
    bool crosses = hierarchy->leaf_count > 1;
    for (int i = 0; i < scale->pool->count; i++)
        crosses |= scale->pool->locations[i].leaf != hierarchy->hosts[0].location.leaf;
    return crosses;
}

/* The plan often does not know the uplinks' width. Returns the better rate. */
static double try_uplinks(const struct scale *scale, size_t bytes)
{
    struct reducer_pool *pool = scale->pool;
    pool->wide_uplinks = true;
    double wide = measure(scale, "spare-direct", &bytes);
    if (!crosses_leaves(scale))
        return wide;
    pool->wide_uplinks = false;
    double planned = measure(scale, "", &bytes);
    pool->wide_uplinks = wide > NEARLY * planned;
    return fmax(wide, planned);
}

static bool weigh(const struct scale *scale, const struct peers *peers)
{
    struct reducer_pool *pool = scale->pool;
    size_t bytes = FEWEST_BYTES;
    float speeds[MAX_REDUCERS] = {0};
    double ring = measure_ring(scale, &bytes);
    if (ring == 0)
        return false;
    pool->host_rate = ring * 2 * (scale->hosts - 1) / scale->hosts;
    pool->host_count = scale->hosts;
    pool->wide_uplinks = true;
    measure_speeds(scale, bytes, speeds);
    leave_out_slow(scale, peers, speeds);
    for (int exact = 0; exact < 2; exact++) {
        for (int i = 0; i < pool->count; i++)
            pool->weights[i] = exact ? speeds[i] : round_speed(speeds[i], scale->hosts);
        if (scale->selection.forced[0] ||
            try_uplinks(scale, MIN(MOST_BYTES, 4 * bytes)) > LEAST_GAIN * ring)
            return true;
    }
    if (scale->team->members.rank == 0)
        say("the reducers make allreduce no faster here, so it goes on without them");
    return false;
}

bool spares_weigh(ct_group *team, const struct peers *peers)
{
    struct scale scale = {team, &team->world->reducers, team->runner.selection,
                          team->members.hierarchy->host_count, calloc(2, MOST_BYTES)};
    bool helps = slowest(&scale, scale.buffers ? 0 : 1) == 0 && weigh(&scale, peers);
    free(scale.buffers);
    return helps;
}
