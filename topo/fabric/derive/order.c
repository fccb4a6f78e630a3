/* Puts hosts and ports in an order that does not depend on where the sweep began. */
#include <stdio.h>

#include "topo/fabric/derive/derive.h"
#include "topo/hostlist.h"

static int compare_hosts(const void *left, const void *right, void *data)
{
    const struct fabric_host *hosts = data;
    return host_name_compare(hosts[*(const int *)left].name, hosts[*(const int *)right].name);
}

static int compare_ports(const void *left, const void *right)
{
    const struct fabric_port *a = left, *b = right;
    if (a->host != b->host)
        return (unsigned)a->host < (unsigned)b->host ? -1 : 1;
    int order = strverscmp(a->device, b->device);
    if (order != 0 || a->number != b->number)
        return order ? order : a->number - b->number;
    return a->guid != b->guid ? (a->guid < b->guid ? -1 : 1) : a->leaf - b->leaf;
}

/* Sorts the hosts that still have a name, and the ports after them. */
static int sort_hosts(struct fabric *fabric)
{
    int *order = ints_create(fabric->host_count, 0), *place = ints_create(fabric->host_count, -1);
    struct fabric_host *sorted = calloc(fabric->host_count + 1, sizeof *sorted);
    int count = 0, result = order && place && sorted ? 0 : -1;
    if (result == 0) {
        for (int host = 0; host < fabric->host_count; host++)
            if (fabric->hosts[host].name)
                order[count++] = host;
        qsort_r(order, count, sizeof *order, compare_hosts, fabric->hosts);
        for (int i = 0; i < count; i++) {
            sorted[i] = (struct fabric_host){fabric->hosts[order[i]].name, -1, -1,
                                             .block = fabric->hosts[order[i]].block,
                                             .cell = fabric->hosts[order[i]].cell};
            place[order[i]] = i;
        }
        for (int i = 0; i < fabric->port_count; i++)
            if (fabric->ports[i].host >= 0)
                fabric->ports[i].host = place[fabric->ports[i].host];
        free(fabric->hosts);
        fabric->hosts = sorted;
        fabric->host_count = count;
        sorted = NULL;
    }
    free(order);
    free(place);
    free(sorted);
    return result;
}

/* Ports without a GUID or a numbered switch port get past the builder when they are listed twice.
 */
static void drop_repeated_ports(struct fabric *fabric)
{
    int kept = MIN(fabric->port_count, 1);
    for (int i = 1; i < fabric->port_count; i++) {
        struct fabric_port *port = &fabric->ports[i], *last = &fabric->ports[kept - 1];
        if (port->host < 0 || compare_ports(port, last) != 0 ||
            port->leaf_port != last->leaf_port) {
            fabric->ports[kept++] = *port;
        } else {
            free(port->device);
            free(port->leaf_port_name);
        }
    }
    fabric->port_count = kept;
}

/* By host in one pass, and then each host's few. */
static int arrange_ports(struct fabric *fabric)
{
    int *keys = ints_create(fabric->port_count, 0), *members = NULL, *starts = NULL;
    struct fabric_port *sorted = calloc(fabric->port_count + 1, sizeof *sorted);
    for (int i = 0; keys && i < fabric->port_count; i++)
        keys[i] = fabric->ports[i].host < 0 ? fabric->host_count : fabric->ports[i].host;
    int result = keys && sorted ? bucket_by_key(keys, fabric->port_count, fabric->host_count + 1,
                                                &members, &starts)
                                : -1;
    if (result == 0) {
        for (int i = 0; i < fabric->port_count; i++)
            sorted[i] = fabric->ports[members[i]];
        for (int host = 0; host <= fabric->host_count; host++)
            qsort(sorted + starts[host], starts[host + 1] - starts[host], sizeof *sorted,
                  compare_ports);
    }
    free(result == 0 ? fabric->ports : sorted);
    fabric->ports = result == 0 ? sorted : fabric->ports;
    free(keys);
    free(members);
    free(starts);
    return result;
}

