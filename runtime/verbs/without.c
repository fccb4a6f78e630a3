/* Stands for the transport in a build without the verbs header. */
#include "runtime/verbs/setup/vote.h"

#define NOT_BUILT "this build of coll-topo has no RDMA transport"

struct verbs_result verbs_open(const struct roster *roster, const ct_group_config *group)
{
    struct verbs_result result = {0};
    struct ballot mine = {.outcome = fabric_is_present() ? VERBS_UNUSABLE : VERBS_ABSENT};
    error_format(&result.cause, NOT_BUILT);
    ballot_explain(&mine, &result.cause);
    result.outcome = vote(roster, group, &mine, NULL, &result.cause);
    return result;
}

void verbs_close(struct verbs *verbs)
{
    (void)verbs;
}

struct transport *verbs_transport_create(struct verbs *verbs, const struct transport_config *config,
                                         struct error *error)
{
    (void)verbs, (void)config;
    error_format(error, NOT_BUILT);
    return NULL;
}

int verbs_register(struct verbs *verbs, void *buffer, size_t bytes, struct error *error)
{
    (void)verbs, (void)buffer, (void)bytes;
    return error_set(error, NOT_BUILT);
}

int verbs_register_dmabuf(struct verbs *verbs, void *buffer, size_t bytes, int fd, uint64_t offset,
                          struct error *error)
{
    (void)fd, (void)offset;
    return verbs_register(verbs, buffer, bytes, error);
}

int verbs_deregister(struct verbs *verbs, void *buffer, struct error *error)
{
    return verbs_register(verbs, buffer, 0, error);
}
