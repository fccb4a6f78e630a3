#include "runtime/telemetry/recording/kernel_clock.h"

void kernel_clock_init(struct kernel_clock *clock)
{
    pthread_mutex_init(&clock->lock, NULL);
    timeline_init(&clock->by_time, BY_TIME);
}

static struct kernel_span *span_at(struct kernel_clock *clock, size_t index)
{
    return &clock->spans[index % RECENT_SPANS];
}

/* Spans [from, to) touch the kernel, and become one with it. Mostly there are none, at the end. */
static void insert(struct kernel_clock *clock, struct kernel_span kernel)
{
    if (clock->end - clock->first == RECENT_SPANS)
        clock->floor = span_at(clock, clock->first++)->end;
    kernel.start = MAX(kernel.start, clock->floor);
    if (kernel.end < kernel.start)
        return;
    size_t to = clock->end;
    while (to > clock->first && span_at(clock, to - 1)->start > kernel.end)
        to--;
    size_t from = to;
    for (; from > clock->first && span_at(clock, from - 1)->end >= kernel.start; from--) {
        struct kernel_span old = *span_at(clock, from - 1);
        clock->covered -= old.end - old.start;
        kernel = (struct kernel_span){MIN(kernel.start, old.start), MAX(kernel.end, old.end)};
    }
    size_t later = clock->end - to;
    for (size_t i = 0; i < later; i++) {
        size_t offset = from == to ? later - 1 - i : i;
        *span_at(clock, from + 1 + offset) = *span_at(clock, to + offset);
    }
    *span_at(clock, from) = kernel;
    clock->end = from + 1 + later;
    clock->covered += kernel.end - kernel.start;
}

static struct mark mark_at(struct kernel_clock *clock, int64_t time)
{
    int64_t covered = clock->covered, elapsed = MAX(0, time - clock->origin);
    for (size_t i = clock->end; i > clock->first && span_at(clock, i - 1)->end > time; i--)
        covered -= span_at(clock, i - 1)->end - MAX(time, span_at(clock, i - 1)->start);
    return (struct mark){(double)MAX(0, elapsed - covered) / SECOND, (double)elapsed / SECOND, 0,
                         0};
}

void kernel_clock_add(struct kernel_clock *clock, struct kernel_span kernel, struct mark *mark)
{
    pthread_mutex_lock(&clock->lock);
    /* Ranks start at different times, but their first kernels end together. */
    if (clock->end == 0)
        clock->origin = clock->floor = kernel.end;
    insert(clock, kernel);
    int64_t ticks = (kernel.end - clock->origin) / TIMELINE_TICK;
    for (int64_t tick; (tick = timeline_next(&clock->by_time)) <= ticks;)
        timeline_add(&clock->by_time, mark_at(clock, clock->origin + tick * TIMELINE_TICK));
    if (mark)
        *mark = mark_at(clock, kernel.end);
    pthread_mutex_unlock(&clock->lock);
}

int kernel_clock_copy_timeline(struct kernel_clock *clock, struct record *record)
{
    pthread_mutex_lock(&clock->lock);
    int result = timeline_copy(&clock->by_time.timeline, record);
    pthread_mutex_unlock(&clock->lock);
    return result;
}
