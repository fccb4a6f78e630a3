#include "launcher/slurm/host.h"

#include <string.h>

#include "launcher/slurm/allocation.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/probe.h"
#include "topo/base/cpuset.h"

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Returns their number. `list` may be NULL. */
static int parse_ids(const char *list, uint8_t ids[NODE_MAX_GPUS])
{
    hwloc_bitmap_t set = list ? cpuset_from_list(list, NODE_MAX_CPUS) : NULL;
    int count = 0;
    for (int id = 0; set && id <= UINT8_MAX && count < NODE_MAX_GPUS; id++)
        if (hwloc_bitmap_isset(set, id))
            ids[count++] = (uint8_t)id;
    hwloc_bitmap_free(set);
    return count;
}

int host_count_job_gpus(const json_t *entry)
{
    uint8_t ids[NODE_MAX_GPUS];
    return parse_ids(text_of(entry, JOB_GPUS), ids);
}

/* The facts hold the GPUs that Slurm gave the probe, or without device cgroups, all the host's. */
static void keep_job_gpus(struct host *host, const json_t *entry)
{
    struct node *node = host->node;
    uint8_t wanted[NODE_MAX_GPUS], seen[NODE_MAX_GPUS];
    int count = parse_ids(text_of(entry, JOB_GPUS), wanted), kept = 0;
    uint64_t keep = 0;
    if (!count)
        return;
    if (parse_ids(text_of(json_object_get(entry, HOST_FACTS), FACT_SLURM_GPUS), seen) !=
        node->gpu_count) {
        /* Then Slurm numbers something else, such as MIG instances. */
        if (node->hidden_gpus || wanted[count - 1] >= node->gpu_count)
            return;
        for (int i = 0; i < node->gpu_count; i++)
            seen[i] = (uint8_t)i;
    }
    for (int i = 0; i < node->gpu_count; i++)
        if (memchr(wanted, seen[i], count)) {
            keep |= UINT64_C(1) << i;
            host->gpu_ids[kept++] = seen[i];
        }
    node_keep_gpus(node, keep);
    host->has_gpu_ids = true;
}

/* Each step may have a filter of its own, so the facts have none applied. */
static void apply_filter(struct node *node, const char *filter)
{
    for (int i = 0; i < node->netifs.count; i++) {
        struct netif *netif = &node->netifs.items[i];
        netif->chosen = nic_filter_admits(filter, netif->name);
        netif->named = netif->chosen && *filter && *filter != '^';
    }
    node_filter_nics(node, filter);
}

void host_read(struct host *host, const json_t *entry, const struct node *override,
               const char *nic_filter)
{
    const json_t *facts = json_object_get(entry, HOST_FACTS);
    host->address = text_of(entry, JOB_ADDRESS) ? text_of(entry, JOB_ADDRESS) : host->name;
    host->job_gpus = host_count_job_gpus(entry);
    host->answered = facts != NULL;
    host->has_plugin = json_is_true(json_object_get(facts, FACT_PLUGIN));
    host->has_adapter = json_is_true(json_object_get(facts, FACT_ADAPTER));
    host->fault = facts ? text_of(facts, FACT_FAULT) : text_of(entry, HOST_COMPLAINT);
    host->node = facts && !host->fault ? node_from_json(facts, NULL) : NULL;
    if (!host->node) {
        if (!host->fault)
            host->fault = facts ? "its description is unreadable" : "no answer";
        return;
    }
    if (override && json_object_get(entry, HOST_STORED))
        node_apply_override(host->node, override);
    keep_job_gpus(host, entry);
    if (nic_filter)
        apply_filter(host->node, nic_filter);
}
