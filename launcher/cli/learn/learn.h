/* What the next run can learn from a report. */
#ifndef LAUNCHER_CLI_LEARN_LEARN_H
#define LAUNCHER_CLI_LEARN_LEARN_H

#include "launcher/placement/map/matrix.h"
#include "topo/base/error.h"

/* For like=. matrix_clear() is due whether or not it fails. */
int learn_read_traffic(struct matrix *traffic, const char *path, struct error *error);

#endif
