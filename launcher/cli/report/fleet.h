/* The parts that are accused in many jobs' reports. Start from {0}. */
#ifndef LAUNCHER_CLI_REPORT_FLEET_H
#define LAUNCHER_CLI_REPORT_FLEET_H

#include <stdio.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"

#define REPEATED 2 /* jobs */

struct offender {
    enum part_kind kind; /* PART_RANK stands for a host with late ranks */
    int rail;
    char nic[RECORD_NAME_SIZE];
    json_t *hosts; /* as keys. An uplink has all that were seen behind it, and the others one */
    json_t *jobs;  /* as keys: those that accused it. A value is true if it had no alternative */
    json_t *ranks; /* for each late rank whose GPU was not throttled, its jobs as keys */
    double cost;
};

struct fleet {
    size_t reports, skipped;
    json_t *seen;    /* the reports so far, as keys */
    json_t *jobs_of; /* for each host, the jobs that it was in, as keys */
    size_t count, capacity;
    struct offender *offenders;
};

/* Reads a report, or all that end in .json in a folder. One that cannot be read costs a warning.
 * Returns 0, or -1 without memory. */
int fleet_add_path(struct fleet *fleet, const char *path);
/* Puts the worst first. */
void fleet_sort(struct fleet *fleet);
void fleet_release(struct fleet *fleet);

/* These take a `struct fleet`, and suit file_write(). */
int fleet_print_words(FILE *out, const void *fleet);
int fleet_print_json(FILE *out, const void *fleet);

#endif
