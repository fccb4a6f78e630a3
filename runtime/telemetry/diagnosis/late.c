/* Late ranks. Waiting makes every rank's step equally long, but the late rank spends more of it
 * before the collective, and the others spend more of it inside. So each rank counts the time in
 * which it waits for nobody, and no two clocks are ever compared. */
#include <math.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "runtime/telemetry/median.h"
#include "topo/base/array.h"

/* In one window, a rank stands out if its excess passes all three of these. */
#define SHARE_OF_COMPUTATION 0.05
#define SHARE_OF_WINDOW 0.02
#define TIMES_THE_SPREAD 4

/* It is accused if it stands out for most of the run, or again and again. */
#define FEWEST_WINDOWS 4
#define MANY_WINDOWS 8
#define MOST_WINDOWS_BY_TIME 11
#define LEAST_STEADY_SECONDS 0.02
#define LEAST_EPISODE_SECONDS 2.0
#define LEAST_SHARE_OF_RUN 0.02
#define EPISODE_SHARE_OF_RUN 0.1
#define STANDARD_ERRORS 4 /* by which its mean excess must pass zero */

/* A rank that alone lacks a CPU is at fault. On a host where many do, that is chance. */
#define FEWEST_TO_BE_ALONE 4
#define TIMES_ANY_OTHER 10

/* One rank's timeline, among those that it can be compared with. */
struct compared_rank {
    const struct timeline *timeline;
    uint32_t record;
    int stage;
};

struct score {
    struct lateness lateness;
    double own, typical;                /* seconds of computation, in all windows */
    double clear_excess, clear_typical; /* in the windows where it stood out */
    double clear_unsure;                /* the part of that excess that may have been waiting */
    double episode, longest_episode;    /* of that excess */
    /* Sums over the windows, of its difference from the typical and the greater of the two. */
    double base, difference_squares, products, base_squares;
    int clear_windows;
};

struct rank_verdict {
    struct straggler verdict;
    double span; /* of its longest timeline */
    bool is_compared;
    bool is_covered; /* by collectives that span most of its run */
};

struct search {
    struct diagnosis *diagnosis;
    struct rank_verdict *ranks; /* by record */
    struct score *scores;       /* by member of one comparison, like `scratch` */
    double *scratch;
};

struct windows {
    int64_t stride;
    int count;
};

/* Members' records differ in age, and so in stride and length. */
static struct windows windows_in_common(const struct compared_rank *members, size_t count)
{
    int64_t stride = 1, last = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct timeline *timeline = members[i].timeline;
        stride = MAX(stride, timeline->stride);
        last = MIN(last, (timeline->count - 1) * timeline->stride);
    }
    /* Ranks are at different points of a step, so a window by time must hold several. */
    while (members->timeline->group == BY_TIME && last / stride > MOST_WINDOWS_BY_TIME)
        stride *= 2;
    return (struct windows){stride, (int)(MAX(0, last) / stride)};
}

static struct mark span_of(const struct timeline *timeline, struct windows windows, int window)
{
    int64_t step = windows.stride / timeline->stride;
    struct mark from = timeline->marks[window * step], to = timeline->marks[(window + 1) * step];
    return (struct mark){to.computing - from.computing, to.elapsed - from.elapsed,
                         MAX(0, to.preempted - from.preempted), MAX(0, to.unsure - from.unsure)};
}

static void paint(struct lateness *lateness, struct windows windows, int window, double share)
{
    double width = (double)LATENESS_COLUMNS / windows.count, from = window * width;
    for (int column = (int)from; column < LATENESS_COLUMNS && column < from + width; column++)
        lateness->shares[column] +=
            (float)(share * (MIN(column + 1, from + width) - MAX(column, from)));
}

/* The same ranks, over the same windows. */
struct comparison {
    const struct compared_rank *members;
    size_t count;
    struct windows windows;
    bool counts_preemption; /* as computation */
    double seconds;
};

static double computation_of(const struct comparison *comparison, size_t member, int window)
{
    struct mark span = span_of(comparison->members[member].timeline, comparison->windows, window);
    return comparison->counts_preemption ? span.computing : MAX(0, span.computing - span.preempted);
}

