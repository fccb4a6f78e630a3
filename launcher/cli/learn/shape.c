/* Finds the grid of ranks whose axes carry most of a job's bytes. Groups with evenly spaced ranks,
 * and sends over one distance, each suggest an axis. Communicators have no names, so the axes are
 * called as Megatron orders them; with their weights given, only pp and ep differ from the rest. */
#include <math.h>

#include "launcher/cli/learn/learn.h"
#include "topo/base/array.h"

#define MOST_CANDIDATES 48
#define MOST_DISTANCES 16
#define LEAST_SHARE 0.5
#define LIGHTEST_WEIGHT 10

/* Bytes are those of all ranks. */
struct candidate {
    int stride, size;
    double ring, alltoall, chain;
};

struct grid {
    int count;
    struct candidate axes[AXIS_EP];
    double bytes;
};

struct survey {
    const struct report *report; /* record i is of rank i */
    int ranks;
    double total;
    int count;
    struct candidate candidates[MOST_CANDIDATES + 1]; /* the last takes what finds no room */
    struct candidate experts;
};

static struct candidate *candidate_of(struct survey *survey, int stride, int size)
{
    int at = 0;
    while (at < survey->count &&
           (survey->candidates[at].stride != stride || survey->candidates[at].size != size))
        at++;
    if (at == survey->count && at < MOST_CANDIDATES)
        survey->candidates[survey->count++] = (struct candidate){.stride = stride, .size = size};
    return &survey->candidates[at];
}

/* 0 unless the group is one line of a grid of `ranks`. */
static int stride_of(const struct report_group *group, int ranks)
{
    int low = INT_MAX, high = 0;
    for (int i = 0; i < group->count; i++) {
        low = MIN(low, group->members[i].record->rank);
        high = MAX(high, group->members[i].record->rank);
    }
    if (group->size < 2 || group->count < group->size || (high - low) % (group->size - 1))
        return 0;
    int stride = (high - low) / (group->size - 1);
    for (int i = 0; stride && i < group->count; i++)
        if ((group->members[i].record->rank - low) % stride)
            return 0;
    return stride && low / stride % group->size == 0 && ranks % (stride * group->size) == 0 ? stride
                                                                                            : 0;
}

/* NCCL's all-to-all is a send to every member. A pipeline's first stage has two peers at most. */
static bool sends_to_all(const struct report_group *group, int stride)
{
    const struct record *first = group->members[0].record;
    int span = stride * group->size, peers = 0;
    for (size_t i = 0; i < first->sent_count; i++) {
        int peer = first->sent[i].peer;
        peers += peer != first->rank && peer / span == first->rank / span &&
                 (peer - first->rank) % stride == 0;
    }
    return group->bytes[SEND_RECV] && group->size > 3 && peers == group->size - 1;
}

static void add_groups(struct survey *survey, const struct report_groups *groups)
{
    for (size_t at = 0; at < groups->count; at++) {
        const struct report_group *group = &groups->items[at];
        double ring = group_ring_bytes(group) * group->size;
        double alltoall = group_alltoall_bytes(group) * group->size;
        int stride = stride_of(group, survey->ranks);
        survey->total += group->size > 1 ? ring + alltoall : 0;
        if (!stride)
            continue;
        for (int i = sends_to_all(group, stride) ? group->count : 0; i-- > 0;)
            alltoall += (double)group->members[i].membership->bytes[SEND_RECV];
        if (ring + alltoall == 0)
            continue;
        struct candidate *candidate = candidate_of(survey, stride, group->size);
        candidate->ring += ring;
        candidate->alltoall += alltoall;
    }
    for (int i = 0; i < survey->count; i++)
        if (survey->candidates[i].alltoall > survey->experts.alltoall)
            survey->experts = survey->candidates[i];
}

/* How far a send goes; 0 if it stays within a group of experts, or fits no grid. */
static int distance_of(const struct survey *survey, int rank, int peer)
{
    int span = survey->experts.stride * survey->experts.size, distance = abs(peer - rank);
    if (span && rank / span == peer / span && distance % survey->experts.stride == 0)
        return 0;
    return distance && survey->ranks % distance == 0 ? distance : 0;
}

/* The fewest stages, `distance` apart, that no such send leaves. Sets `*bytes` to their sum. */
static int count_stages(const struct survey *survey, int distance, double *bytes)
{
    int stages = survey->ranks / distance;
    for (int size = 2; size < stages; size++) {
        bool leaves = stages % size != 0;
        for (int rank = 0; !leaves && rank < survey->ranks; rank++) {
            const struct record *record = &survey->report->records[rank];
            for (size_t i = 0; i < record->sent_count; i++)
                leaves |= distance_of(survey, rank, record->sent[i].peer) == distance &&
                          rank / (distance * size) != record->sent[i].peer / (distance * size);
        }
        stages = leaves ? stages : size;
    }
    *bytes = 0;
    for (int rank = 0; rank < survey->ranks; rank++) {
        const struct record *record = &survey->report->records[rank];
        for (size_t i = 0; i < record->sent_count; i++) {
            int apart = abs(record->sent[i].peer - rank);
            /* An interleaved pipeline, like ring attention, also goes from its end to its start. */
            if (distance_of(survey, rank, record->sent[i].peer) == distance ||
                (stages > 2 && apart == (stages - 1) * distance))
                *bytes += (double)record->sent[i].bytes;
        }
    }
    return stages;
}

