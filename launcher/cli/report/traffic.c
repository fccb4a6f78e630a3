#include "launcher/cli/report/report.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

static int compare_hosts(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    int order = host_name_compare(a->host, b->host);
    return order ? order : strcmp(a->host, b->host);
}

int traffic_table_init(struct traffic_table *table, const struct report *report)
{
    *table = (struct traffic_table){0};
    if (report->count == 0)
        return 0;
    struct record *sorted = calloc(report->count, sizeof *sorted);
    if (!sorted)
        return -1;
    memcpy(sorted, report->records, report->count * sizeof *sorted);
    qsort(sorted, report->count, sizeof *sorted, compare_hosts);
    size_t capacity = 0, end = 0;
    for (size_t first = 0; first < report->count; first = end) {
        if (ARRAY_RESERVE(&table->hosts, &capacity, table->host_count + 1) < 0)
            break;
        while (end < report->count && compare_hosts(&sorted[first], &sorted[end]) == 0)
            end++;
        struct host_traffic *host = &table->hosts[table->host_count++];
        memcpy(host->name, sorted[first].host, sizeof host->name);
        int rails = records_sum_rails(sorted + first, end - first, host->rails);
        table->rail_count = MAX(table->rail_count, rails);
    }
    free(sorted);
    return end == report->count ? 0 : -1;
}
