#include <hwloc.h>
#include <inttypes.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/fabric/rate.h"
#include "topo/node/json.h"
#include "topo/show/show.h"

int node_count_rdma_devices(const struct node *node)
{
    int count = 0;
    for (int i = 0; i < node->nic_count; i++)
        count += node->nics[i].rdma &&
                 (i == 0 || strcmp(node->nics[i].name, node->nics[i - 1].name) != 0);
    return count;
}

json_t *node_to_summarised_json(const struct node *node)
{
    int sizes[NODE_MAX_GPUS], active = 0, unknown = 0;
    json_t *domains = json_array(), *body = node_to_json(node);
    node_domain_sizes(node, sizes);
    /* Where the source is silent about links, no domain is claimed. */
    for (int i = 0; node->links_known && i < node->domain_count; i++)
        json_array_append_new(domains, json_integer(sizes[i]));
    for (int i = 0; i < node->nic_count; i++) {
        active += node->nics[i].rdma && node->nics[i].state == NIC_ACTIVE;
        unknown += node->nics[i].rdma && node->nics[i].state == NIC_STATE_UNKNOWN;
    }
    bool states_known = !node->nics_unstated && (active > 0 || unknown == 0);
    json_t *file =
        json_pack("{s:O,s:O,s:{s:i,s:i,s:o,s:i,s:i,s:o}}", "version",
                  json_object_get(body, "version"), "kind", json_object_get(body, "kind"),
                  "summary", "gpus", node->gpu_count, "rdma_nics", node_count_rdma_devices(node),
                  "active_rdma_ports", states_known ? json_integer(active) : json_null(), "numa",
                  node->numa_count, "cpus", node->cpu_count, "nvlink_domains", domains);
    if (json_object_update(file, body) < 0) {
        json_decref(file);
        file = NULL;
    }
    json_decref(body);
    return file;
}

static const char *or_dash(const char *text)
{
    return *text ? text : "-";
}

static void print_number(FILE *out, int width, int number)
{
    if (number >= 0)
        fprintf(out, "%-*d", width, number);
    else
        fprintf(out, "%-*s", width, "-");
}

static void print_domains(const struct node *node, FILE *out)
{
    const char *kind = node->gpus[0].amd ? "xGMI" : "NVLink";
    int sizes[NODE_MAX_GPUS];
    node_domain_sizes(node, sizes);
    if (!node->links_known) {
        fprintf(out, "%s: not stated by this source\n", kind);
    } else if (node->domain_count == node->gpu_count && !node->nvswitch) {
        fprintf(out, "%s: no links between these GPUs\n", kind);
    } else {
        fprintf(out, "%s: %d domain%s of ", kind, node->domain_count, plural(node->domain_count));
        for (int i = 0; i < node->domain_count; i++)
            fprintf(out, "%s%d", i ? " + " : "", sizes[i]);
        fprintf(out, " GPU%s%s\n", plural(node->gpu_count),
                node->nvswitch ? ", through NVSwitch" : "");
    }
    if (node->nvlink_domain[0])
        fprintf(out, "Multi-node NVLink domain: %s\n", node->nvlink_domain);
}

static void print_numa(const struct node *node, FILE *out)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    for (int i = 0; cpus && i < node->numa_count; i++) {
        char list[5 * NODE_MAX_CPUS];
        hwloc_bitmap_zero(cpus);
        for (int cpu = 0; cpu < node->cpu_count; cpu++)
            if (node->cpus[cpu].numa == node->numa_ids[i])
                hwloc_bitmap_set(cpus, node->cpus[cpu].id);
        if (hwloc_bitmap_list_snprintf(list, sizeof list, cpus) > 0)
            fprintf(out, "NUMA %d: CPUs %s\n", node->numa_ids[i], list);
    }
    hwloc_bitmap_free(cpus);
}

static int name_width(const struct node *node)
{
    int width = 3;
    for (int i = 0; i < node->nic_count; i++)
        width = MAX(width, (int)strlen(node->nics[i].name) + (node->nics[i].port > 1 ? 2 : 0));
    return width + 2;
}

static void print_nic_name(const struct nic *nic, int width, FILE *out)
{
    int length =
        nic->port > 1 ? fprintf(out, "%s:%d", nic->name, nic->port) : fprintf(out, "%s", nic->name);
    fprintf(out, "%*s", MAX(width - length, 1), "");
}

