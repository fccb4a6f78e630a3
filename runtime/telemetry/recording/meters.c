#include "runtime/telemetry/recording/meters.h"

#include "runtime/telemetry/recording/peak.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

/* TCP counts time in ticks of up to 10 ms, and its acknowledgements come in bursts. */
#define LEAST_BUSY 0.1
#define SHARE_OF_A_CPU 0.002

struct sampled_link {
    int rail;
    char peer_host[RECORD_NAME_SIZE];
    struct peak_meter peak;
};

struct visit {
    struct links *links;
    const struct peers *peers;
};

static void add_meter(void *context, const struct link_meter *meter)
{
    const struct visit *visit = context;
    struct link link = {
        .rail = meter->rail,
        .bytes = (int64_t)meter->bytes,
        .busy = (double)meter->busy_ns / SECOND,
        .lost = meter->lost,
    };
    copy_printable(link.nic, sizeof link.nic, meter->nic);
    copy_printable(link.peer_host, sizeof link.peer_host,
                   peers_host_name(visit->peers, meter->peer));
    links_add(visit->links, &link);
}

void links_add_source(struct links *links, const struct link_source *source)
{
    source->meter(source, add_meter, &(struct visit){links, source->peers});
}

void meters_add_source(struct meters *meters, struct link_source *source)
{
    source->next = meters->sources;
    meters->sources = source;
}

void meters_close_source(struct meters *meters, struct link_source *source)
{
    struct link_source **link = &meters->sources;
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
    links_add_source(&meters->closed, source);
}

static void read_totals(const struct meters *meters, struct links *links)
{
    links->count = 0;
    for (size_t i = 0; i < meters->closed.count; i++)
        links_add(links, &meters->closed.items[i]);
    for (const struct link_source *source = meters->sources; source; source = source->next)
        links_add_source(links, source);
}

static struct sampled_link *find_sampled(const struct meters *meters, const struct link *link)
{
    for (size_t i = 0; i < meters->count; i++)
        if (meters->sampled[i].rail == link->rail &&
            strcmp(meters->sampled[i].peer_host, link->peer_host) == 0)
            return &meters->sampled[i];
    return NULL;
}

static int64_t thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void meters_sample(struct meters *meters)
{
    if (!meters->sources || clock_now() < meters->next_sample)
        return;
    int64_t start = thread_time();
    read_totals(meters, &meters->totals);
    meters->bytes = 0;
    for (size_t i = 0; i < meters->totals.count; i++) {
        const struct link *link = &meters->totals.items[i];
        struct sampled_link *sampled = find_sampled(meters, link);
        if (!sampled &&
            ARRAY_RESERVE(&meters->sampled, &meters->capacity, meters->count + 1) == 0) {
            sampled = &meters->sampled[meters->count++];
            sampled->rail = link->rail;
            memcpy(sampled->peer_host, link->peer_host, sizeof sampled->peer_host);
        }
        if (sampled)
            peak_observe(&sampled->peak, link->bytes, link->busy, LEAST_BUSY);
        meters->bytes += link->bytes;
    }
    int64_t pause = (int64_t)((double)(thread_time() - start) / SHARE_OF_A_CPU);
    meters->next_sample = clock_now() + MIN(pause, 2 * SECOND);
}

void meters_copy_links(const struct meters *meters, struct record *record)
{
    struct links links = {0};
    read_totals(meters, &links);
    for (size_t i = 0; i < links.count; i++) {
        const struct sampled_link *sampled = find_sampled(meters, &links.items[i]);
        if (sampled)
            peak_describe(&sampled->peak, &links.items[i]);
    }
    links_move_to_record(&links, record);
}
