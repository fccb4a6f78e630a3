/* Rails come from the cabling. What a host's devices are called matters only in that its first
 * adapter should be on the same rail as every other host's first, and so on. */
#include <inttypes.h>
#include <stdio.h>

#include "topo/base/ints.h"
#include "topo/check/check.h"
#include "topo/fabric/build.h"
#include "topo/fabric/description.h"

/* A host's ports outside storage fabrics, in the order of their device names. */
struct wiring {
    int count;
    const struct fabric_port *ports[FABRIC_MAX_HOST_PORTS];
    bool labelled;
    const char *host;
};

struct port_text port_name(const struct fabric_port *port)
{
    struct port_text name;
    if (port->leaf_port_name)
        snprintf(name.text, sizeof name.text, "%s", port->device);
    else if (port->device[0] || !port->guid)
        snprintf(name.text, sizeof name.text, "%s port %d", port->device, port->number);
    else
        snprintf(name.text, sizeof name.text, "port 0x%016" PRIx64, port->guid);
    return name;
}

struct port_text leaf_port_name(const struct fabric *fabric, const struct fabric_port *port)
{
    struct port_text name;
    const char *leaf = port->leaf < 0 ? "no switch" : fabric->switches[port->leaf].name;
    if (port->leaf_port_name)
        snprintf(name.text, sizeof name.text, "%s port %s", leaf, port->leaf_port_name);
    else
        snprintf(name.text, sizeof name.text, "%s port %d", leaf, port->leaf_port);
    return name;
}

static struct wiring wiring_of(const struct fabric *fabric, int host)
{
    struct wiring wiring = {.labelled = true, .host = fabric->hosts[host].name};
    for (int i = 0; i < fabric->hosts[host].port_count; i++) {
        const struct fabric_port *port = &fabric->ports[fabric->hosts[host].first_port + i];
        if (port->leaf < 0 || fabric->switches[port->leaf].storage)
            continue;
        wiring.ports[wiring.count++] = port;
        wiring.labelled &= device_label(port->device, port->number) >= 0;
    }
    return wiring;
}

/* Fuller wirings have lesser hashes, and so win a tied vote. */
static int hash_rails(const struct wiring *wiring)
{
    uint32_t hash = 0;
    for (int i = 0; i < wiring->count; i++)
        hash = (hash + wiring->ports[i]->rail + 2) * 2654435761U;
    return (FABRIC_MAX_HOST_PORTS - wiring->count) << 24 | (int)(hash >> 8);
}

/* The host that is wired like most of `hosts`, or like `usual` on a tie. -1 if there is none. */
static int find_model(const struct fabric *fabric, const int hosts[], int count, int usual,
                      const int hashes[], int scratch[])
{
    int voters = 0, votes, usual_votes = 0, model = -1;
    for (int i = 0; i < count; i++) {
        int host = hosts ? hosts[i] : i;
        if (fabric->hosts[host].compute)
            scratch[voters++] = hashes[host];
    }
    int mode = ints_mode(scratch, voters, &votes);
    for (int i = 0; usual >= 0 && i < voters; i++)
        usual_votes += scratch[i] == hashes[usual];
    if (usual_votes > 0 && usual_votes == votes)
        mode = hashes[usual];
    for (int i = count - 1; i >= 0; i--) {
        int host = hosts ? hosts[i] : i;
        if (fabric->hosts[host].compute && hashes[host] == mode)
            model = host;
    }
    return model;
}

/* The model's port that `wiring`'s nth stands for: by position, or where ports are missing by name.
 */
static const struct fabric_port *counterpart(const struct wiring *wiring, int nth,
                                             const struct wiring *model)
{
    if (!wiring->labelled || !model->labelled)
        return NULL;
    if (wiring->count == model->count)
        return model->ports[nth];
    const struct fabric_port *match = NULL;
    for (int i = 0; i < wiring->count; i++) {
        int j = 0, label = device_label(wiring->ports[i]->device, wiring->ports[i]->number);
        while (j < model->count &&
               device_label(model->ports[j]->device, model->ports[j]->number) != label)
            j++;
        if (j == model->count)
            return NULL; /* It names its devices in another way. */
        match = i == nth ? model->ports[j] : match;
    }
    return match;
}

