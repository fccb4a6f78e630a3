#include "runtime/report/recording/tally.h"

#include "topo/base/array.h"
#include "topo/base/clock.h"

/* A bin is a small floating-point number: a shift, and the bits that follow the highest one. */
static int bin_of(uint64_t nanoseconds)
{
    int shift = MAX(0, size_class_of(nanoseconds) - 1 - TALLY_BIN_BITS);
    return (int)MIN(((uint64_t)shift << TALLY_BIN_BITS) + (nanoseconds >> shift), TALLY_BINS - 1);
}

static double middle_of(int bin)
{
    int shift = MAX(0, (bin >> TALLY_BIN_BITS) - 1);
    return (bin - (shift << TALLY_BIN_BITS) + 0.5) * (double)(UINT64_C(1) << shift);
}

void tally_add(struct tally *tally, uint64_t bytes, uint64_t nanoseconds)
{
    counter_add(&tally->calls, 1);
    counter_add(&tally->bytes, bytes);
    counter_add(&tally->nanoseconds, nanoseconds);
    counter_add(&tally->bins[bin_of(nanoseconds)], 1);
    if (nanoseconds > counter_get(&tally->longest))
        counter_set(&tally->longest, nanoseconds);
}

int tally_merge(struct tally **list, const struct tally *from)
{
    struct tally *to = *list;
    if (counter_get(&from->calls) == 0)
        return 0;
    while (to && (to->collective != from->collective || to->ranks != from->ranks ||
                  to->size_class != from->size_class))
        to = to->next;
    if (!to) {
        if (!(to = malloc(sizeof *to)))
            return -1;
        *to = (struct tally){from->collective, from->ranks, from->size_class, .next = *list};
        *list = to;
    }
    counter_add(&to->calls, counter_get(&from->calls));
    counter_add(&to->bytes, counter_get(&from->bytes));
    counter_add(&to->nanoseconds, counter_get(&from->nanoseconds));
    counter_set(&to->longest, MAX(counter_get(&to->longest), counter_get(&from->longest)));
    for (int bin = 0; bin < TALLY_BINS; bin++)
        counter_add(&to->bins[bin], counter_get(&from->bins[bin]));
    return 0;
}

void tally_free_list(struct tally *list)
{
    for (struct tally *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static double quantile(const struct tally *tally, double share)
{
    double wanted = share * (double)counter_get(&tally->calls), seen = 0;
    int bin = 0;
    for (; bin < TALLY_BINS - 1; bin++) {
        seen += (double)counter_get(&tally->bins[bin]);
        if (seen >= wanted)
            break;
    }
    return MIN(middle_of(bin), (double)counter_get(&tally->longest)) / SECOND;
}

struct operation tally_summarise(const struct tally *tally)
{
    uint64_t calls = counter_get(&tally->calls);
    return (struct operation){
        .collective = tally->collective,
        .ranks = tally->ranks,
        .bytes = (double)counter_get(&tally->bytes) / (double)calls,
        .calls = (int64_t)calls,
        .seconds = (double)counter_get(&tally->nanoseconds) / SECOND,
        .p50 = quantile(tally, 0.5),
        .p99 = quantile(tally, 0.99),
        .longest = (double)counter_get(&tally->longest) / SECOND,
    };
}
