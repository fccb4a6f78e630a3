/* The report's file. It may have several writers: ranks whose groups do not overlap, or that
 * outlived rank 0. So each adds its records to those that the same job has left there. */
#ifndef RUNTIME_TELEMETRY_RECORDING_ARCHIVE_H
#define RUNTIME_TELEMETRY_RECORDING_ARCHIVE_H

#include <sys/stat.h>

#include "runtime/telemetry/model/report.h"

struct archive {
    char *path; /* it stays right if the program changes its folder */
    char job[RECORD_NAME_SIZE];
    bool is_first; /* no other writer of the job started before it */
    struct stat last_written;
    size_t last_count; /* of its records */
};

/* `job` and `step` are Slurm's, or NULL. Returns 0, or -1 without memory. */
int archive_init(struct archive *archive, const char *pattern, const char *job, const char *step);
void archive_release(struct archive *archive);

/* Finds out now, rather than at the end of the job, whether the file can be written. */
int archive_check(const struct archive *archive, struct error *error);

/* Adds the file's records to `report`, and replaces the file with the result. Like the check, it
 * takes as long as the file system does. */
int archive_write(struct archive *archive, struct report *report, struct error *error);

#endif