static void add_sends(struct survey *survey)
{
    int distances[MOST_DISTANCES], count = 0;
    for (int rank = 0; rank < survey->ranks; rank++) {
        const struct record *record = &survey->report->records[rank];
        for (size_t i = 0; i < record->sent_count; i++) {
            int distance = distance_of(survey, rank, record->sent[i].peer), at = 0;
            survey->total += record->sent[i].peer == rank ? 0 : (double)record->sent[i].bytes;
            while (at < count && distances[at] != distance)
                at++;
            if (distance && at == count && count < MOST_DISTANCES)
                distances[count++] = distance;
        }
    }
    for (int i = 0; i < count; i++) {
        double bytes;
        int stages = count_stages(survey, distances[i], &bytes);
        candidate_of(survey, distances[i], stages)->chain += bytes;
    }
}

static bool append(struct grid *grid, struct candidate axis)
{
    if (axis.size < 2)
        return true;
    if (grid->count == AXIS_EP)
        return false;
    grid->axes[grid->count++] = axis;
    grid->bytes += axis.ring + axis.chain;
    return true;
}

/* The slowest axis that sends more than it reduces, or -1. */
static int find_pipeline(const struct grid *grid)
{
    int at = grid->count - 1;
    while (at >= 0 && grid->axes[at].chain <= grid->axes[at].ring)
        at--;
    return at;
}

/* `grid` covers runs of `stride` ranks so far. What lies between two axes is one without traffic.
 */
static void extend(const struct survey *survey, const struct grid *grid, int stride,
                   struct grid *best)
{
    struct grid whole = *grid;
    if (append(&whole, (struct candidate){.stride = stride, .size = survey->ranks / stride}) &&
        (whole.count < AXIS_EP || find_pipeline(&whole) >= 0) &&
        (!best->count || whole.bytes > best->bytes))
        *best = whole;
    for (int i = 0; i < survey->count; i++) {
        struct candidate axis = survey->candidates[i];
        struct grid longer = *grid;
        if (axis.stride % stride == 0 && axis.ring + axis.chain > 0 &&
            append(&longer, (struct candidate){.stride = stride, .size = axis.stride / stride}) &&
            append(&longer, axis))
            extend(survey, &longer, axis.stride * axis.size, best);
    }
}

static bool is_within_a_host(const struct survey *survey, const struct candidate *axis)
{
    const struct record *records = survey->report->records;
    return axis->stride == 1 && !strcmp(records[0].host, records[axis->size - 1].host);
}

/* Sets `bytes` to what each pair of an axis exchanges. */
static struct shape name_axes(const struct survey *survey, const struct grid *grid,
                              double bytes[AXIS_COUNT])
{
    struct shape shape = {.factor_count = grid->count};
    int pipeline = find_pipeline(grid), rings = grid->count - (pipeline >= 0);
    for (int i = 0, ring = 0; i < grid->count; i++) {
        const struct candidate *found = &grid->axes[i];
        bool lone_tensor = rings == 1 && grid->count > 1 && is_within_a_host(survey, found);
        enum axis axis = i == pipeline       ? AXIS_PP
                         : lone_tensor       ? AXIS_TP
                         : ring == rings - 1 ? AXIS_DP
                         : ring              ? AXIS_CP
                                             : AXIS_TP;
        ring += i != pipeline;
        shape.factors[i] = axis;
        shape.size[axis] = found->size;
        bytes[axis] = (found->ring + found->chain) / survey->ranks * found->size /
                      (found->size - (axis == AXIS_PP));
    }
    struct shape fitted;
    int span = survey->experts.stride * survey->experts.size;
    shape.size[AXIS_EP] = span;
    if (shape_fit(&shape, survey->ranks, "ranks", &fitted, NULL) < 0 ||
        (pipeline >= 0 && span > grid->axes[pipeline].stride))
        shape.size[AXIS_EP] = 0;
    bytes[AXIS_EP] = shape.size[AXIS_EP] ? survey->experts.alltoall / survey->ranks : 0;
    return shape;
}

static void write_spec(const struct shape *shape, const double bytes[AXIS_COUNT],
                       char spec[LEARNED_SPEC_SIZE])
{
    double lightest = INFINITY, heaviest = 0;
    int axes = shape->factor_count + (shape->size[AXIS_EP] > 0);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        lightest = bytes[axis] > 0 ? MIN(lightest, bytes[axis]) : lightest;
        heaviest = MAX(heaviest, bytes[axis]);
    }
    double scale = MIN(LIGHTEST_WEIGHT / lightest, SHAPE_MAX_WEIGHT / heaviest);
    size_t used = strlen(shape_format(shape, spec));
    for (int i = 0; axes > 1 && i < axes; i++) {
        enum axis axis = i < shape->factor_count ? shape->factors[i] : AXIS_EP;
        used += snprintf(spec + used, LEARNED_SPEC_SIZE - used, ",%s-weight=%ld", axis_names[axis],
                         MAX(1, lround(bytes[axis] * scale)));
    }
}

struct learned_shape learn_shape(const struct job_traffic *job)
{
    struct survey survey = {.report = job->report, .ranks = (int)job->ranks};
    struct learned_shape learned = {0};
    struct grid grid = {0};
    double bytes[AXIS_COUNT] = {0}, ring = 0;
    add_groups(&survey, &job->groups);
    add_sends(&survey);
    extend(&survey, &(struct grid){0}, 1, &grid);
    struct shape shape = name_axes(&survey, &grid, bytes);
    for (int i = 0; i < grid.count; i++)
        ring += grid.axes[i].ring;
    /* An MPI program's mesh is no pipeline, and one ring is what it gets anyway. */
    bool telling = job->report->records[0].uses_nccl || (grid.count > 1 && ring > grid.bytes / 2);
    if (survey.total > 0)
        learned.share = MIN(1, (grid.bytes + bytes[AXIS_EP] * survey.ranks) / survey.total);
    if (telling && learned.share >= LEAST_SHARE)
        write_spec(&shape, bytes, learned.spec);
    return learned;
}