static int sort_ports(struct fabric *fabric)
{
    if (arrange_ports(fabric) < 0)
        return -1;
    drop_repeated_ports(fabric);
    for (int i = fabric->port_count - 1; i >= 0; i--) {
        if (fabric->ports[i].host < 0)
            continue;
        fabric->hosts[fabric->ports[i].host].first_port = i;
        fabric->hosts[fabric->ports[i].host].port_count++;
    }
    return 0;
}

/* Machines cloned from one image all claim its name. Each then has an "mlx5_0", whereas a real host
 * has only one. */
static bool is_shared_name(const struct fabric *fabric, const struct fabric_host *host)
{
    int repeats = 0;
    for (int i = 1; i < host->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[host->first_port + i];
        repeats += port->device[0] && port->number == port[-1].number &&
                   strcmp(port->device, port[-1].device) == 0;
    }
    return host->port_count > FABRIC_MAX_HOST_PORTS || (repeats && 2 * repeats >= host->port_count);
}

static int unname_host(struct fabric *fabric, struct fabric_host *host)
{
    for (int i = 0; i < host->port_count; i++) {
        struct fabric_port *port = &fabric->ports[host->first_port + i];
        char *whole;
        if (asprintf(&whole, "%s%s%s", host->name, port->device[0] ? " " : "", port->device) < 0)
            return -1;
        free(port->device);
        port->device = whole;
    }
    free(host->name);
    host->name = NULL;
    return 0;
}

static int drop_shared_names(struct fabric *fabric)
{
    bool dropped = false;
    for (int i = 0; fabric->cabled && i < fabric->host_count; i++) {
        if (!is_shared_name(fabric, &fabric->hosts[i]))
            continue;
        if (unname_host(fabric, &fabric->hosts[i]) < 0)
            return -1;
        dropped = true;
    }
    return dropped && (sort_hosts(fabric) < 0 || sort_ports(fabric) < 0) ? -1 : 0;
}

/* A cable from a switch to itself leads nowhere, and is left out of its list. */
static int list_links(struct fabric *fabric)
{
    int *keys = ints_create(2 * fabric->link_count, -1), *starts = NULL;
    for (int i = 0; keys && i < 2 * fabric->link_count; i++)
        if (fabric->links[i / 2].ends[0] != fabric->links[i / 2].ends[1])
            keys[i] = fabric->links[i / 2].ends[i % 2];
    int result = keys ? bucket_by_key(keys, 2 * fabric->link_count, fabric->switch_count,
                                      &fabric->switch_links, &starts)
                      : -1;
    for (int i = 0; result == 0 && i < 2 * fabric->link_count; i++)
        fabric->switch_links[i] /= 2;
    for (int i = 0; result == 0 && i < fabric->switch_count; i++) {
        struct fabric_switch *at = &fabric->switches[i];
        at->first_link = starts[i];
        at->link_count = starts[i + 1] - starts[i];
        at->level = at->rail = at->group = -1;
    }
    free(keys);
    free(starts);
    return result;
}

int derive_order(struct fabric *fabric, struct error *error)
{
    if (sort_hosts(fabric) < 0 || sort_ports(fabric) < 0 || drop_shared_names(fabric) < 0 ||
        list_links(fabric) < 0)
        return error_no_memory(error);
    for (int i = 0; i < fabric->host_count; i++)
        if (fabric->hosts[i].port_count > FABRIC_MAX_HOST_PORTS)
            return error_set(error, "host %s is listed under more than the limit of %d switches",
                             fabric->hosts[i].name, FABRIC_MAX_HOST_PORTS);
    for (int i = 0; i < fabric->port_count; i++)
        if (fabric->ports[i].leaf >= 0)
            fabric->switches[fabric->ports[i].leaf].host_ports++;
    return 0;
}
