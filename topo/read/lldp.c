#include "topo/read/lldp.h"

#include <ctype.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

/* A NIC's own firmware, a virtual machine or another host may answer on an interface too. */
enum role {
    NO_SWITCH,
    MAYBE_SWITCH,
    SURELY_SWITCH
};

struct reader {
    struct builder *builder;
    int host, own_switch; /* one of them is -1 */
    json_t *done;         /* interfaces, as keys */
};

/* Format json0 has a list wherever json may have a list or the one item alone. */
static size_t count_of(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : value != NULL;
}

static const json_t *nth_of(const json_t *value, size_t nth)
{
    return json_is_array(value) ? json_array_get(value, nth) : value;
}

static const json_t *member(const json_t *value, const char *key)
{
    return json_object_get(nth_of(value, 0), key);
}

/* "" if it is absent. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(json_is_string(value) ? value : member(value, "value"));
    return text ? text : "";
}

/* Format json makes a thing's name the key of the rest. `own_key` is one that the thing has. */
static const json_t *unwrap(const json_t *value, const char *own_key, const char **name)
{
    void *only = json_object_iter((json_t *)nth_of(value, 0));
    bool wrapped = only && !member(value, own_key);
    *name = wrapped ? json_object_iter_key(only) : text_of(member(value, "name"));
    return wrapped ? json_object_iter_value(only) : value;
}

bool lldp_lists_neighbours(const json_t *value)
{
    return json_object_get(value, "lldp") != NULL;
}

static enum role role_of(const json_t *chassis, const char *name)
{
    const json_t *list = member(chassis, "capability");
    for (size_t i = 0; i < count_of(list); i++) {
        const char *type = text_of(member(nth_of(list, i), "type"));
        if (json_is_true(member(nth_of(list, i), "enabled")) &&
            (!strcmp(type, "Bridge") || !strcmp(type, "Router")))
            return SURELY_SWITCH;
    }
    return list || !*name ? NO_SWITCH : MAYBE_SWITCH;
}

/* 0 if it is no MAC address. */
static uint64_t parse_mac(const char *text)
{
    char *at = (char *)text;
    uint64_t mac = 0, byte;
    for (int i = 0; i < 6; i++) {
        if ((i > 0 && !scan_word(&at, ":")) || !scan_hex(&at, &byte) || byte > UINT8_MAX)
            return 0;
        mac = mac << 8 | byte;
    }
    return *at ? 0 : mac;
}

void lldp_read_chassis(struct lldp_system *system, const json_t *value)
{
    const char *name;
    const json_t *chassis =
        unwrap(member(json_object_get(value, "local-chassis"), "chassis"), "id", &name);
    if (!*name)
        return;
    TEXT_COPY(system->name, name);
    system->mac = parse_mac(text_of(member(chassis, "id")));
}

/* Hosts that run containers call themselves bridges too, so only the names of a switch's ports tell
 * it from a host: "swp1", "Ethernet0", "Eth1/1", "et-0/0/1". Its management port is "eth0". */
static bool is_switch_port(const char *name)
{
    static const char *const stems[] = {"swp", "etp", "Ethernet", "Eth"};
    for (size_t i = 0; i < ARRAY_LENGTH(stems); i++)
        if (!strncmp(name, stems[i], strlen(stems[i])) &&
            isdigit((unsigned char)name[strlen(stems[i])]))
            return true;
    const char *slash = strchr(name, '/');
    return slash && slash > name && isdigit((unsigned char)slash[-1]) &&
           isdigit((unsigned char)slash[1]);
}

/* From the kind of medium: "1000BaseTFD - ...", "10GigBaseSR - ...", "100GbaseCR4 - ...". */
static uint32_t rate_of_port(const json_t *port)
{
    char *at = (char *)text_of(member(member(port, "auto-negotiation"), "current"));
    int number;
    if (!scan_number(&at, 100000, &number))
        return 0;
    return scan_word(&at, "p5G") ? number * 1000 + 500
           : scan_word(&at, "G") ? number * 1000
                                 : number;
}

/* Some switches give a MAC address as a port's ID, and its name as its description. */
static const char *name_of_port(const json_t *port)
{
    const char *id = text_of(member(port, "id")), *description = text_of(member(port, "descr"));
    return *description && (!*id || parse_mac(id)) ? description : *id ? id : "?";
}

static int read_neighbour(struct reader *reader, const json_t *entry, enum role wanted,
                          struct error *error)
{
    const char *interface, *name;
    entry = unwrap(entry, "chassis", &interface);
    const json_t *chassis = unwrap(member(entry, "chassis"), "id", &name);
    const json_t *port = member(entry, "port");
    const char *id = text_of(member(chassis, "id"));
    if (!*interface || !*id)
        return error_set(error, "a neighbour lacks its interface or its chassis ID");
    if (member(entry, "status"))
        return error_set(error,
                         "these are the host's own interfaces; give the output of lldpctl -f json");
    if (role_of(chassis, name) != wanted || json_object_get(reader->done, interface) ||
        (reader->host < 0 && !(is_switch_port(interface) && is_switch_port(name_of_port(port)))))
        return 0;
    if (json_object_set_new(reader->done, interface, json_null()) < 0)
        return error_no_memory(error);
    /* Switches may keep their factory name, so their address tells them apart. */
    int leaf = builder_switch(reader->builder, parse_mac(id), *name ? name : id);
    if (reader->host < 0)
        builder_link(reader->builder, (struct fabric_link){.ends = {reader->own_switch, leaf},
                                                           .rate = {.mbit = rate_of_port(port)}});
    else
        builder_port(reader->builder,
                     (struct fabric_port){.device = (char *)interface,
                                          .number = 1,
                                          .host = reader->host,
                                          .leaf = leaf,
                                          .leaf_port_name = (char *)name_of_port(port),
                                          .rate = {.mbit = rate_of_port(port)}});
    return 0;
}

static bool has_switch_ports(const json_t *list)
{
    const char *interface = "";
    for (size_t i = 0; i < count_of(list) && !is_switch_port(interface); i++)
        unwrap(nth_of(list, i), "chassis", &interface);
    return is_switch_port(interface);
}

int lldp_read_neighbours(struct builder *builder, const struct lldp_system *system,
                         const json_t *value, struct error *error)
{
    struct reader reader = {builder, -1, -1, json_object()};
    const json_t *list = member(json_object_get(value, "lldp"), "interface");
    if (has_switch_ports(list))
        reader.own_switch = builder_switch(builder, system->mac, system->name);
    else
        reader.host = builder_host(builder, system->name);
    int result = 0;
    for (enum role role = SURELY_SWITCH; role > NO_SWITCH; role--)
        for (size_t i = 0; result == 0 && i < count_of(list); i++)
            result = read_neighbour(&reader, nth_of(list, i), role, error);
    json_decref(reader.done);
    return result;
}
