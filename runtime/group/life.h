/* The start and the end of a group. */
#ifndef RUNTIME_GROUP_LIFE_H
#define RUNTIME_GROUP_LIFE_H

#include "runtime/group/group.h"

/* Collective over config->allgather. With `settings` NULL they come from the environment. */
ct_status group_create(const ct_group_config *config, const struct settings *settings,
                       ct_group **group, struct error *error);

ct_status group_split(ct_group *parent, int color, int key, ct_group **group, struct error *error);
ct_status group_shrink(ct_group *broken, ct_group **group, struct error *error);

/* Has the group say goodbye to its peers if the process exits without destroying it. */
void group_enlist(ct_group *group);

/* Also takes a group that is only partly made. */
void group_destroy(ct_group *group);

#endif