static void weigh_window(struct search *search, struct comparison *comparison, int window)
{
    double *scratch = search->scratch;
    for (size_t i = 0; i < comparison->count; i++)
        scratch[i] = span_of(comparison->members[i].timeline, comparison->windows, window).elapsed;
    double length = sort_for_median(scratch, comparison->count);
    for (size_t i = 0; i < comparison->count; i++)
        scratch[i] = computation_of(comparison, i, window);
    double typical = sort_for_median(scratch, comparison->count);
    for (size_t i = 0; i < comparison->count; i++)
        scratch[i] = fabs(scratch[i] - typical);
    double spread = sort_for_median(scratch, comparison->count);
    double bar = MAX(MAX(SHARE_OF_COMPUTATION * typical, SHARE_OF_WINDOW * length),
                     TIMES_THE_SPREAD * spread);

    comparison->seconds += length;
    for (size_t i = 0; i < comparison->count; i++) {
        struct score *score = &search->scores[i];
        double own = computation_of(comparison, i, window), excess = MAX(0, own - typical);
        score->own += own;
        score->typical += typical;
        score->lateness.seconds += excess;
        paint(&score->lateness, comparison->windows, window,
              excess > 0 ? excess / MAX(length, excess) : 0);
        double difference = own - typical, base = MAX(own, typical);
        score->base += base;
        score->difference_squares += difference * difference;
        score->products += difference * base;
        score->base_squares += base * base;
        /* One pause lies between two collectives, but may fill many windows by time. */
        if (excess <= bar || comparison->members->timeline->group != BY_TIME)
            score->episode = 0;
        if (excess > bar) {
            struct mark span =
                span_of(comparison->members[i].timeline, comparison->windows, window);
            score->clear_unsure += MIN(excess, span.unsure);
            score->episode += excess;
            score->longest_episode = MAX(score->longest_episode, score->episode);
            score->clear_excess += excess;
            score->clear_typical += typical;
            score->clear_windows++;
        }
    }
}

static void compare(struct search *search, struct comparison *comparison, bool counts_preemption)
{
    memset(search->scores, 0, comparison->count * sizeof *search->scores);
    comparison->counts_preemption = counts_preemption;
    comparison->seconds = 0;
    for (int window = 0; window < comparison->windows.count; window++)
        weigh_window(search, comparison, window);
}

static bool is_steady(const struct score *score)
{
    return score->clear_windows >= FEWEST_WINDOWS && score->clear_typical >= score->typical / 2 &&
           score->clear_excess >= LEAST_STEADY_SECONDS;
}

static bool stands_out(const struct score *score, const struct comparison *comparison)
{
    return score->clear_excess >= LEAST_SHARE_OF_RUN * comparison->seconds &&
           (is_steady(score) || score->clear_excess >= LEAST_EPISODE_SECONDS);
}

/* Windows differ in their work, so the test is on the ratio of the sums. */
static bool is_beyond_chance(const struct score *score, int windows)
{
    double difference = score->own - score->typical, ratio = difference / score->base;
    double residual = score->difference_squares - 2 * ratio * score->products +
                      ratio * ratio * score->base_squares;
    return windows > 1 &&
           difference >= STANDARD_ERRORS * sqrt(MAX(0, residual) * windows / (windows - 1));
}

static double preemption_of(const struct compared_rank *member)
{
    const struct timeline *timeline = member->timeline;
    return timeline->marks[timeline->count - 1].preempted - timeline->marks[0].preempted;
}

static bool alone_lacks_cpu(const struct comparison *comparison, size_t member)
{
    for (size_t i = 0; i < comparison->count; i++)
        if (i != member && TIMES_ANY_OTHER * preemption_of(&comparison->members[i]) >
                               preemption_of(&comparison->members[member]))
            return false;
    return comparison->count >= FEWEST_TO_BE_ALONE;
}

static const char *doubt_about(const struct comparison *comparison, const struct score *score,
                               size_t member)
{
    if (comparison->counts_preemption && !alone_lacks_cpu(comparison, member))
        return "it spent that time waiting for a CPU, on a busy host";
    if (comparison->members->timeline->group == BY_TIME && comparison->count == 2)
        return "two ranks without collectives may have different work";
    if (score->clear_unsure > score->clear_excess / 2)
        return "it may have been waiting then, by polling or in another thread";
    if (score->clear_excess - (is_steady(score) ? 0 : score->longest_episode) >=
        MAX(LEAST_EPISODE_SECONDS, EPISODE_SHARE_OF_RUN * comparison->seconds))
        return NULL;
    if (!is_steady(score) && score->clear_windows < MANY_WINDOWS)
        return "that was an episode, such as a checkpoint or other work that only this rank does";
    return is_beyond_chance(score, comparison->windows.count)
               ? NULL
               : "the ranks' times vary so much that this may be chance";
}

static bool is_judged_in(const struct search *search, const struct compared_rank *member)
{
    return member->timeline->group != BY_TIME || !search->ranks[member->record].is_covered;
}

