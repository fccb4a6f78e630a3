#include "runtime/group/lanes/census.h"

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

int census_open(struct census *census, const struct roster *roster)
{
    if (census->host_counts)
        return 0;
    const struct hierarchy *hierarchy = roster->hierarchy;
    const struct hierarchy_host *host = &hierarchy->hosts[hierarchy->host_of[roster->rank]];
    size_t size = roster->size, row = size * sizeof(size_t);
    if (!(census->claims = calloc(2 * size, sizeof *census->claims)) ||
        !(census->tables = calloc(TABLE_COUNT, row)) ||
        !(census->host_counts = calloc(host->count, row)))
        return -1;
    for (int local = 0; local < host->count; local++) {
        int rank = hierarchy->ranks[host->first + local];
        census->tables[ROW_BYTES * size + rank] = row;
        census->tables[ROW_OFFSETS * size + rank] = local * row;
    }
    return 0;
}

void census_release(struct census *census)
{
    free(census->claims);
    free(census->tables);
    free(census->host_counts);
}

struct call census_of_parts(struct census *census, const struct roster *roster,
                            const struct call *call)
{
    size_t longest = 0;
    for (int rank = 0; rank < roster->size; rank++)
        longest = MAX(longest, call->input_counts[rank]);
    for (int rank = 0; rank < roster->size; rank++)
        census->claims[rank] = (struct claim){call->input_counts[rank], longest};
    return (struct call){.collective = ALLTOALL,
                         .type = CT_UINT8,
                         .count = sizeof(struct claim),
                         .input = census->claims,
                         .output = census->claims + roster->size};
}

int census_settle(const struct census *census, struct health *health, struct call *call)
{
    const struct roster *roster = health->roster;
    const struct claim *claims = census->claims + roster->size;
    call->count = 0;
    for (int rank = 0; rank < roster->size; rank++) {
        call->count = MAX(call->count, claims[rank].longest);
        if (claims[rank].count == call->output_counts[rank])
            continue;
        health_fail(health, CT_ERROR_MISMATCH, rank,
                    "the ranks disagree: %s sends %zu elements to %s, which expects %zu",
                    roster_describe(roster, rank).text, claims[rank].count,
                    roster_describe(roster, roster->rank).text, call->output_counts[rank]);
        return -1;
    }
    return 0;
}

struct call census_of_host(const struct census *census, const struct roster *roster,
                           const struct call *call)
{
    size_t size = roster->size;
    return (struct call){.collective = ALLTOALLV,
                         .type = CT_UINT8,
                         .input = call->input_counts,
                         .output = census->host_counts,
                         .input_counts = census->tables + ROW_BYTES * size,
                         .input_offsets = census->tables + ZEROS * size,
                         .output_counts = census->tables + ROW_BYTES * size,
                         .output_offsets = census->tables + ROW_OFFSETS * size};
}
