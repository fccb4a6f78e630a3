/* The forms in which a diagnosis is shown. The printers take a `struct diagnosis`, suit
 * file_write(), and return 0, or -1 without memory. */
#ifndef LAUNCHER_CLI_REPORT_REPORT_H
#define LAUNCHER_CLI_REPORT_REPORT_H

#include <stdio.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"

int words_print(FILE *out, const void *diagnosis);
int words_print_sweep(FILE *out, const void *diagnosis);
int words_print_status(FILE *out, const void *diagnosis);
int heat_map_print(FILE *out, const void *diagnosis);
int prometheus_print(FILE *out, const void *diagnosis);

/* What all ranks of a host have sent and received, rail by rail. */
struct host_traffic {
    char name[RECORD_NAME_SIZE];
    int leaf;
    struct link *rails;        /* as many as the table has */
    float received[MAX_RAILS]; /* the rate of the links that end here */
};

struct traffic_table {
    size_t host_count;
    int rail_count;
    struct link *links;
    struct host_traffic *hosts; /* in the natural order of their names */
};

/* Returns 0, or -1 without memory. Release it in either case. */
int traffic_table_init(struct traffic_table *table, const struct report *report);
void traffic_table_release(struct traffic_table *table);

/* NULL if no rank of that host reported. */
struct host_traffic *traffic_of(const struct traffic_table *table, const char *host);

/* The rate of a NIC's faster direction. Its neighbour's fault slows only one of them. */
double nic_rate(const struct host_traffic *host, int rail);

#endif
