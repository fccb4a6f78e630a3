/* A report as JSON. */
#ifndef RUNTIME_TELEMETRY_DOCUMENT_H
#define RUNTIME_TELEMETRY_DOCUMENT_H

#include <stdio.h>

#include "runtime/telemetry/diagnosis/diagnosis.h"

/* Prints a `struct diagnosis` with its report, in the form that report_read() takes. It suits
 * file_write(). Each rank takes one line, so that a large job's document is never held whole. */
int document_print(FILE *out, const void *diagnosis);

/* The same, without all that is worked out from the measurements. */
int document_print_measurements(FILE *out, const struct report *report);

#endif
