#ifndef TOPO_BASE_FILE_H
#define TOPO_BASE_FILE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "topo/base/error.h"

/* Reads `path` ("-" is stdin) as UTF-8 text, without a byte order mark, and with CRLF and CR turned
 * into LF. Refuses NUL bytes, and more than `limit` bytes. The caller frees the result, which ends
 * with a NUL. NULL on failure. `length` may be NULL. */
char *file_read_text(const char *path, size_t limit, size_t *length, struct error *error);

/* Reads a JSON file through file_read_text(). Errors name the file and the line. */
json_t *file_read_json(const char *path, size_t limit, struct error *error);

/* Whether `path` leads to a process's descriptor, as /dev/stdout and /proc/self/fd/2 do. */
bool file_is_descriptor(const char *path);

/* Replaces `path` atomically with what `print` writes; `print` returns 0 or -1. A path of "-", a
 * pipe, a device or a descriptor is written directly. */
int file_write(const char *path, int (*print)(FILE *out, const void *data), const void *data,
               struct error *error);
int file_write_json(const char *path, const json_t *value, struct error *error);

#endif
