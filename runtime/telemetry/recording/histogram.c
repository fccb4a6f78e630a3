#include "runtime/telemetry/recording/histogram.h"

#include "topo/base/array.h"
#include "topo/base/clock.h"

/* A bin is a small floating-point number: a shift, and the bits that follow the highest one. */
static int bin_of(uint64_t nanoseconds)
{
    int shift = MAX(0, size_class_of(nanoseconds) - 1 - HISTOGRAM_BIN_BITS);
    return (int)MIN(((uint64_t)shift << HISTOGRAM_BIN_BITS) + (nanoseconds >> shift),
                    HISTOGRAM_BINS - 1);
}

static double middle_of(int bin)
{
    int shift = MAX(0, (bin >> HISTOGRAM_BIN_BITS) - 1);
    return (bin - (shift << HISTOGRAM_BIN_BITS) + 0.5) * (double)(UINT64_C(1) << shift);
}

void histogram_add(struct histogram *histogram, uint64_t bytes, uint64_t nanoseconds)
{
    counter_add(&histogram->calls, 1);
    counter_add(&histogram->bytes, bytes);
    counter_add(&histogram->nanoseconds, nanoseconds);
    counter_add(&histogram->bins[bin_of(nanoseconds)], 1);
    if (nanoseconds > counter_get(&histogram->longest))
        counter_set(&histogram->longest, nanoseconds);
}

static int merge(struct histogram **list, const struct histogram *from)
{
    struct histogram *to = *list;
    if (counter_get(&from->calls) == 0)
        return 0;
    while (to && (to->collective != from->collective || to->ranks != from->ranks ||
                  to->hosts != from->hosts || to->size_class != from->size_class))
        to = to->next;
    if (!to) {
        if (!(to = malloc(sizeof *to)))
            return -1;
        *to = (struct histogram){from->collective, from->ranks, from->hosts, from->size_class,
                                 .next = *list};
        *list = to;
    }
    counter_add(&to->calls, counter_get(&from->calls));
    counter_add(&to->bytes, counter_get(&from->bytes));
    counter_add(&to->nanoseconds, counter_get(&from->nanoseconds));
    counter_set(&to->longest, MAX(counter_get(&to->longest), counter_get(&from->longest)));
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        counter_add(&to->bins[bin], counter_get(&from->bins[bin]));
    return 0;
}

int histogram_merge_list(struct histogram **list, const struct histogram *from)
{
    int result = 0;
    for (; from; from = from->next)
        result |= merge(list, from);
    return result;
}

void histogram_free_list(struct histogram *list)
{
    for (struct histogram *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static double quantile(const struct histogram *histogram, double share)
{
    double wanted = share * (double)counter_get(&histogram->calls), seen = 0;
    int bin = 0;
    for (; bin < HISTOGRAM_BINS - 1; bin++) {
        seen += (double)counter_get(&histogram->bins[bin]);
        if (seen >= wanted)
            break;
    }
    return MIN(middle_of(bin), (double)counter_get(&histogram->longest)) / SECOND;
}

struct operation histogram_summarise(const struct histogram *histogram)
{
    uint64_t calls = counter_get(&histogram->calls);
    return (struct operation){
        .collective = histogram->collective,
        .ranks = histogram->ranks,
        .hosts = histogram->hosts,
        .bytes = MIN((double)counter_get(&histogram->bytes) / (double)calls, MOST_COUNT),
        .calls = (int64_t)calls,
        .seconds = MIN((double)counter_get(&histogram->nanoseconds) / SECOND, MOST_SECONDS),
        .p50 = quantile(histogram, 0.5),
        .p99 = quantile(histogram, 0.99),
        .longest = (double)counter_get(&histogram->longest) / SECOND,
    };
}
