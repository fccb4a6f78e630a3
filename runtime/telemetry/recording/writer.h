/* Writes the archive from a thread of its own, so that a path that blocks holds nobody up. */
#ifndef RUNTIME_TELEMETRY_RECORDING_WRITER_H
#define RUNTIME_TELEMETRY_RECORDING_WRITER_H

#include "runtime/telemetry/model/report.h"

struct writer;

/* If it `checks`, it warns now of a file that cannot be written. NULL without memory. */
struct writer *writer_create(const char *pattern, bool checks);
/* Accepts NULL. */
void writer_destroy(struct writer *writer);

/* As archive_write(), but it warns of its first failure. If the file blocks, `report` is left
 * empty, and later calls fail at once until that write ends. One thread at a time may call it. */
int writer_write(struct writer *writer, struct report *report);

#endif
