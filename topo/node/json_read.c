#include <limits.h>

#include "topo/base/array.h"
#include "topo/base/json.h"
#include "topo/node/draft.h"
#include "topo/node/json.h"

/* Reads the members of one object after another. The first fault is kept, and later members take
 * their defaults, so that callers check only once. */
struct fields {
    const json_t *object;
    const char *list; /* where the object is, for messages */
    size_t index;
    bool failed;
    struct error *error;
};

static void refuse(struct fields *fields, const char *key, const char *expected)
{
    if (!fields->failed && fields->list)
        error_format(fields->error, "%s[%zu]: \"%s\" must be %s", fields->list, fields->index, key,
                     expected);
    else if (!fields->failed)
        error_format(fields->error, "\"%s\" must be %s", key, expected);
    fields->failed = true;
}

static const char *get_text(struct fields *fields, const char *key)
{
    const json_t *value = json_object_get(fields->object, key);
    if (value && !json_is_string(value))
        refuse(fields, key, "text");
    return json_is_string(value) ? json_string_value(value) : "";
}

static bool get_flag(struct fields *fields, const char *key)
{
    const json_t *value = json_object_get(fields->object, key);
    if (value && !json_is_boolean(value))
        refuse(fields, key, "true or false");
    return json_is_true(value);
}

static int check_number(struct fields *fields, const char *key, const json_t *value, int most,
                        int absent)
{
    if (json_is_integer(value) && json_integer_value(value) >= 0 &&
        json_integer_value(value) <= most)
        return (int)json_integer_value(value);
    char expected[48];
    snprintf(expected, sizeof expected, "a number from 0 to %d", most);
    if (value)
        refuse(fields, key, expected);
    return absent;
}

static int get_number(struct fields *fields, const char *key, int most, int absent)
{
    return check_number(fields, key, json_object_get(fields->object, key), most, absent);
}

static int get_choice(struct fields *fields, const char *key, const char *const names[3])
{
    const char *text = get_text(fields, key);
    for (int i = 0; i < 3; i++)
        if (!*text || strcasecmp(text, names[i]) == 0)
            return i;
    char expected[64];
    snprintf(expected, sizeof expected, "%s or %s", names[1], names[2]);
    refuse(fields, key, expected);
    return 0;
}

static const json_t *get_list(struct fields *fields, const char *key, size_t most)
{
    const json_t *value = json_object_get(fields->object, key);
    if (!value || (json_is_array(value) && json_array_size(value) <= most))
        return value;
    char expected[48];
    snprintf(expected, sizeof expected, "a list of at most %zu", most);
    refuse(fields, key, expected);
    return NULL;
}

static void read_cpus(struct fields *fields, struct draft *draft)
{
    const struct node *node = draft->node;
    int numa = get_number(fields, "numa", NODE_MAX_NUMA - 1, -1), id;
    int core = node->cpu_count ? node->cpus[node->cpu_count - 1].core + 1 : 0;
    char *at = (char *)get_text(fields, "cores");
    while (scan_number(&at, NODE_MAX_CPUS - 1, &id)) {
        draft_add_cpu(draft, (struct cpu){id, core, numa});
        if (!scan_word(&at, "+") && scan_word(&at, ","))
            core++;
    }
    if (*at)
        refuse(fields, "cores", "like \"0+64,1+65\"");
}

static void read_paths(struct fields *fields, struct gpu *gpu, int nic_count)
{
    char *at = (char *)get_text(fields, "nic_paths");
    for (int i = 0; i < nic_count; i++) {
        int path = PATH_PIX;
        while (path < PATH_SYS && !scan_word(&at, pci_path_name(path)))
            path++;
        if (path == PATH_SYS)
            scan_word(&at, "SYS");
        gpu->nic_path[i] = (uint8_t)path;
    }
    if (*at)
        refuse(fields, "nic_paths", "one of PIX, PXB, PHB, NODE and SYS for each NIC");
}

static void read_gpu(struct fields *fields, struct draft *draft)
{
    int numa = get_number(fields, "numa", NODE_MAX_NUMA - 1, -1);
    struct gpu *gpu = draft_add_gpu(draft, get_text(fields, "bus_id"), numa, NULL);
    TEXT_COPY(gpu->uuid, get_text(fields, "uuid"));
    TEXT_COPY(gpu->model, get_text(fields, "model"));
    gpu->amd = get_flag(fields, "amd");
    gpu->minor = get_number(fields, "minor", INT_MAX, -1);
    gpu->nic = get_number(fields, "nic", draft->node->nic_count - 1, -1);
    gpu->pinned = get_flag(fields, "pinned");
    read_paths(fields, gpu, draft->node->nic_count);
    const json_t *links = get_list(fields, "links", NODE_MAX_GPUS);
    draft->node->links_known |= links != NULL;
    for (int i = 0; i < (int)fields->index; i++)
        draft_link(draft, (int)fields->index, i,
                   check_number(fields, "links", json_array_get(links, i), UINT8_MAX, 0));
}

