#include <inttypes.h>
#include <stdio.h>

#include "topo/check/check.h"
#include "topo/fabric/derive/derive.h"
#include "topo/fabric/rate.h"

#define SLOW_REMEDY "reseat or replace the cable"

struct survey {
    const struct fabric *fabric;
    struct findings *findings;
    int *scratch;
    struct link_rate *host_rates; /* the usual one, by leaf */
    struct link_rate *link_rates; /* the usual one, by switch */
};

/* The commonest of scratch[], and on a tie the greatest. */
static int usual_value(int values[], int count)
{
    for (int i = 0; i < count; i++)
        values[i] = -values[i];
    return count ? -ints_mode(values, count, NULL) : 0;
}

/* Rates as numbers that sort by speed, so that they can be voted on. */
static int pack_rate(struct link_rate rate)
{
    return (int)MIN(rate.mbit / 100, 1 << 22) << 8 | rate.lanes;
}

static struct link_rate usual_rate(int packed[], int count)
{
    int usual = usual_value(packed, count);
    return (struct link_rate){(usual >> 8) * 100, (uint8_t)usual};
}

static const struct fabric_link *link_of(const struct fabric *fabric, int index, int nth)
{
    return &fabric->links[fabric->switch_links[fabric->switches[index].first_link + nth]];
}

/* The leaves of a group vote together, so that a leaf that is slow throughout stands out. */
static int peer_set(const struct fabric *fabric, int leaf)
{
    int group = fabric->switches[leaf].group;
    return group >= 0 ? fabric->switch_count + group : leaf;
}

static int find_usual_rates(struct survey *survey)
{
    const struct fabric *fabric = survey->fabric;
    int *ports = NULL, *starts = NULL, *scratch = survey->scratch;
    int sets = fabric->switch_count + fabric->group_count;
    for (int i = 0; i < fabric->port_count; i++)
        scratch[i] = fabric->ports[i].leaf < 0 ? -1 : peer_set(fabric, fabric->ports[i].leaf);
    int result = bucket_by_key(scratch, fabric->port_count, sets, &ports, &starts);
    for (int set = 0; result == 0 && set < sets; set++) {
        for (int i = starts[set]; i < starts[set + 1]; i++)
            ports[i] = pack_rate(fabric->ports[ports[i]].rate);
        survey->host_rates[set] = usual_rate(ports + starts[set], starts[set + 1] - starts[set]);
    }
    for (int i = 0; result == 0 && i < fabric->switch_count; i++) {
        for (int j = 0; j < fabric->switches[i].link_count; j++)
            scratch[j] = pack_rate(link_of(fabric, i, j)->rate);
        struct link_rate links = usual_rate(scratch, fabric->switches[i].link_count);
        struct link_rate hosts = survey->host_rates[peer_set(fabric, i)];
        survey->link_rates[i] = links.mbit >= hosts.mbit ? links : hosts;
    }
    free(ports);
    free(starts);
    return result;
}

static void check_port(const struct survey *survey, const struct fabric_port *port)
{
    const struct fabric *fabric = survey->fabric;
    char guid[24];
    snprintf(guid, sizeof guid, "0x%016" PRIx64, port->guid);
    if (port->host < 0)
        findings_add(survey->findings, "unnamed-adapter", guid,
                     "the adapter on %s calls itself \"%s\", which names no single host; "
                     "set that host's name, and run rdma-ndd on it",
                     leaf_port_name(fabric, port).text, port->device);
    if (port->leaf < 0 || !port->rate.mbit)
        return;
    struct link_rate usual = survey->host_rates[peer_set(fabric, port->leaf)];
    if (port->rate.mbit >= usual.mbit)
        return;
    /* A service host may simply have an older card. */
    bool service = port->host >= 0 && !fabric->hosts[port->host].compute && port->rail >= 0;
    if (!service || port->rate.lanes < usual.lanes)
        findings_add(
            survey->findings, "slow-link", port->host < 0 ? guid : fabric->hosts[port->host].name,
            "%s runs at %s to %s, and its peers at %s; " SLOW_REMEDY, port_name(port).text,
            rate_name(port->rate).text, leaf_port_name(fabric, port).text, rate_name(usual).text);
}

