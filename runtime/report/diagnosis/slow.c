/* Slow NICs and uplinks. A link's rate is its bytes over the time that they were on their way. A
 * part is slow if most of the traffic through it, in and out, is slower than similar traffic that
 * avoids it. Links between leaves are only compared with each other, so a spine that is
 * oversubscribed by design accuses nobody. */
#include <math.h>

#include "runtime/report/diagnosis/diagnosis.h"
#include "runtime/report/statistics.h"
#include "topo/base/array.h"

#define LEAST_BYTES (256 << 10) /* less says more about latency than about bandwidth */
#define SIMILAR_VOLUME 1.25
#define SHARE_OF_TRAFFIC 0.7
#define LEAST_SECONDS 0.02
#define LEAST_SHARE_OF_RUN 0.02

/* How far below the typical rate a flow must be to count as slow. Less will do where the job's
 * flows agree closely and many of them pass the part. */
#define LEAST_SHORTFALL 0.12
#define ENOUGH_SHORTFALL 0.25
#define TIMES_THE_SPREAD 10
#define FLOWS_FOR_A_SPREAD 12

struct flow {
    const struct link *link;
    const struct record *from, *to; /* `to` is some rank of the peer's host */
    size_t class_first, class_size; /* the flows that it can be compared with */
    double explained_rate;          /* that of an accused part on its way; 0 if there is none */
};

/* One flow's passage through one part. */
struct passage {
    struct part part;
    size_t flow;
    bool leaves;
};

struct suspect {
    const struct passage *passages;
    size_t count;
    struct straggler verdict;
    double delay; /* summed over its flows */
};

struct search {
    const struct report *report;
    const struct record **by_host;
    struct flow *flows; /* by class, then by rate */
    struct passage *passages;
    struct suspect *suspects;
    double spread; /* of the flows' rates around those of their classes, as a share */
    size_t flow_count, passage_count, suspect_count, suspect_capacity;
};

/* ---- Flows, and the parts that they pass ---- */

static int compare_hosts(const void *left, const void *right)
{
    return strcmp((*(const struct record *const *)left)->host,
                  (*(const struct record *const *)right)->host);
}

static const struct record *record_on(const struct search *search, const char *host)
{
    struct record wanted = {0}, *key = &wanted;
    memcpy(wanted.host, host, sizeof wanted.host);
    const struct record **found =
        bsearch(&key, search->by_host, search->report->count, sizeof key, compare_hosts);
    return found ? *found : NULL;
}

static bool crosses_leaves(const struct record *from, const struct record *to)
{
    return from->leaf >= 0 && to->leaf >= 0 && from->leaf != to->leaf;
}

static int compare_volumes(const void *left, const void *right)
{
    const struct flow *a = left, *b = right;
    int order = crosses_leaves(a->from, a->to) - crosses_leaves(b->from, b->to);
    return order ? order : (a->link->bytes > b->link->bytes) - (a->link->bytes < b->link->bytes);
}

static int compare_rates(const void *left, const void *right)
{
    const struct flow *a = left, *b = right;
    double rate_a = link_rate(a->link), rate_b = link_rate(b->link);
    return (rate_a > rate_b) - (rate_a < rate_b);
}

/* Flows that share a NIC divide its rate by their volumes, so volume is part of being alike. */
static bool is_like(const struct flow *larger, const struct flow *smaller)
{
    return crosses_leaves(larger->from, larger->to) == crosses_leaves(smaller->from, smaller->to) &&
           (double)larger->link->bytes <= SIMILAR_VOLUME * (double)smaller->link->bytes;
}

static void list_flows(struct search *search)
{
    struct flow *flows = search->flows;
    size_t count = 0;
    for (size_t i = 0; i < search->report->count; i++) {
        const struct record *from = &search->report->records[i];
        for (size_t j = 0; j < from->link_count; j++) {
            const struct link *link = &from->links[j];
            const struct record *to = record_on(search, link->peer_host);
            if (to && link->bytes >= LEAST_BYTES && link->busy > 0 && !link->lost)
                flows[count++] = (struct flow){.link = link, .from = from, .to = to};
        }
    }
    qsort(flows, count, sizeof *flows, compare_volumes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && is_like(&flows[end], &flows[first]))
            end++;
        qsort(flows + first, end - first, sizeof *flows, compare_rates);
        for (size_t i = first; i < end; i++) {
            flows[i].class_first = first;
            flows[i].class_size = end - first;
        }
    }
    search->flow_count = count;
}