/* Each of a rank's groups sees the same computation, so the worst counts, and not the sum. */
static void take_verdicts(struct search *search, const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const struct score *score = &search->scores[i];
        size_t index = comparison->members[i].record;
        if (!is_judged_in(search, &comparison->members[i]) || !stands_out(score, comparison))
            continue;
        struct straggler *old = &search->ranks[index].verdict;
        struct straggler verdict = {
            .part = {PART_RANK, -1, &search->diagnosis->report->records[index]},
            .cost = score->clear_excess,
            .doubt = doubt_about(comparison, score, i),
            .own = score->own,
            .typical = score->typical,
        };
        /* What stood out even without its waits for a CPU is not explained by them. */
        if (old->cost > 0 && verdict.doubt && comparison->counts_preemption)
            continue;
        if (old->cost == 0 ||
            (!old->doubt == !verdict.doubt ? verdict.cost > old->cost : !verdict.doubt))
            *old = verdict;
    }
}

static double span_of_run(const struct record *record)
{
    double longest = 0;
    for (size_t i = 0; i < record->timeline_count; i++) {
        const struct timeline *timeline = &record->timelines[i];
        if (timeline->count)
            longest = MAX(longest, timeline->marks[timeline->count - 1].elapsed -
                                       timeline->marks[0].elapsed);
    }
    return longest;
}

static void judge(struct search *search, const struct compared_rank *members, size_t count)
{
    struct diagnosis *diagnosis = search->diagnosis;
    struct comparison comparison = {members, count, windows_in_common(members, count), false, 0};
    if (count < 2 || comparison.windows.count == 0)
        return;
    compare(search, &comparison, false);
    take_verdicts(search, &comparison);
    bool is_enough = comparison.windows.count >= FEWEST_WINDOWS, has_preemption = false;
    for (size_t i = 0; i < count; i++) {
        size_t index = members[i].record;
        if (is_judged_in(search, &members[i]) &&
            search->scores[i].lateness.seconds > diagnosis->lateness[index].seconds)
            diagnosis->lateness[index] = search->scores[i].lateness;
        search->ranks[index].is_compared |= is_enough;
        has_preemption |= preemption_of(&members[i]) > 0;
    }
    if (has_preemption) {
        compare(search, &comparison, true);
        take_verdicts(search, &comparison);
    }
    for (size_t i = 0; i < count && is_enough; i++)
        search->ranks[members[i].record].is_covered |=
            2 * comparison.seconds >= search->ranks[members[i].record].span;
}

/* Timelines by time come last, as they serve only where collectives do not. */
static int order_by_comparison(const void *left, const void *right)
{
    const struct compared_rank *a = left, *b = right;
    if (a->timeline->group != b->timeline->group)
        return a->timeline->group > b->timeline->group ? -1 : 1;
    return (a->stage > b->stage) - (a->stage < b->stage);
}

static void judge_all(struct search *search, struct compared_rank *members, size_t count,
                      const int *stages)
{
    const struct report *report = search->diagnosis->report;
    for (size_t i = 0, at = 0; i < report->count; i++) {
        search->ranks[i].span = span_of_run(&report->records[i]);
        for (size_t j = 0; j < report->records[i].timeline_count; j++)
            members[at++] = (struct compared_rank){&report->records[i].timelines[j], i, stages[i]};
    }
    qsort(members, count, sizeof *members, order_by_comparison);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order_by_comparison(&members[first], &members[end]) == 0)
            end++;
        judge(search, members + first, MIN(end - first, report->count));
    }
}

int diagnosis_find_late(struct diagnosis *diagnosis)
{
    const struct report *report = diagnosis->report;
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->records[i].timeline_count;
    if (count == 0)
        return 0;
    struct compared_rank *members = calloc(count, sizeof *members);
    int *stages = diagnosis_find_stages(report);
    struct search search = {diagnosis, .ranks = calloc(report->count, sizeof *search.ranks),
                            .scores = calloc(report->count, sizeof *search.scores),
                            .scratch = calloc(report->count, sizeof *search.scratch)};
    int result = members && stages && search.ranks && search.scores && search.scratch ? 0 : -1;
    if (result == 0)
        judge_all(&search, members, count, stages);
    for (size_t i = 0; i < report->count && result == 0; i++) {
        diagnosis->ranks_compared += search.ranks[i].is_compared;
        if (search.ranks[i].verdict.cost > 0)
            result = diagnosis_accuse(diagnosis, &search.ranks[i].verdict);
    }
    free(members);
    free(stages);
    free(search.ranks);
    free(search.scores);
    free(search.scratch);
    return result;
}