static void check_link(const struct survey *survey, const struct fabric_link *link)
{
    const struct fabric_switch *switches = survey->fabric->switches;
    int low = switches[link->ends[1]].level < switches[link->ends[0]].level;
    const char *name = switches[link->ends[low]].name;
    struct link_rate a = survey->link_rates[link->ends[0]], b = survey->link_rates[link->ends[1]];
    struct link_rate usual = a.mbit < b.mbit ? a : b; /* Generations of switches may be mixed. */
    bool slow = link->rate.mbit && link->rate.mbit < usual.mbit;
    if (link->ends[0] == link->ends[1])
        findings_add(survey->findings, "loop", name,
                     "ports %d and %d are cabled to each other; remove that cable", link->ports[0],
                     link->ports[1]);
    else if (slow && !link->ports[low])
        findings_add(survey->findings, "slow-link", name,
                     "a cable runs at %s to %s, and its peers at %s; " SLOW_REMEDY,
                     rate_name(link->rate).text, switches[link->ends[!low]].name,
                     rate_name(usual).text);
    else if (slow)
        findings_add(survey->findings, "slow-link", name,
                     "port %d runs at %s to %s port %d, and its peers at %s; " SLOW_REMEDY,
                     link->ports[low], rate_name(link->rate).text, switches[link->ends[!low]].name,
                     link->ports[!low], rate_name(usual).text);
}

/* Names the switches to which `model` has more cables than `leaf`. */
static void list_short_spines(const struct fabric *fabric, int leaf, int model, char *text,
                              size_t size)
{
    for (int i = 0; i < fabric->switches[model].link_count; i++) {
        int spine = fabric_neighbour(fabric, model, i), lacking = 0;
        bool first = true;
        for (int j = 0; j < fabric->switches[model].link_count; j++) {
            lacking += fabric_neighbour(fabric, model, j) == spine;
            first &= j >= i || fabric_neighbour(fabric, model, j) != spine;
        }
        for (int j = 0; j < fabric->switches[leaf].link_count; j++)
            lacking -= fabric_neighbour(fabric, leaf, j) == spine;
        if (first && lacking > 0 && spine != leaf && !link_of(fabric, model, i)->global &&
            !fabric->switches[spine].storage)
            snprintf(text + strlen(text), size - strlen(text), "%s%s", *text ? ", " : " to ",
                     fabric->switches[spine].name);
    }
}

static bool is_compute_leaf(const struct fabric *fabric, int group, int rail)
{
    int leaf = fabric->groups[group].leaves[rail];
    return fabric->groups[group].compute && leaf >= 0 && fabric->switches[leaf].level == 0;
}

/* A dragonfly's global links may be spread unevenly on purpose. */
static int count_uplinks(const struct fabric *fabric, int leaf)
{
    int count = 0;
    for (int i = 0; i < fabric->switches[leaf].link_count; i++)
        count += !fabric->switches[fabric_neighbour(fabric, leaf, i)].storage &&
                 !link_of(fabric, leaf, i)->global;
    return count;
}

struct uplink_norm {
    int leaves, uplinks, most_hosts;
    int models[MAX_RAILS]; /* a leaf of each rail that has them all */
};

static struct uplink_norm find_norm(const struct survey *survey, int first, int end)
{
    const struct fabric *fabric = survey->fabric;
    struct uplink_norm norm = {0};
    memset(norm.models, -1, sizeof norm.models);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = first * fabric->rail_count; i < end * fabric->rail_count; i++) {
            int group = i / fabric->rail_count, rail = i % fabric->rail_count;
            if (!is_compute_leaf(fabric, group, rail))
                continue;
            int leaf = fabric->groups[group].leaves[rail];
            norm.most_hosts = MAX(norm.most_hosts, fabric->switches[leaf].host_ports);
            if (pass == 0)
                survey->scratch[norm.leaves++] = count_uplinks(fabric, leaf);
            else if (count_uplinks(fabric, leaf) == norm.uplinks)
                norm.models[rail] = leaf;
        }
        if (pass == 0)
            norm.uplinks = usual_value(survey->scratch, norm.leaves);
    }
    return norm;
}

