
#include "topo/base/json.h"
#include "topo/node/json.h"

const char *const nic_state_names[3] = {"unknown", "down", "active"};
const char *const link_layer_names[3] = {"unknown", "infiniband", "ethernet"};

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

/* What is false or unknown is left out, which keeps a probe's answer short. */
static json_t *flag(bool value)
{
    return value ? json_true() : NULL;
}

static json_t *known(json_int_t value)
{
    return value >= 0 ? json_integer(value) : NULL;
}

static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

/* Runs of one NUMA node, each with its cores as "0+64,1+65". */
static json_t *cpus_to_json(const struct node *node)
{
    json_t *runs = json_array();
    char text[NODE_MAX_CPUS * 5 + 1];
    for (int i = 0; i < node->cpu_count;) {
        int numa = node->cpus[i].numa, length = 0;
        for (; i < node->cpu_count && node->cpus[i].numa == numa; i++) {
            if (length > 0)
                text[length++] = node->cpus[i].core == node->cpus[i - 1].core ? '+' : ',';
            length += sprintf(text + length, "%d", node->cpus[i].id);
        }
        runs = append(runs, json_pack("{s:o*,s:s}", "numa", known(numa), "cores", text));
    }
    return runs;
}

static json_t *gpu_to_json(const struct node *node, const struct gpu *gpu)
{
    char paths[NODE_MAX_NICS * 5 + 1] = "";
    for (int i = 0, length = 0; i < node->nic_count; i++)
        length += sprintf(paths + length, "%s%s", i ? " " : "", pci_path_name(gpu->nic_path[i]));
    json_t *links = node->links_known ? json_array() : NULL;
    for (int i = 0; links && i < node->gpu_count; i++)
        links = append(links, json_integer(gpu->links[i]));
    return json_pack("{s:s*,s:s*,s:s*,s:o*,s:o*,s:o*,s:i,s:o*,s:o*,s:o*,s:s*}", "bus_id",
                     text_or_null(gpu->bus_id), "uuid", text_or_null(gpu->uuid), "model",
                     text_or_null(gpu->model), "amd", flag(gpu->amd), "minor", known(gpu->minor),
                     "numa", known(gpu->numa), "domain", gpu->domain, "links", links, "nic",
                     known(gpu->nic), "pinned", flag(gpu->pinned), "nic_paths",
                     text_or_null(paths));
}

static json_t *nic_to_json(const struct nic *nic)
{
    return json_pack("{s:s,s:i,s:s*,s:s*,s:o*,s:o*,s:s*,s:s*,s:o*,s:o*,s:o*,s:o*,s:o*}", "name",
                     nic->name, "port", nic->port, "interface", text_or_null(nic->interface),
                     "bus_id", text_or_null(nic->bus_id), "rdma", flag(nic->rdma), "guid",
                     nic->guid ? json_guid(nic->guid) : NULL, "state",
                     nic->state ? nic_state_names[nic->state] : NULL, "layer",
                     nic->layer ? link_layer_names[nic->layer] : NULL, "mbit",
                     nic->mbit ? json_integer(nic->mbit) : NULL, "gid_index", known(nic->gid_index),
                     "numa", known(nic->numa), "excluded", flag(nic->excluded), "slingshot",
                     flag(nic->slingshot));
}

static json_t *netif_to_json(const struct netif *netif)
{
    char name[IF_NAMESIZE];
    TEXT_COPY(name, netif->name);
    return json_pack("{s:s,s:s,s:i,s:o*,s:o*,s:o*,s:o*}", "name", name, "address",
                     address_format(&netif->address).text, "prefix", netif->prefix, "mbit",
                     netif->mbit ? json_integer(netif->mbit) : NULL, "management",
                     flag(netif->management), "excluded", flag(!netif->chosen), "named",
                     flag(netif->named));
}

json_t *node_to_json(const struct node *node)
{
    json_t *numa = json_array(), *gpus = json_array(), *nics = json_array(), *netifs = json_array();
    for (int i = 0; i < node->numa_count; i++)
        numa = append(numa, json_integer(node->numa_ids[i]));
    for (int i = 0; i < node->gpu_count; i++)
        gpus = append(gpus, gpu_to_json(node, &node->gpus[i]));
    for (int i = 0; i < node->nic_count; i++)
        nics = append(nics, nic_to_json(&node->nics[i]));
    for (int i = 0; i < node->netifs.count; i++)
        netifs = append(netifs, netif_to_json(&node->netifs.items[i]));
    return json_pack("{s:i,s:s,s:s*,s:s*,s:o*,s:o*,s:o*,s:o*,s:o,s:o,s:o,s:o,s:o}", "version",
                     TOPO_JSON_VERSION, "kind", "node", "name", text_or_null(node->name),
                     "nvlink_domain", text_or_null(node->nvlink_domain), "nvswitch",
                     flag(node->nvswitch), "gpus_unstated", flag(node->gpus_unstated),
                     "nics_unstated", flag(node->nics_unstated), "hidden_gpus",
                     node->hidden_gpus ? json_integer(node->hidden_gpus) : NULL, "numa", numa,
                     "cpus", cpus_to_json(node), "gpus", gpus, "nics", nics, "interfaces", netifs);
}
