/* The file of measured constants that `coll-topo bench --tune` writes. */
#ifndef RUNTIME_COLL_SELECT_TUNING_H
#define RUNTIME_COLL_SELECT_TUNING_H

#include "runtime/coll/select/selection.h"

/* Replaces the constants of the levels that the file has. On failure it changes nothing. */
int tuning_read(const char *path, struct selection *selection, struct error *error);

/* `node` is between two ranks of a host, and `rail` between two hosts over one rail. A level that
 * was not measured is NULL. `untuned` is as in a selection. */
int tuning_write(const char *path, const struct level_cost *node, const struct level_cost *rail,
                 unsigned untuned, struct error *error);

#endif
