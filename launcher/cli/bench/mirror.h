/* A GPU's copy of the benchmark's buffers, which are still filled and checked on the host. */
#ifndef LAUNCHER_CLI_BENCH_MIRROR_H
#define LAUNCHER_CLI_BENCH_MIRROR_H

#include <stddef.h>

#include "topo/base/error.h"

/* Takes the visible GPU of this number, modulo their count, and allocates on it. Returns the
 * device address, for mirror_destroy(), or NULL. */
char *mirror_create(int gpu, size_t bytes, struct error *error);
void mirror_destroy(char *mirror);

/* These return when the default stream has drained. */
int mirror_upload(char *device, const void *host, size_t bytes, struct error *error);
int mirror_download(void *host, const char *device, size_t bytes, struct error *error);
int mirror_wait(struct error *error);

#endif
