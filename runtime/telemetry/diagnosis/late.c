/* Late ranks. Waiting makes every rank's step equally long, but the late rank spends more of it
 * before the collective, and the others spend more of it inside. So each rank counts its arrivals
 * from the end of the call before, and no two clocks are ever compared. */
#include <math.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "runtime/telemetry/median.h"
#include "topo/base/array.h"

/* In one window, a rank stands out if its excess passes all three of these. */
#define SHARE_OF_COMPUTATION 0.05
#define SHARE_OF_WINDOW 0.02
#define TIMES_THE_SPREAD 4

/* It is accused if it stands out for most of the run, or for long. */
#define FEWEST_WINDOWS 4
#define LEAST_STEADY_SECONDS 0.02
#define LEAST_EPISODE_SECONDS 2.0
#define LEAST_SHARE_OF_RUN 0.02

/* One rank in one group. */
struct membership {
    const struct timeline *timeline;
    size_t record;
    struct lateness lateness;
    double own, typical;                /* seconds of computation, in all windows */
    double clear_excess, clear_typical; /* in the windows where it stood out */
    int clear_windows;
};

struct windows {
    int64_t stride;
    int count;
};

/* Members' records differ in age, and so in stride and length. */
static struct windows windows_in_common(const struct membership *members, size_t count)
{
    int64_t stride = 1, last = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct timeline *timeline = members[i].timeline;
        stride = MAX(stride, timeline->stride);
        last = MIN(last, (timeline->count - 1) * timeline->stride);
    }
    return (struct windows){stride, (int)(last / stride)};
}

static struct mark span_of(const struct timeline *timeline, struct windows windows, int window)
{
    int64_t step = windows.stride / timeline->stride;
    struct mark from = timeline->marks[window * step], to = timeline->marks[(window + 1) * step];
    return (struct mark){to.computing - from.computing, to.elapsed - from.elapsed};
}

static void paint(struct lateness *lateness, struct windows windows, int window, double share)
{
    double width = (double)LATENESS_COLUMNS / windows.count, from = window * width;
    for (int column = (int)from; column < LATENESS_COLUMNS && column < from + width; column++)
        lateness->shares[column] +=
            (float)(share * (MIN(column + 1, from + width) - MAX(column, from)));
}

/* Returns the window's length in seconds. */
static double weigh_window(struct membership *members, size_t count, struct windows windows,
                           int window, double *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = span_of(members[i].timeline, windows, window).elapsed;
    double length = sort_for_median(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = span_of(members[i].timeline, windows, window).computing;
    double typical = sort_for_median(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = fabs(scratch[i] - typical);
    double spread = sort_for_median(scratch, count);
    double bar = MAX(MAX(SHARE_OF_COMPUTATION * typical, SHARE_OF_WINDOW * length),
                     TIMES_THE_SPREAD * spread);

    for (struct membership *member = members; member < members + count; member++) {
        double own = span_of(member->timeline, windows, window).computing;
        double excess = MAX(0, own - typical);
        member->own += own;
        member->typical += typical;
        member->lateness.seconds += excess;
        paint(&member->lateness, windows, window, excess > 0 ? excess / MAX(length, excess) : 0);
        if (excess > bar) {
            member->clear_excess += excess;
            member->clear_typical += typical;
            member->clear_windows++;
        }
    }
    return length;
}

static bool is_guilty(const struct membership *member, double run)
{
    bool steady = member->clear_windows >= FEWEST_WINDOWS &&
                  member->clear_typical >= member->typical / 2 &&
                  member->clear_excess >= LEAST_STEADY_SECONDS;
    return member->clear_excess >= LEAST_SHARE_OF_RUN * run &&
           (steady || member->clear_excess >= LEAST_EPISODE_SECONDS);
}

/* Each of a rank's groups sees the same computation, so the worst counts, and not the sum. */
static void judge_group(struct diagnosis *diagnosis, struct membership *members, size_t count,
                        struct straggler *verdicts, double *scratch)
{
    struct windows windows = windows_in_common(members, count);
    double run = 0;
    for (int window = 0; window < windows.count; window++)
        run += weigh_window(members, count, windows, window, scratch);
    for (const struct membership *member = members; member < members + count; member++) {
        size_t index = member->record;
        if (member->lateness.seconds > diagnosis->lateness[index].seconds)
            diagnosis->lateness[index] = member->lateness;
        if (is_guilty(member, run) && member->clear_excess > verdicts[index].cost)
            verdicts[index] = (struct straggler){
                .part = {PART_RANK, &diagnosis->report->records[index], -1},
                .cost = member->clear_excess,
                .own = member->own,
                .typical = member->typical,
            };
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct membership *a = left, *b = right;
    return (a->timeline->group > b->timeline->group) - (a->timeline->group < b->timeline->group);
}

int diagnosis_find_late(struct diagnosis *diagnosis)
{
    const struct report *report = diagnosis->report;
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++)
        count += report->records[i].timeline_count;
    if (count == 0)
        return 0;
    struct membership *members = calloc(count, sizeof *members);
    struct straggler *verdicts = calloc(report->count, sizeof *verdicts);
    double *scratch = calloc(count, sizeof *scratch);
    int result = members && verdicts && scratch ? 0 : -1;
    if (result == 0) {
        for (size_t i = 0, at = 0; i < report->count; i++)
            for (size_t j = 0; j < report->records[i].timeline_count; j++)
                members[at++] = (struct membership){&report->records[i].timelines[j], .record = i};
        qsort(members, count, sizeof *members, compare_groups);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && compare_groups(&members[first], &members[end]) == 0)
                end++;
            judge_group(diagnosis, members + first, end - first, verdicts, scratch);
        }
    }
    for (size_t i = 0; i < report->count && result == 0; i++)
        if (verdicts[i].cost > 0)
            result = diagnosis_accuse(diagnosis, &verdicts[i]);
    free(members);
    free(verdicts);
    free(scratch);
    return result;
}
