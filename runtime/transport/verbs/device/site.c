#include "runtime/transport/verbs/device/site.h"

#include <limits.h>
#include <stdio.h>

#include "topo/base/array.h"

#define BLANKS " \t\r\n"
#define ROCE_TRAFFIC_CLASS 106 /* DSCP 26 with ECN: the lossless class of a usual RoCE fabric */
#define FULL_MEMBER 0x8000

struct value {
    char text[sizeof((struct site *)0)->hcas];
};

/* Both NCCL and UCX keep lines of NAME=VALUE. UCX's sections hold only on some machines. */
static bool find_in_file(const char *path, const char *name, struct value *value)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0, length = strlen(name);
    bool found = false;
    while (file && !found && getline(&line, &room, file) > 0 && line[0] != '[') {
        if (strncmp(line, name, length) != 0)
            continue;
        const char *rest = line + length + strspn(line + length, BLANKS);
        if (!(found = *rest++ == '='))
            continue;
        rest += strspn(rest, BLANKS);
        snprintf(value->text, sizeof value->text, "%.*s", (int)strcspn(rest, BLANKS), rest);
    }
    free(line);
    if (file)
        fclose(file);
    return found;
}

static bool find_in_folder(const char *folder, const char *file, const char *name,
                           struct value *value)
{
    char path[PATH_MAX];
    return folder && (size_t)snprintf(path, sizeof path, "%s/%s", folder, file) < sizeof path &&
           find_in_file(path, name, value);
}

/* Looks where the setting's owner would. */
static bool find_foreign(const char *name, struct value *value)
{
    const char *text = getenv(name), *home = getenv("HOME"), *own = getenv("NCCL_CONF_FILE");
    if (text)
        return (size_t)snprintf(value->text, sizeof value->text, "%s", text) < sizeof value->text;
    if (strncmp(name, "UCX_", 4) == 0)
        return find_in_folder(getenv("UCX_CONFIG_DIR"), "ucx.conf", name, value) ||
               find_in_folder(home, "ucx.conf", name, value) ||
               find_in_file("/etc/ucx/ucx.conf", name, value);
    return (own && *own ? find_in_file(own, name, value)
                        : find_in_folder(home, ".nccl.conf", name, value)) ||
           find_in_file("/etc/nccl.conf", name, value);
}

struct setting {
    int *number;
    int least, most;
    const char *ours, *foreign[2];
};

static bool parse(const struct setting *setting, const char *text)
{
    char *end;
    long number = strtol(text, &end, strpbrk(text, "xX") ? 16 : 10);
    if (end == text || end[strspn(end, BLANKS)] || number < setting->least ||
        number > setting->most)
        return false;
    *setting->number = (int)number;
    return true;
}

static int read_setting(const struct setting *setting, struct error *error)
{
    const char *text = setting->ours ? getenv(setting->ours) : NULL;
    struct value value;
    if (text && *text && !parse(setting, text))
        return error_set(error, "%s is \"%.40s\"; it must be a number from %d to %d", setting->ours,
                         text, setting->least, setting->most);
    for (int i = 0; i < 2 && !(text && *text); i++)
        if (setting->foreign[i] && find_foreign(setting->foreign[i], &value) &&
            parse(setting, value.text))
            break;
    return 0;
}

static int read_memory(struct site *site, struct error *error)
{
    static const char *const words[] = {"auto", "pin", "copy"};
    const char *text = getenv("COLL_TOPO_IB_MEMORY");
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (!text || !*text || strcasecmp(text, words[i]) == 0) {
            site->memory = i;
            return 0;
        }
    return error_set(error, "COLL_TOPO_IB_MEMORY is \"%.40s\"; it must be auto, pin or copy", text);
}

