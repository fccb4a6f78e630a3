/* The forms in which a diagnosis is shown. The printers take a `struct diagnosis`, suit
 * file_write(), and return 0, or -1 without memory. */
#ifndef LAUNCHER_CLI_REPORT_REPORT_H
#define LAUNCHER_CLI_REPORT_REPORT_H

#include <stdio.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"

int words_print(FILE *out, const void *diagnosis);
int words_print_sweep(FILE *out, const void *diagnosis);
int heat_map_print(FILE *out, const void *diagnosis);
int prometheus_print(FILE *out, const void *diagnosis);

/* What all ranks of a host have sent, rail by rail. */
struct host_traffic {
    char name[RECORD_NAME_SIZE];
    struct link rails[MAX_RAILS];
};

struct traffic_table {
    size_t host_count;
    int rail_count;
    struct host_traffic *hosts; /* in the natural order of their names */
};

/* Returns 0, or -1 without memory. The caller frees `hosts` in either case. */
int traffic_table_init(struct traffic_table *table, const struct report *report);

#endif