static void read_nic(struct fields *fields, struct draft *draft)
{
    int numa = get_number(fields, "numa", NODE_MAX_NUMA - 1, -1);
    struct nic *nic = draft_add_nic(draft, get_text(fields, "bus_id"), numa, NULL);
    TEXT_COPY(nic->name, get_text(fields, "name"));
    TEXT_COPY(nic->interface, get_text(fields, "interface"));
    nic->port = get_number(fields, "port", UINT8_MAX, 1);
    nic->rdma = get_flag(fields, "rdma");
    nic->slingshot = get_flag(fields, "slingshot");
    nic->state = get_choice(fields, "state", nic_state_names);
    nic->layer = get_choice(fields, "layer", link_layer_names);
    nic->mbit = get_number(fields, "mbit", INT_MAX, 0);
    nic->gid_index = get_number(fields, "gid_index", INT_MAX, -1);
    nic->excluded = get_flag(fields, "excluded");
    const char *guid = get_text(fields, "guid");
    if (*guid && !json_parse_guid(guid, &nic->guid))
        refuse(fields, "guid", "up to 16 hexadecimal digits");
}

static void read_netif(struct fields *fields, struct draft *draft)
{
    struct netif *netif = netif_list_add(&draft->node->netifs);
    if (!netif) {
        fields->failed = error_no_memory(fields->error);
        return;
    }
    TEXT_COPY(netif->name, get_text(fields, "name"));
    if (!address_parse(&netif->address, get_text(fields, "address")))
        refuse(fields, "address", "an IP address");
    int bits = address_bits(&netif->address);
    netif->prefix = (uint8_t)get_number(fields, "prefix", bits, bits);
    netif->mbit = get_number(fields, "mbit", INT_MAX, 0);
    netif->management = get_flag(fields, "management");
    netif->chosen = !get_flag(fields, "excluded");
    netif->named = get_flag(fields, "named");
}

static void read_list(struct fields *file, const char *key, size_t most, struct draft *draft,
                      void (*read)(struct fields *, struct draft *))
{
    const json_t *list = get_list(file, key, most);
    for (size_t i = 0; !file->failed && i < json_array_size(list); i++) {
        struct fields fields = {json_array_get(list, i), key, i, false, file->error};
        if (json_is_object(fields.object))
            read(&fields, draft);
        else
            refuse(file, key, "a list of objects");
        file->failed |= fields.failed;
    }
}

/* The short form of an override: {"pairs": {"0000:3b:00.0": "mlx5_0", "GPU-...": "mlx5_1:2"}}. */
static void read_pair(struct fields *fields, struct draft *draft, const char *key)
{
    struct gpu *gpu = draft_add_gpu(draft, key, -1, NULL);
    const char *target = get_text(fields, key);
    if (!strncmp(key, "GPU-", 4))
        TEXT_COPY(gpu->uuid, key);
    else if (!gpu->bus_id[0])
        refuse(fields, "pairs", "keyed by each GPU's PCI address or UUID");
    struct nic *nic = draft_add_nic(draft, target, -1, NULL);
    TEXT_COPY(nic->name, target);
    char *port = nic->bus_id[0] ? NULL : strrchr(nic->name, ':');
    if (port)
        *port++ = '\0';
    if (!nic->name[0] || (port && (!scan_number(&port, UINT8_MAX, &nic->port) || *port)))
        refuse(fields, "pairs", "given NICs as mlx5_0, mlx5_0:2 or a PCI address");
    gpu->pinned = true;
    gpu->nic = draft->node->nic_count - 1;
    for (int i = 0; i < gpu->nic; i++) {
        if (!strcmp(draft->node->nics[i].name, nic->name) &&
            draft->node->nics[i].port == nic->port) {
            gpu->nic = i; /* Two GPUs share it. */
            draft->node->nic_count--;
        }
    }
}

static void read_node(struct fields *file, struct draft *draft)
{
    struct node *node = draft->node;
    TEXT_COPY(node->name, get_text(file, "name"));
    TEXT_COPY(node->nvlink_domain, get_text(file, "nvlink_domain"));
    node->nvswitch = get_flag(file, "nvswitch");
    node->gpus_unstated = get_flag(file, "gpus_unstated");
    node->nics_unstated = get_flag(file, "nics_unstated");
    node->hidden_gpus = get_number(file, "hidden_gpus", INT_MAX, 0);
    const json_t *numa = get_list(file, "numa", NODE_MAX_NUMA);
    for (size_t i = 0; i < json_array_size(numa); i++)
        draft_add_numa(draft,
                       check_number(file, "numa", json_array_get(numa, i), NODE_MAX_NUMA - 1, -1));
    read_list(file, "cpus", NODE_MAX_CPUS, draft, read_cpus);
    read_list(file, "nics", NODE_MAX_NICS, draft, read_nic);
    read_list(file, "gpus", NODE_MAX_GPUS, draft, read_gpu);
    read_list(file, "interfaces", INT16_MAX, draft, read_netif);
    json_t *pairs = json_object_get(file->object, "pairs");
    if (pairs && !json_is_object(pairs))
        refuse(file, "pairs", "an object");
    struct fields fields = {.object = pairs, .failed = file->failed, .error = file->error};
    for (void *at = json_object_iter(pairs); at; at = json_object_iter_next(pairs, at))
        read_pair(&fields, draft, json_object_iter_key(at));
    file->failed = fields.failed;
}

struct node *node_from_json(const json_t *value, struct error *error)
{
    if (json_check_version(value, error) < 0)
        return NULL;
    struct draft *draft = draft_create();
    if (!draft) {
        error_format(error, "out of memory");
        return NULL;
    }
    struct fields file = {.object = value, .error = error};
    draft->paths_given = true;
    read_node(&file, draft);
    if (!file.failed)
        return draft_finish(draft, "\"pairs\"", error);
    draft_destroy(draft);
    return NULL;
}