int site_read(struct site *site, struct error *error)
{
    *site = (struct site){-1, -1, -1, -1, .gid_index = -1};
    const struct setting settings[] = {
        {&site->service_level, 0, 15, "COLL_TOPO_IB_SERVICE_LEVEL", {"NCCL_IB_SL", "UCX_IB_SL"}},
        {&site->traffic_class,
         0,
         255,
         "COLL_TOPO_IB_TRAFFIC_CLASS",
         {"NCCL_IB_TC", "UCX_IB_TRAFFIC_CLASS"}},
        {&site->pkey, 1, 0xffff, "COLL_TOPO_IB_PKEY", {"UCX_IB_PKEY"}},
        {&site->pkey_index, 0, 0xffff, NULL, {"NCCL_IB_PKEY"}},
        {&site->gid_index,
         0,
         255,
         "COLL_TOPO_IB_GID_INDEX",
         {"NCCL_IB_GID_INDEX", "UCX_IB_GID_INDEX"}},
        {&site->timeout, 1, 24, "COLL_TOPO_IB_TIMEOUT", {"NCCL_IB_TIMEOUT"}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
        if (read_setting(&settings[i], error) < 0)
            return -1;
    const char *own_key = getenv("COLL_TOPO_IB_PKEY");
    if (own_key && *own_key)
        site->pkey_index = -1;
    struct value hcas;
    if (find_foreign("NCCL_IB_HCA", &hcas))
        memcpy(site->hcas, hcas.text, sizeof site->hcas);
    return read_memory(site, error);
}

/* The first that the site allows, and with full membership if there is one: two limited members
 * cannot talk to each other. */
static int choose_partition(const struct site *site, struct ibv_context *context, int port,
                            int table_length)
{
    int limited = -1;
    for (int index = 0; index < table_length; index++) {
        __be16 entry;
        if (ibv.query_pkey(context, port, index, &entry) != 0)
            continue;
        int key = be16toh(entry), partition = key & ~FULL_MEMBER;
        bool allowed = site->pkey_index >= 0
                           ? index == site->pkey_index
                           : site->pkey < 0 || partition == (site->pkey & ~FULL_MEMBER);
        if (partition && allowed && key & FULL_MEMBER)
            return index;
        limited = partition && allowed && limited < 0 ? index : limited;
    }
    return limited;
}

/* NVIDIA's driver lets the administrator give a port one class for all its traffic. */
static int find_traffic_class(const struct ibv_device *device, int port)
{
    char path[PATH_MAX];
    struct value value;
    int class = ROCE_TRAFFIC_CLASS;
    snprintf(path, sizeof path, "%s/tc/%d/traffic_class", device->ibdev_path, port);
    if (find_in_file(path, "Global tclass", &value))
        parse(&(struct setting){&class, 0, .most = 255}, value.text);
    return class;
}

int site_choose_traffic(const struct site *site, struct ibv_context *context, int port,
                        const struct ibv_port_attr *state, struct port_traffic *traffic,
                        struct error *error)
{
    bool roce = state->link_layer == IBV_LINK_LAYER_ETHERNET;
    int level = site->service_level, class = site->traffic_class;
    if (level < 0)
        level = roce ? 0 : ffs((int)ibv.adaptive_levels(context->device, port)) - 1;
    if (class < 0)
        class = roce ? find_traffic_class(context->device, port) : 0;
    int index = roce ? 0 : choose_partition(site, context, port, state->pkey_tbl_len);
    if (index < 0 && site->pkey_index >= 0)
        return error_set(error, "has no partition key at index %d, which NCCL_IB_PKEY names",
                         site->pkey_index);
    if (index < 0 && site->pkey >= 0)
        return error_set(error, "is no member of partition %#x", site->pkey);
    *traffic = (struct port_traffic){MAX(level, 0), class, MAX(index, 0)};
    return 0;
}

/* A list of NAME or NAME:PORT. A leading ^ excludes. Names are prefixes, unless = comes first. */
bool site_lists_port(const struct site *site, const char *device, int port)
{
    const char *at = site->hcas;
    bool excludes = *at == '^', exact = at[excludes] == '=';
    for (at += excludes + exact; *(at += strspn(at, ",")); at += strcspn(at, ",")) {
        size_t length = strcspn(at, ":,");
        if (length > 0 && strncmp(at, device, length) == 0 && !(exact && device[length]) &&
            (at[length] != ':' || strtol(at + length + 1, NULL, 10) == port))
            return !excludes;
    }
    return excludes;
}
