#include "launcher/cli/report/report.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

/* A name is the first field of a host, and so serves as a key. */
static int compare_hosts(const void *left, const void *right)
{
    int order = host_name_compare(left, right);
    return order ? order : strcmp(left, right);
}

struct host_traffic *traffic_of(const struct traffic_table *table, const char *host)
{
    return bsearch(host, table->hosts, table->host_count, sizeof *table->hosts, compare_hosts);
}

static void list_hosts(struct traffic_table *table, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        memcpy(table->hosts[i].name, record->host, sizeof record->host);
        table->hosts[i].leaf = record->leaf;
        for (size_t j = 0; j < record->link_count; j++)
            table->rail_count = MAX(table->rail_count, record->links[j].rail + 1);
    }
    qsort(table->hosts, report->count, sizeof *table->hosts, compare_hosts);
    for (size_t i = 0; i < report->count; i++)
        if (i == 0 || compare_hosts(&table->hosts[i], &table->hosts[table->host_count - 1]) != 0)
            table->hosts[table->host_count++] = table->hosts[i];
}

/* Sums each host's links: those that it sends on, or else those that end there. */
static void sum_links(struct traffic_table *table, const struct report *report, bool by_sender)
{
    for (size_t i = 0; i < table->host_count; i++) {
        table->hosts[i].rails = table->links + i * table->rail_count;
        for (int rail = 0; rail < table->rail_count; rail++)
            table->hosts[i].rails[rail] = (struct link){.rail = rail};
    }
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        for (size_t j = 0; j < record->link_count; j++) {
            const struct link *link = &record->links[j];
            struct host_traffic *host =
                traffic_of(table, by_sender ? record->host : link->peer_host);
            if (!host)
                continue;
            link_absorb(&host->rails[link->rail], link);
            memcpy(host->rails[link->rail].nic, link->nic, sizeof link->nic);
        }
    }
}

int traffic_table_init(struct traffic_table *table, const struct report *report)
{
    *table = (struct traffic_table){.hosts = calloc(report->count + 1, sizeof *table->hosts)};
    if (!table->hosts)
        return -1;
    list_hosts(table, report);
    if (!(table->links = calloc(table->host_count * table->rail_count + 1, sizeof *table->links)))
        return -1;
    sum_links(table, report, false);
    for (size_t i = 0; i < table->host_count; i++)
        for (int rail = 0; rail < table->rail_count; rail++)
            table->hosts[i].received[rail] = (float)link_rate(&table->hosts[i].rails[rail]);
    sum_links(table, report, true);
    return 0;
}

void traffic_table_release(struct traffic_table *table)
{
    free(table->hosts);
    free(table->links);
}

double nic_rate(const struct host_traffic *host, int rail)
{
    return MAX(link_rate(&host->rails[rail]), host->received[rail]);
}