static int count_on_leaf(const struct wiring *wiring, int leaf)
{
    int count = 0;
    for (int i = 0; i < wiring->count; i++)
        count += wiring->ports[i]->leaf == leaf;
    return count;
}

/* Returns whether cables `a` and `b` need only trade places, which it then reports. */
static bool report_swap(const struct fabric *fabric, const struct wiring *wiring,
                        const int wanted[], int a, const char *subject, struct findings *findings)
{
    const struct fabric_port *one = wiring->ports[a];
    for (int b = 0; b < wiring->count; b++) {
        const struct fabric_port *two = wiring->ports[b];
        if (wanted[a] != two->leaf || wanted[b] != one->leaf)
            continue;
        if (a < b)
            findings_add(findings, "swapped-rails", subject,
                         "%s is on rail %d (%s) and %s on rail %d (%s), the reverse "
                         "of its peers; swap the two cables",
                         port_name(one).text, one->rail, leaf_port_name(fabric, one).text,
                         port_name(two).text, two->rail, leaf_port_name(fabric, two).text);
        return true;
    }
    return false;
}

/* Whether the model's port has no counterpart, as far as the names of the devices tell. */
static bool lacks_by_name(const struct wiring *wiring, const struct fabric_port *port,
                          const struct wiring *model)
{
    for (int i = 0; i < wiring->count; i++) {
        const struct fabric_port *peer = counterpart(wiring, i, model);
        if (!peer || peer == port)
            return false;
    }
    return true;
}

static void report_missing(const struct fabric *fabric, int host, const struct wiring *wiring,
                           const struct wiring *model, const int wanted[],
                           struct findings *findings)
{
    for (int i = 0; i < model->count; i++) {
        const struct fabric_port *port = model->ports[i];
        int present = 0, needed = count_on_leaf(model, port->leaf);
        for (int j = 0; j < wiring->count; j++)
            present += (wanted[j] < 0 ? wiring->ports[j]->leaf : wanted[j]) == port->leaf;
        /* Another kind of host may well have fewer ports on a rail. */
        if (port->rail < 0 || present >= needed ||
            (present > 0 && !names_alike(wiring->host, model->host)))
            continue;
        bool first = true;
        for (int j = 0; j < i; j++)
            first &= model->ports[j]->leaf != port->leaf;
        struct port_text lacked = port_name(port);
        if (present > 0 && !counterpart(wiring, 0, model) && first)
            snprintf(lacked.text, sizeof lacked.text, "%d", needed);
        else if (present > 0 && !lacks_by_name(wiring, port, model))
            continue;
        findings_add(findings, "missing-rail", fabric->hosts[host].name,
                     "has %s on rail %d (%s), where its peers have %s; check that adapter, its "
                     "cable and %s",
                     present ? "too few ports" : "no port", port->rail,
                     fabric->switches[port->leaf].name, lacked.text,
                     port->leaf_port_name ? "that both ends speak LLDP" : "its node description");
    }
}

/* The leaf that a port should be on, or -1 if that is not known. */
static int wanted_leaf(const struct fabric *fabric, int group, const struct wiring *wiring, int nth,
                       const struct wiring *model)
{
    const struct fabric_port *peer = counterpart(wiring, nth, model);
    if (peer && peer->rail >= 0)
        return fabric->groups[group].leaves[peer->rail];
    if (fabric->switches[wiring->ports[nth]->leaf].group == group || wiring->count > model->count)
        return -1;
    for (int i = 0; i < model->count; i++)
        if (count_on_leaf(wiring, model->ports[i]->leaf) == 0)
            return model->ports[i]->leaf;
    return -1;
}