static void print_gpus(const struct node *node, FILE *out)
{
    int width = name_width(node);
    fprintf(out, "\nGPU  PCI address   NUMA  %-*sPath  Linked to      Model\n", width, "NIC");
    for (int i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        hwloc_bitmap_t peers = hwloc_bitmap_alloc();
        char list[4 * NODE_MAX_GPUS] = "";
        for (int other = 0; peers && other < node->gpu_count; other++)
            if (gpu->links[other])
                hwloc_bitmap_set(peers, other);
        if (peers)
            hwloc_bitmap_list_snprintf(list, sizeof list, peers);
        hwloc_bitmap_free(peers);
        fprintf(out, "%-5d%-13s ", i, or_dash(gpu->bus_id));
        print_number(out, 6, gpu->numa);
        print_nic_name(gpu->nic >= 0 ? &node->nics[gpu->nic] : &(struct nic){.name = "-"}, width,
                       out);
        fprintf(out, "%-6s%-14s %s%s\n",
                gpu->nic >= 0 ? pci_path_name(gpu->nic_path[gpu->nic]) : "-", or_dash(list),
                or_dash(gpu->model), gpu->pinned ? " (NIC from the override)" : "");
    }
}

static void print_nics(const struct node *node, FILE *out)
{
    int width = name_width(node);
    fprintf(out, "\n%-*sPCI address   NUMA  Kind        State     Rate          Interface  GUID\n",
            width, "NIC");
    for (int i = 0; i < node->nic_count; i++) {
        const struct nic *nic = &node->nics[i];
        const char *kind = nic->layer == LAYER_INFINIBAND ? "InfiniBand"
                           : nic->rdma                    ? "RDMA"
                           : nic->layer                   ? "Ethernet"
                                                          : "-";
        print_nic_name(nic, width, out);
        fprintf(out, "%-13s ", or_dash(nic->bus_id));
        print_number(out, 6, nic->numa);
        fprintf(out, "%-12s%-10s%-14s%-10s ", kind,
                nic->excluded ? "excluded"
                : nic->state  ? nic_state_names[nic->state]
                              : "-",
                nic->mbit ? bandwidth_name(nic->mbit).text : "-", or_dash(nic->interface));
        if (nic->guid)
            fprintf(out, "0x%016" PRIx64 "\n", nic->guid);
        else
            fputs("-\n", out);
    }
}

static void print_interfaces(const struct netif_list *list, FILE *out)
{
    fputs("\nInterface        Address\n", out);
    for (int i = 0; i < list->count; i++) {
        const struct netif *netif = &list->items[i];
        fprintf(out, "%-17s%s/%d%s%s%s%s\n", netif->name, address_format(&netif->address).text,
                netif->prefix, netif->mbit ? ", " : "",
                netif->mbit ? bandwidth_name(netif->mbit).text : "",
                netif->management ? ", management" : "", netif->chosen ? "" : ", excluded");
    }
}

/* An Ethernet card may or may not do RDMA, unless the source has seen its driver. */
static bool states_rdma(const struct node *node)
{
    for (int i = 0; i < node->nic_count; i++)
        if (!node->nics[i].rdma && !nic_has_device_name(&node->nics[i]))
            return false;
    return !node->nics_unstated;
}

static void print_counts(const struct node *node, FILE *out)
{
    const struct {
        const char *noun;
        int count;
        bool stated;
    } counts[] = {
        {"GPU", node->gpu_count, !node->gpus_unstated},
        {"RDMA NIC", node_count_rdma_devices(node), states_rdma(node)},
        {"NUMA node", node->numa_count, false},
        {"CPU", node->cpu_count, false},
    };
    const char *mark = ":";
    fprintf(out, "Node%s%s", node->name[0] ? " " : "", node->name);
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        if (counts[i].count == 0 && !counts[i].stated)
            continue;
        fprintf(out, "%s %d %s%s", mark, counts[i].count, counts[i].noun, plural(counts[i].count));
        mark = ",";
    }
    fputc('\n', out);
    if (node->gpus_unstated)
        fputs("GPUs: not stated by this source\n", out);
    if (!states_rdma(node))
        fputs("RDMA: not stated by this source\n", out);
}

void node_print(const struct node *node, FILE *out)
{
    print_counts(node, out);
    if (node->hidden_gpus > 0)
        fprintf(out, "Out of this process's reach: %d more GPU%s\n", node->hidden_gpus,
                plural(node->hidden_gpus));
    if (node->gpu_count > 0)
        print_domains(node, out);
    print_numa(node, out);
    if (node->gpu_count > 0)
        print_gpus(node, out);
    if (node->nic_count > 0)
        print_nics(node, out);
    if (node->netifs.count > 0)
        print_interfaces(&node->netifs, out);
}
