/* A libcolltopo that does nothing, so that all the time of a served call is the adapter's. */
#include "runtime/api/adapter.h"

static ct_status submit(ct_group *group, struct call *call, const ct_options *options)
{
    (void)group, (void)call, (void)options;
    return CT_OK;
}

ct_status ct_group_create(const ct_group_config *config, ct_group **group)
{
    struct adapter_group *adapter = config->reserved[0];
    *adapter = (struct adapter_group){.host_count = 1, .has_board = true, .submit = submit};
    *group = (ct_group *)adapter;
    return CT_OK;
}

static int succeed(void)
{
    return CT_OK;
}

#define DEFINE(name) int idle_##name(void) __asm__("ct_" #name) __attribute__((alias("succeed")));
DEFINE(group_split)
DEFINE(group_abort)
DEFINE(group_destroy)
DEFINE(record_start)
DEFINE(record_wait_begin)
DEFINE(record_wait_end)
DEFINE(record_send)
DEFINE(test)
DEFINE(wait)
DEFINE(last_error)