static void check_host(const struct fabric *fabric, int host, const struct wiring *model,
                       struct findings *findings)
{
    struct wiring wiring = wiring_of(fabric, host);
    const char *name = fabric->hosts[host].name;
    int wanted[FABRIC_MAX_HOST_PORTS];
    for (int i = 0; i < wiring.count; i++)
        wanted[i] = wanted_leaf(fabric, fabric->hosts[host].group, &wiring, i, model);
    for (int i = 0; i < wiring.count; i++) {
        const struct fabric_port *port = wiring.ports[i];
        if (wanted[i] >= 0 && wanted[i] != port->leaf &&
            !report_swap(fabric, &wiring, wanted, i, name, findings))
            findings_add(findings, "wrong-leaf", name,
                         "%s is cabled to %s; move that cable to %s (rail %d)",
                         port_name(port).text, leaf_port_name(fabric, port).text,
                         fabric->switches[wanted[i]].name, fabric->switches[wanted[i]].rail);
    }
    report_missing(fabric, host, &wiring, model, wanted, findings);
}

/* Faults that a whole group shares show only against the rest of the fabric. */
static void check_group(const struct fabric *fabric, int index, const struct wiring *own,
                        const struct wiring *usual, struct findings *findings)
{
    const struct fabric_group *group = &fabric->groups[index];
    char *hosts = fabric_hostlist(fabric, fabric_group_hosts(fabric, index), group->host_count);
    for (int rail = 0; rail < fabric->rail_count; rail++)
        if (group->leaves[rail] < 0)
            findings_add(findings, "missing-rail", hosts,
                         "no host of this leaf group is on rail %d; check that rail's leaf switch, "
                         "its power and its uplinks",
                         rail);
    bool same_names = own->count == usual->count && own->labelled;
    for (int i = 0; same_names && i < own->count; i++)
        same_names = strcmp(own->ports[i]->device, usual->ports[i]->device) == 0;
    for (int i = 0; same_names && i < own->count; i++) {
        int rail = usual->ports[i]->rail, leaf = rail < 0 ? -1 : group->leaves[rail];
        if (leaf >= 0 && own->ports[i]->rail != rail)
            findings_add(findings, "swapped-rails", hosts,
                         "%s is on rail %d (%s), but in other leaf groups on rail %d; move these "
                         "cables to %s, or that leaf's uplinks to the other rail's spines",
                         port_name(own->ports[i]).text, own->ports[i]->rail,
                         fabric->switches[own->ports[i]->leaf].name, rail,
                         fabric->switches[leaf].name);
    }
    free(hosts);
}

static void check_cabled(const struct fabric *fabric, int hashes[], int scratch[],
                         struct findings *findings)
{
    for (int host = 0; host < fabric->host_count; host++) {
        struct wiring wiring = wiring_of(fabric, host);
        hashes[host] = hash_rails(&wiring);
    }
    int usual = find_model(fabric, NULL, fabric->host_count, -1, hashes, scratch);
    for (int i = 0; usual >= 0 && i < fabric->group_count; i++) {
        const int *hosts = fabric_group_hosts(fabric, i);
        int count = fabric->groups[i].host_count;
        int model = find_model(fabric, hosts, count, usual, hashes, scratch);
        if (model < 0)
            continue;
        struct wiring own = wiring_of(fabric, model), others = wiring_of(fabric, usual);
        check_group(fabric, i, &own, &others, findings);
        for (int j = 0; j < count; j++)
            if (fabric->hosts[hosts[j]].compute)
                check_host(fabric, hosts[j], &own, findings);
    }
}

/* Slurm's files have no cables; a host is wrong where it is listed outside its group. */
static void check_listed(const struct fabric *fabric, struct findings *findings)
{
    for (int i = 0; i < fabric->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[i];
        if (port->host < 0 || port->leaf < 0 || fabric->switches[port->leaf].storage)
            continue;
        const struct fabric_host *host = &fabric->hosts[port->host];
        if (fabric->switches[port->leaf].group != host->group)
            findings_add(findings, "wrong-leaf", host->name,
                         "is listed under %s, as well as with its peers under another switch; keep "
                         "it under one",
                         fabric->switches[port->leaf].name);
    }
}

void check_rails(const struct fabric *fabric, struct findings *findings)
{
    int *hashes = ints_create(fabric->host_count, 0), *scratch = ints_create(fabric->host_count, 0);
    if (!hashes || !scratch)
        findings->incomplete = true;
    else if (fabric->cabled)
        check_cabled(fabric, hashes, scratch, findings);
    else
        check_listed(fabric, findings);
    free(hashes);
    free(scratch);
}
