/* Tells storage fabrics from the compute fabric. An island is a connected part of the graph. Where
 * hosts are on several, the kind of island that gives them most bandwidth is for computing. Islands
 * of one kind count together, since some sites run each rail as a subnet of its own. */
#include "topo/fabric/derive/derive.h"

struct island {
    int ports, mbit; /* its kind: the commonest number of ports a host, and their rate */
    int hosts, outdone;
    bool has_storage;
};

struct survey {
    struct fabric *fabric;
    int *sets;
    struct island *islands; /* by least switch */
};

/* Switches that derive_shared() has marked add nothing to their island. */
static int island_of(struct survey *survey, int port)
{
    const struct fabric_port *at = &survey->fabric->ports[port];
    return at->leaf < 0 || at->host < 0 || survey->fabric->switches[at->leaf].storage
               ? -1
               : sets_find(survey->sets, at->leaf);
}

/* How many ports the host of `port` has on that port's island; 0 unless it is the first. */
static int ports_on_island(struct survey *survey, int port)
{
    const struct fabric_host *host = &survey->fabric->hosts[survey->fabric->ports[port].host];
    int count = 0;
    for (int i = host->first_port; i < host->first_port + host->port_count; i++) {
        if (island_of(survey, i) != island_of(survey, port))
            continue;
        if (i < port)
            return 0;
        count++;
    }
    return count;
}

static void find_kind(struct survey *survey, struct island *island, const int ports[], int count,
                      int scratch[])
{
    for (int i = 0; i < count; i++)
        if ((scratch[island->hosts] = ports_on_island(survey, ports[i])) > 0)
            island->hosts++;
    island->ports = ints_mode(scratch, island->hosts, NULL);
    for (int i = 0; i < count; i++)
        scratch[i] = (int)survey->fabric->ports[ports[i]].rate.mbit;
    island->mbit = ints_mode(scratch, count, NULL);
}

static int find_kinds(struct survey *survey)
{
    const struct fabric *fabric = survey->fabric;
    int *keys = ints_create(fabric->port_count, 0), *ports = NULL, *starts = NULL;
    for (int i = 0; keys && i < fabric->port_count; i++)
        keys[i] = island_of(survey, i);
    int result =
        keys ? bucket_by_key(keys, fabric->port_count, fabric->switch_count, &ports, &starts) : -1;
    for (int i = 0; result == 0 && i < fabric->switch_count; i++)
        find_kind(survey, &survey->islands[i], ports + starts[i], starts[i + 1] - starts[i], keys);
    free(keys);
    free(ports);
    free(starts);
    return result;
}

static void vote(struct survey *survey, const struct fabric_host *host)
{
    struct island *islands[FABRIC_MAX_HOST_PORTS];
    double mbit[FABRIC_MAX_HOST_PORTS] = {0}, best = 0;
    int count = 0;
    for (int i = host->first_port; i < host->first_port + host->port_count; i++)
        if (island_of(survey, i) >= 0 && ports_on_island(survey, i) > 0)
            islands[count++] = &survey->islands[island_of(survey, i)];
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++)
            if (islands[i]->ports == islands[j]->ports && islands[i]->mbit == islands[j]->mbit)
                mbit[i] += (double)islands[j]->ports * derive_weight(islands[j]->mbit);
        best = MAX(best, mbit[i]);
    }
    for (int i = 0; i < count; i++)
        islands[i]->outdone += mbit[i] < best;
}

static int mark_storage(struct survey *survey)
{
    struct fabric *fabric = survey->fabric;
    int islands = fabric->switch_count;
    for (int i = 0; i < fabric->link_count; i++)
        islands -= sets_join(survey->sets, fabric->links[i].ends[0], fabric->links[i].ends[1]);
    if (islands < 2)
        return 0;
    if (find_kinds(survey) < 0)
        return -1;
    for (int i = 0; i < fabric->host_count; i++)
        vote(survey, &fabric->hosts[i]);
    for (int i = 0; i < fabric->switch_count; i++)
        survey->islands[sets_find(survey->sets, i)].has_storage |= fabric->switches[i].storage;
    for (int i = 0; i < fabric->switch_count; i++) {
        /* Storage servers may outnumber their clients; a shared manager or two prove nothing. */
        const struct island *island = &survey->islands[sets_find(survey->sets, i)];
        fabric->switches[i].storage |=
            4 * island->outdone > island->hosts || (island->has_storage && island->hosts == 0);
    }
    return 0;
}

int derive_storage(struct fabric *fabric)
{
    if (!fabric->cabled)
        return 0;
    struct survey survey = {fabric, ints_create(fabric->switch_count, -1),
                            calloc(fabric->switch_count + 1, sizeof *survey.islands)};
    int result = survey.sets && survey.islands ? mark_storage(&survey) : -1;
    free(survey.sets);
    free(survey.islands);
    return result;
}
