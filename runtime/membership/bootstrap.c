#include "runtime/membership/bootstrap.h"

#include <stdbool.h>

#include "topo/base/array.h"
#include "topo/base/digest.h"

#define STEP_BYTES ((size_t)2 << 20)
#define LARGEST_SLICE 1024
#define LARGEST_RECORD ((size_t)16 << 20)

typedef int32_t status_word;

int bootstrap_init(struct bootstrap *bootstrap, const ct_group_config *config, const char *host,
                   struct error *error)
{
    size_t slice = MIN(LARGEST_SLICE, STEP_BYTES / config->size);
    *bootstrap = (struct bootstrap){.config = config,
                                    .host = host,
                                    .status = CT_ERROR_SYSTEM,
                                    .error = error,
                                    .slice = MAX(slice, sizeof(status_word) + BOOTSTRAP_NOTE_SIZE)};
    bootstrap->room = reallocarray(NULL, config->size, bootstrap->slice);
    return bootstrap->room ? 0 : error_no_memory(error);
}

int bootstrap_gather(struct bootstrap *bootstrap, const void *mine, void *all, size_t bytes)
{
    if (bootstrap->config->allgather(bootstrap->config->context, mine, all, bytes) == 0)
        return 0;
    bootstrap->status = CT_ERROR_PEER;
    return error_set(bootstrap->error, "the all-gather that starts it failed");
}

int bootstrap_broadcast(struct bootstrap *bootstrap, int root, void *data, size_t bytes)
{
    for (size_t at = 0, length; at < bytes; at += length) {
        length = MIN(bootstrap->slice, bytes - at);
        if (bootstrap_gather(bootstrap, (char *)data + at, bootstrap->room, length) < 0)
            return -1;
        memcpy((char *)data + at, bootstrap->room + root * length, length);
    }
    return 0;
}

static int fail_together(struct bootstrap *bootstrap, int culprit, ct_status status)
{
    struct error reason = {""};
    if (culprit == bootstrap->config->rank)
        error_format(&reason, "rank %d (%s) %s", culprit, bootstrap->host, bootstrap->error->text);
    if (bootstrap_broadcast(bootstrap, culprit, &reason, sizeof reason) < 0)
        return -1;
    bootstrap->status = status;
    return error_set(bootstrap->error, "%.*s", (int)sizeof reason.text - 1, reason.text);
}

int bootstrap_exchange(struct bootstrap *bootstrap, int result, const void *note, size_t bytes)
{
    char mine[LARGEST_SLICE];
    status_word status = result < 0 ? (status_word)bootstrap->status : CT_OK;
    memcpy(mine, &status, sizeof status);
    memcpy(mine + sizeof status, note, bytes);
    bootstrap->stride = sizeof status + bytes;
    if (bootstrap_gather(bootstrap, mine, bootstrap->room, bootstrap->stride) < 0)
        return -1;
    for (int rank = 0; rank < bootstrap->config->size; rank++) {
        memcpy(&status, bootstrap->room + rank * bootstrap->stride, sizeof status);
        if (status != CT_OK)
            return fail_together(bootstrap, rank, (ct_status)status);
    }
    return result < 0 ? -1 : 0;
}

void bootstrap_note(const struct bootstrap *bootstrap, int rank, void *note, size_t bytes)
{
    memcpy(note, bootstrap->room + rank * bootstrap->stride + sizeof(status_word), bytes);
}

/* Where all ranks of a host hold the same record, each sends a slice of it. */
struct host_gather {
    const int *host_of;
    int host_count;
    struct sharing {
        uint64_t digest;
        int ways; /* ranks that send */
        int seen;
        bool differs;
    } * hosts;
    char *records;
    size_t stride;
    int fewest_ways, own_way;
};

struct __attribute__((packed)) record_note {
    uint64_t digest;
    uint32_t bytes;
};

static void plan_gather(const struct bootstrap *bootstrap, struct host_gather *gather)
{
    for (int rank = 0; rank < bootstrap->config->size; rank++) {
        struct sharing *host = &gather->hosts[gather->host_of[rank]];
        struct record_note note;
        bootstrap_note(bootstrap, rank, &note, sizeof note);
        if (host->ways == 0) {
            host->digest = note.digest;
            gather->stride = MAX(gather->stride, roundup(note.bytes, 8));
        }
        host->differs |= host->digest != note.digest;
        if (rank == bootstrap->config->rank)
            gather->own_way = host->ways;
        host->ways++;
    }
    gather->fewest_ways = bootstrap->config->size;
    for (struct sharing *host = gather->hosts; host < gather->hosts + gather->host_count; host++) {
        host->ways = host->differs ? 1 : host->ways;
        gather->fewest_ways = MIN(gather->fewest_ways, host->ways);
    }
}

static void take_slices(const struct bootstrap *bootstrap, struct host_gather *gather, size_t round,
                        size_t slice)
{
    for (int host = 0; host < gather->host_count; host++)
        gather->hosts[host].seen = 0;
    for (int rank = 0; rank < bootstrap->config->size; rank++) {
        struct sharing *host = &gather->hosts[gather->host_of[rank]];
        size_t at = (round * host->ways + host->seen) * slice;
        if (host->seen++ < host->ways && at < gather->stride)
            bootstrap_note(bootstrap, rank,
                           gather->records + gather->host_of[rank] * gather->stride + at,
                           MIN(slice, gather->stride - at));
    }
}

static int gather_slices(struct bootstrap *bootstrap, struct host_gather *gather,
                         const char *record, size_t bytes)
{
    size_t share = howmany(gather->stride, gather->fewest_ways);
    size_t slice = MIN(share, bootstrap->slice - sizeof(status_word));
    int ways = gather->hosts[gather->host_of[bootstrap->config->rank]].ways;
    gather->records = calloc(gather->host_count, gather->stride);
    int result = gather->records ? 0 : error_set(bootstrap->error, "is out of memory");
    for (size_t round = 0; round == 0 || round * slice < share; round++) {
        char mine[LARGEST_SLICE] = "";
        size_t at = (round * ways + gather->own_way) * slice;
        if (at < bytes)
            memcpy(mine, record + at, MIN(slice, bytes - at));
        if (bootstrap_exchange(bootstrap, result, mine, slice) < 0)
            return -1;
        take_slices(bootstrap, gather, round, slice);
    }
    return 0;
}

void *bootstrap_gather_hosts(struct bootstrap *bootstrap, int result, const int *host_of,
                             int host_count, const void *record, size_t bytes, size_t *stride)
{
    struct host_gather gather = {host_of, host_count, calloc(host_count, sizeof *gather.hosts),
                                 .stride = 8};
    struct record_note note = {digest_add(DIGEST_START, record, bytes), (uint32_t)bytes};
    if (!gather.hosts)
        result = error_set(bootstrap->error, "is out of memory");
    result = bootstrap_exchange(bootstrap, result, &note, sizeof note);
    if (result == 0) {
        plan_gather(bootstrap, &gather);
        result = gather.stride <= LARGEST_RECORD
                     ? gather_slices(bootstrap, &gather, record, bytes)
                     : error_set(bootstrap->error, "a host's description has over 16 MiB");
    }
    free(gather.hosts);
    *stride = gather.stride;
    if (result == 0)
        return gather.records;
    free(gather.records);
    return NULL;
}