static void check_uplinks_of(const struct survey *survey, int group, const struct uplink_norm *norm)
{
    const struct fabric *fabric = survey->fabric;
    const int *leaves = fabric->groups[group].leaves;
    int most_in_group = 0;
    for (int rail = 0; rail < fabric->rail_count; rail++)
        if (leaves[rail] >= 0)
            most_in_group = MAX(most_in_group, count_uplinks(fabric, leaves[rail]));
    for (int rail = 0; rail < fabric->rail_count; rail++) {
        if (!is_compute_leaf(fabric, group, rail))
            continue;
        const struct fabric_switch *leaf = &fabric->switches[leaves[rail]];
        int uplinks = count_uplinks(fabric, leaves[rail]);
        /* A partly filled group may be given fewer uplinks on purpose, but then all alike. */
        bool in_proportion = uplinks == most_in_group &&
                             leaf->host_ports * norm->uplinks <= uplinks * norm->most_hosts;
        if (uplinks >= norm->uplinks || in_proportion)
            continue;
        char spines[512] = "";
        if (norm->models[rail] >= 0)
            list_short_spines(fabric, leaves[rail], norm->models[rail], spines, sizeof spines);
        findings_add(survey->findings, "few-uplinks", leaf->name,
                     "has %d of the %d uplinks that its peers have; check its cables%s", uplinks,
                     norm->uplinks, spines);
    }
}

/* A leaf's peers are those of its pod, unless they are too few to vote. */
static void check_uplinks(const struct survey *survey)
{
    const struct fabric *fabric = survey->fabric;
    struct uplink_norm overall = find_norm(survey, 0, fabric->group_count);
    memset(overall.models, -1, sizeof overall.models);
    for (int first = 0, end; first < fabric->group_count; first = end) {
        for (end = first; end < fabric->group_count &&
                          fabric->groups[end].region[1] == fabric->groups[first].region[1];)
            end++;
        struct uplink_norm norm = find_norm(survey, first, end);
        for (int group = first; group < end; group++)
            check_uplinks_of(survey, group, norm.leaves > 1 ? &norm : &overall);
    }
}

static void check_cycles(const struct fabric *fabric, struct findings *findings)
{
    for (int i = 0; i < fabric->link_count; i++) {
        const struct fabric_switch *parent = &fabric->switches[fabric->links[i].ends[0]];
        const struct fabric_switch *child = &fabric->switches[fabric->links[i].ends[1]];
        if (parent == child || (fabric->cyclic && parent->level <= child->level))
            findings_add(
                findings, "loop", parent->name,
                "lists %s, which is not below it, and the switches form a cycle; list under "
                "each switch only its children",
                child->name);
    }
}

void check_links(const struct fabric *fabric, struct findings *findings)
{
    if (!fabric->cabled) {
        check_cycles(fabric, findings);
        return;
    }
    int sets = fabric->switch_count + fabric->group_count + 1;
    struct survey survey = {
        fabric, findings, ints_create(MAX(MAX(fabric->port_count, fabric->link_count), sets), 0),
        calloc(sets, sizeof(struct link_rate)), calloc(sets, sizeof(struct link_rate))};
    if (survey.scratch && survey.host_rates && survey.link_rates &&
        find_usual_rates(&survey) == 0) {
        check_uplinks(&survey);
        for (int i = 0; i < fabric->link_count; i++)
            check_link(&survey, &fabric->links[i]);
        for (int i = 0; i < fabric->port_count; i++)
            check_port(&survey, &fabric->ports[i]);
    } else {
        findings->incomplete = true;
    }
    free(survey.scratch);
    free(survey.host_rates);
    free(survey.link_rates);
}