static int compare_parts(const struct part *a, const struct part *b)
{
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    if (a->rail != b->rail)
        return a->rail - b->rail;
    if (a->kind == PART_UPLINK)
        return a->record->leaf - b->record->leaf;
    return strcmp(a->record->host, b->record->host);
}

static int compare_passages(const void *left, const void *right)
{
    const struct passage *a = left, *b = right;
    int order = compare_parts(&a->part, &b->part);
    return order ? order : (a->flow > b->flow) - (a->flow < b->flow);
}

static void list_passages(struct search *search)
{
    struct passage *next = search->passages;
    for (size_t i = 0; i < search->flow_count; i++) {
        const struct flow *flow = &search->flows[i];
        enum part_kind last = crosses_leaves(flow->from, flow->to) ? PART_UPLINK : PART_NIC;
        for (enum part_kind kind = PART_NIC; kind <= last; kind++) {
            *next++ = (struct passage){{kind, flow->from, flow->link->rail}, i, true};
            *next++ = (struct passage){{kind, flow->to, flow->link->rail}, i, false};
        }
    }
    search->passage_count = next - search->passages;
    qsort(search->passages, search->passage_count, sizeof *next, compare_passages);
}

/* ---- Evidence ---- */

/* The median rate of a class without the flows of `own`, which are all in it; 0 if none is left. */
static double typical_rate(const struct search *search, const struct passage *own, size_t count)
{
    const struct flow *flow = &search->flows[own->flow];
    if (count >= flow->class_size)
        return 0;
    size_t middle = flow->class_first + (flow->class_size - count - 1) / 2;
    for (size_t i = 0; i < count; i++)
        middle += own[i].flow <= middle;
    return link_rate(search->flows[middle].link);
}

static double measure_spread(const struct search *search, double *scratch)
{
    if (search->flow_count < FLOWS_FOR_A_SPREAD)
        return INFINITY;
    for (size_t i = 0; i < search->flow_count; i++) {
        const struct flow *flow = &search->flows[i];
        double middle = link_rate(search->flows[flow->class_first + flow->class_size / 2].link);
        scratch[i] = flow->class_size > 2 ? fabs(link_rate(flow->link) / middle - 1) : INFINITY;
    }
    return sort_for_median(scratch, search->flow_count);
}

/* Noise falls with the square root of the number of flows. */
static double shortfall_needed(double spread, size_t flows)
{
    double needed = TIMES_THE_SPREAD * spread / sqrt((double)flows);
    return MAX(LEAST_SHORTFALL, MIN(ENOUGH_SHORTFALL, needed));
}

struct evidence {
    double shortfall;
    double bytes;                    /* of the flows that could be compared */
    double slow_bytes, busy, needed; /* of the slow ones; `needed` is at the typical rate */
    double longest_delay;
};

static void weigh_class(const struct search *search, const struct passage *own, size_t count,
                        struct evidence *evidence)
{
    double typical = typical_rate(search, own, count);
    for (size_t i = 0; i < count && typical > 0; i++) {
        const struct link *link = search->flows[own[i].flow].link;
        double bytes = (double)link->bytes, needed = bytes / typical;
        evidence->bytes += bytes;
        if (link_rate(link) >= (1 - evidence->shortfall) * typical)
            continue;
        evidence->slow_bytes += bytes;
        evidence->busy += link->busy;
        evidence->needed += needed;
        evidence->longest_delay = MAX(evidence->longest_delay, link->busy - needed);
    }
}

/* A rank that sends through the part knows its NIC's name. */
static struct part part_as_sender_sees_it(const struct passage *passages, size_t count)
{
    const struct passage *best = passages;
    for (const struct passage *passage = passages; passage < passages + count; passage++)
        if (passage->leaves && (!best->leaves || passage->part.record < best->part.record))
            best = passage;
    return best->part;
}

static int examine(struct search *search, const struct passage *passages, size_t count, double run)
{
    struct evidence evidence = {.shortfall = shortfall_needed(search->spread, count)};
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t class = search->flows[passages[first].flow].class_first;
        while (end < count && search->flows[passages[end].flow].class_first == class)
            end++;
        weigh_class(search, passages + first, end - first, &evidence);
    }
    if (evidence.longest_delay < MAX(LEAST_SECONDS, LEAST_SHARE_OF_RUN * run) ||
        evidence.slow_bytes < SHARE_OF_TRAFFIC * evidence.bytes)
        return 0;
    if (ARRAY_RESERVE(&search->suspects, &search->suspect_capacity, search->suspect_count + 1) < 0)
        return -1;
    struct straggler verdict = {
        .part = part_as_sender_sees_it(passages, count),
        .cost = evidence.longest_delay, /* its flows run side by side */
        .own = evidence.slow_bytes / evidence.busy,
        .typical = evidence.slow_bytes / evidence.needed,
    };
    search->suspects[search->suspect_count++] =
        (struct suspect){passages, count, verdict, evidence.busy - evidence.needed};
    return 0;
}

