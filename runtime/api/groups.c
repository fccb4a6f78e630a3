#include "config.h"

#include "runtime/api/adapter.h"
#include "runtime/api/api.h"
#include "topo/base/array.h"

_Thread_local struct error api_error;

const char *ct_last_error(void)
{
    return api_error.text;
}

const char *ct_version(void)
{
    return PACKAGE_VERSION;
}

static ct_status create_under_mpi(const ct_group_config *config, ct_group **made)
{
    struct adapter_group *adapter = config->reserved[0];
    ct_group_config plain = *config;
    plain.reserved[0] = (void *)adapter->messaging;
    ct_status status = team_create(&plain, NULL, NULL, made, &api_error);
    if (status != CT_OK)
        return status;
    const ct_group *group = *made;
    const struct hierarchy *hierarchy = group->members.hierarchy;
    const struct selection *selection = &group->runner.selection;
    adapter->host_count = hierarchy->host_count;
    adapter->leaf_count = hierarchy->leaf_count;
    adapter->most_ranks = hierarchy->most_ranks;
    adapter->over_mpi = world_transport(group->world)->ops->needs_caller;
    adapter->has_board = hierarchy->host_count == 1 && group->runner.board;
    adapter->has_reducers = selection->has_reducers && hierarchy->host_count > 2;
    adapter->reproducible = selection->reproducible;
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        adapter->serve_from[collective] = selection->under_mpi.named >> collective & 1
                                              ? selection->under_mpi.serve_from[collective]
                                              : -1;
    adapter->submit = api_submit;
    adapter->advance = request_advance;
    return CT_OK;
}

ct_status ct_group_create(const ct_group_config *config, ct_group **group)
{
    if (!config || !group || !config->allgather)
        return api_refuse("ct_group_create: the configuration, its allgather or `group` is NULL");
    *group = NULL;
    if (config->rank < 0 || config->rank >= config->size)
        return api_refuse("ct_group_create: there is no rank %d of %d", config->rank, config->size);
    if (!(config->deadline >= 0))
        return api_refuse("ct_group_create: the deadline is not a number of seconds");
    if (config->flags == CT_GROUP_UNDER_MPI && config->reserved[0])
        return create_under_mpi(config, group);
    bool unknown = config->flags & ~(unsigned)(CT_GROUP_NO_SLOWER_FABRIC | CT_GROUP_PATIENT);
    for (size_t i = 0; i < ARRAY_LENGTH(config->reserved); i++)
        unknown |= config->reserved[i] != NULL;
    if (unknown)
        return api_refuse("ct_group_create: an unknown flag or a reserved field is set");
    return team_create(config, NULL, NULL, group, &api_error);
}

ct_status ct_group_join(ct_group **group)
{
    if (!group)
        return api_refuse("ct_group_join: `group` is NULL");
    *group = NULL;
    return team_join(group, &api_error);
}

ct_status ct_group_split(ct_group *parent, int color, int key, ct_group **group)
{
    if (!parent || !group)
        return api_refuse("ct_group_split: a group is NULL");
    *group = NULL;
    api_enter(parent);
    return api_leave(parent, team_split(parent, color, key, group, &api_error));
}

ct_status ct_group_shrink(ct_group *broken, ct_group **group)
{
    if (!group)
        return api_refuse("ct_group_shrink: `group` is NULL");
    *group = NULL;
    if (!broken)
        return team_join_survivors(group, &api_error);
    if (health_status(&broken->health) == CT_OK)
        return api_refuse("ct_group_shrink: the group has not failed; split it instead");
    api_enter(broken);
    return api_leave(broken, team_shrink(broken, group, &api_error));
}

void ct_group_abort(ct_group *group, const char *reason)
{
    if (!group)
        return;
    api_enter(group);
    health_fail(&group->health, CT_ERROR_ABORTED, group->members.rank, "%s aborted: %s",
                members_describe(&group->members, group->members.rank).text,
                reason ? reason : "no reason given");
    watch_spread(group->watch);
    api_leave(group, CT_OK);
}

ct_status ct_group_set_deadline(ct_group *group, double seconds)
{
    if (!group || !(seconds >= 0))
        return api_refuse("ct_group_set_deadline: the group is NULL, or the time is not 0 or more");
    const char *chosen = getenv("COLL_TOPO_DEADLINE");
    if (!chosen || !*chosen) {
        group->limits.deadline = (int64_t)(MIN(seconds, 1e9) * SECOND);
        watch_set_deadline(group->watch, group->limits.deadline);
    }
    return CT_OK;
}

void ct_group_destroy(ct_group *group)
{
    team_destroy(group);
}

int ct_group_rank(const ct_group *group)
{
    return group ? group->members.rank : -1;
}

int ct_group_size(const ct_group *group)
{
    return group ? group->members.size : -1;
}

int ct_group_failed_rank(const ct_group *group)
{
    return group && health_status(&group->health) != CT_OK ? group->health.culprit : -1;
}

ct_status ct_register(ct_group *group, void *buffer, size_t bytes)
{
    if (!group || !buffer || bytes == 0)
        return api_refuse("ct_register: the group or the buffer is NULL, or it has no bytes");
    /* The buffer still works unregistered, so the group is as good as before. */
    if (team_register(group, buffer, bytes, -1, &api_error) < 0)
        return CT_ERROR_ARGUMENT;
    return CT_OK;
}

ct_status ct_deregister(ct_group *group, void *buffer)
{
    if (!group || !buffer)
        return api_refuse("ct_deregister: the group or the buffer is NULL");
    team_deregister(group, buffer);
    return CT_OK;
}
