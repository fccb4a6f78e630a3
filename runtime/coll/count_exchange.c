#include "runtime/coll/count_exchange.h"

#include "topo/base/array.h"

struct claim {
    size_t count;
    size_t longest; /* of its sender's parts */
};

enum table {
    ROW_BYTES,
    ZEROS,
    ROW_OFFSETS,
    TABLE_COUNT,
};

int count_exchange_open(struct count_exchange *exchange, const struct members *members)
{
    if (exchange->host_counts)
        return 0;
    const struct hierarchy *hierarchy = members->hierarchy;
    const struct hierarchy_host *host = &hierarchy->hosts[hierarchy->host_of[members->rank]];
    size_t size = members->size, row = size * sizeof(size_t);
    if (!(exchange->claims = calloc(2 * size, sizeof *exchange->claims)) ||
        !(exchange->tables = calloc(TABLE_COUNT, row)) ||
        !(exchange->host_counts = calloc(host->count, row)))
        return -1;
    for (int local = 0; local < host->count; local++) {
        int rank = hierarchy->ranks[host->first + local];
        exchange->tables[ROW_BYTES * size + rank] = row;
        exchange->tables[ROW_OFFSETS * size + rank] = local * row;
    }
    return 0;
}

void count_exchange_release(struct count_exchange *exchange)
{
    free(exchange->claims);
    free(exchange->tables);
    free(exchange->host_counts);
}

struct call count_exchange_parts(struct count_exchange *exchange, const struct members *members,
                                 const struct call *call)
{
    size_t longest = 0;
    for (int rank = 0; rank < members->size; rank++)
        longest = MAX(longest, call->input_counts[rank]);
    for (int rank = 0; rank < members->size; rank++)
        exchange->claims[rank] = (struct claim){call->input_counts[rank], longest};
    return (struct call){.collective = ALLTOALL,
                         .type = CT_UINT8,
                         .count = sizeof(struct claim),
                         .input = exchange->claims,
                         .output = exchange->claims + members->size};
}

int count_exchange_settle(const struct count_exchange *exchange, struct health *health,
                          const struct signature *signature, struct call *call)
{
    const struct members *members = health->members;
    const struct claim *claims = exchange->claims + members->size;
    call->count = 0;
    for (int rank = 0; rank < members->size; rank++) {
        call->count = MAX(call->count, claims[rank].longest);
        if (claims[rank].count == call->output_counts[rank])
            continue;
        struct signature mine = *signature, theirs = *signature;
        mine.count = call->output_counts[rank];
        theirs.count = claims[rank].count;
        health_mismatch(health, &mine, rank, &theirs);
        return -1;
    }
    return 0;
}

struct call count_exchange_rows(const struct count_exchange *exchange,
                                const struct members *members, const struct call *call)
{
    size_t size = members->size;
    return (struct call){.collective = ALLTOALLV,
                         .type = CT_UINT8,
                         .input = call->input_counts,
                         .output = exchange->host_counts,
                         .input_counts = exchange->tables + ROW_BYTES * size,
                         .input_offsets = exchange->tables + ZEROS * size,
                         .output_counts = exchange->tables + ROW_BYTES * size,
                         .output_offsets = exchange->tables + ROW_OFFSETS * size};
}