static int list_suspects(struct search *search)
{
    const struct passage *passages = search->passages;
    double run = report_elapsed(search->report);
    for (size_t first = 0, end = 0; first < search->passage_count; first = end) {
        while (end < search->passage_count &&
               compare_parts(&passages[first].part, &passages[end].part) == 0)
            end++;
        if (examine(search, passages + first, end - first, run) < 0)
            return -1;
    }
    return 0;
}

/* ---- Verdicts ---- */

static int most_delay_first(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    if (a->delay != b->delay)
        return a->delay > b->delay ? -1 : 1;
    return compare_parts(&a->verdict.part, &b->verdict.part);
}

static bool have_same_flows(const struct suspect *a, const struct suspect *b)
{
    size_t i = 0;
    while (i < a->count && i < b->count && a->passages[i].flow == b->passages[i].flow)
        i++;
    return i == a->count && i == b->count;
}

/* A part next to an accused one is guilty too only if the rest of its traffic is as slow. */
static bool is_explained(const struct search *search, const struct suspect *suspect)
{
    double explained = 0, explained_rate = 0, rest = 0, rest_busy = 0;
    for (size_t i = 0; i < suspect->count; i++) {
        const struct flow *flow = &search->flows[suspect->passages[i].flow];
        if (flow->explained_rate > 0) {
            explained += (double)flow->link->bytes;
            explained_rate = MAX(explained_rate, flow->explained_rate);
        } else {
            rest += (double)flow->link->bytes;
            rest_busy += flow->link->busy;
        }
    }
    if (rest >= SHARE_OF_TRAFFIC * (explained + rest))
        return false;
    return rest < (1 - SHARE_OF_TRAFFIC) * (explained + rest) ||
           (1 - LEAST_SHORTFALL) * rest / rest_busy > explained_rate;
}

/* Accuses the fewest parts that explain the slow flows. */
static int pass_verdicts(struct search *search, struct diagnosis *diagnosis)
{
    if (search->suspect_count == 0)
        return 0;
    qsort(search->suspects, search->suspect_count, sizeof(struct suspect), most_delay_first);
    struct suspect *end = search->suspects + search->suspect_count;
    for (struct suspect *suspect = search->suspects; suspect < end; suspect++) {
        if (is_explained(search, suspect))
            continue;
        for (size_t i = 0; i < suspect->count; i++)
            search->flows[suspect->passages[i].flow].explained_rate = suspect->verdict.own;
        struct straggler *verdict = &suspect->verdict;
        for (struct suspect *other = suspect + 1; other < end && other->delay == suspect->delay;
             other++)
            if (verdict->rival_count < MAX_RIVALS && have_same_flows(suspect, other))
                verdict->rivals[verdict->rival_count++] = other->verdict.part;
        if (diagnosis_accuse(diagnosis, verdict) < 0)
            return -1;
    }
    return 0;
}

int diagnosis_find_slow(struct diagnosis *diagnosis)
{
    const struct report *report = diagnosis->report;
    size_t links = 0;
    for (size_t i = 0; i < report->count; i++)
        links += report->records[i].link_count;
    if (links == 0)
        return 0;
    struct search search = {
        .report = report,
        .by_host = calloc(report->count, sizeof *search.by_host),
        .flows = calloc(links, sizeof *search.flows),
        .passages = calloc(4 * links, sizeof *search.passages),
    };
    double *scratch = calloc(links, sizeof *scratch);
    int result = -1;
    if (search.by_host && search.flows && search.passages && scratch) {
        for (size_t i = 0; i < report->count; i++)
            search.by_host[i] = &report->records[i];
        qsort(search.by_host, report->count, sizeof *search.by_host, compare_hosts);
        list_flows(&search);
        list_passages(&search);
        search.spread = measure_spread(&search, scratch);
        result = list_suspects(&search) < 0 ? -1 : pass_verdicts(&search, diagnosis);
    }
    free(scratch);
    free(search.by_host);
    free(search.flows);
    free(search.passages);
    free(search.suspects);
    return result;
}
