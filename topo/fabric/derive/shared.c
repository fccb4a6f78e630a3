/* Finds the storage and management switches among those that hosts are on, wherever they are cabled
 * to. The rails of a leaf group all have the same hosts, so a switch that spans leaves which have
 * no host in common is of another network than those leaves. Each host votes on which of the two
 * is for computing. */
#include "topo/fabric/derive/derive.h"
#include "topo/fabric/description.h"

/* Three networks of different reach need two rounds. */
#define MAX_ROUNDS 3

/* A host's ports on one switch. */
struct attachment {
    int host, leaf;
    double mbit;
};

struct leaf {
    bool spans;
    bool serves; /* it has hosts that are not named like most, as file servers are */
    int shared, shared_with_part; /* hosts in common, while another leaf is looked at */
    int voters, losses;
};

struct survey {
    struct fabric *fabric;
    struct attachment *attachments; /* by host */
    int *host_starts;
    int *by_leaf, *leaf_starts; /* indexes of attachments */
    struct leaf *leaves;        /* by switch */
    int *scratch;
    const char *usual_name;
};

static int leaves_of(const struct survey *survey, int host)
{
    return survey->host_starts[host + 1] - survey->host_starts[host];
}

static int hosts_of(const struct survey *survey, int leaf)
{
    return survey->leaf_starts[leaf + 1] - survey->leaf_starts[leaf];
}

static const struct attachment *attachments_of(const struct survey *survey, int host)
{
    return &survey->attachments[survey->host_starts[host]];
}

static int nth_host(const struct survey *survey, int leaf, int nth)
{
    return survey->attachments[survey->by_leaf[survey->leaf_starts[leaf] + nth]].host;
}

static bool is_usual(const struct survey *survey, int host)
{
    return names_alike(survey->fabric->hosts[host].name, survey->usual_name);
}

static int list_attachments(struct survey *survey)
{
    const struct fabric *fabric = survey->fabric;
    int count = 0;
    for (int host = 0; host < fabric->host_count; host++) {
        const struct fabric_port *ports = &fabric->ports[fabric->hosts[host].first_port];
        for (int i = 0; i < fabric->hosts[host].port_count; i++) {
            int leaf = ports[i].leaf, seen = survey->host_starts[host];
            while (seen < count && survey->attachments[seen].leaf != leaf)
                seen++;
            if (leaf < 0 || fabric->switches[leaf].storage || seen < count)
                continue;
            survey->scratch[count] = leaf;
            survey->attachments[count++] =
                (struct attachment){host, leaf, derive_weight(ports[i].rate.mbit)};
        }
        survey->host_starts[host + 1] = count;
    }
    return bucket_by_key(survey->scratch, count, fabric->switch_count, &survey->by_leaf,
                         &survey->leaf_starts);
}

/* By a majority vote of the hosts that are on several switches. NULL if there are none. */
static const char *find_usual_name(const struct survey *survey)
{
    const char *leader = NULL;
    for (int host = 0, lead = 0; host < survey->fabric->host_count; host++) {
        if (leaves_of(survey, host) < 2)
            continue;
        leader = lead ? leader : survey->fabric->hosts[host].name;
        lead += names_alike(leader, survey->fabric->hosts[host].name) ? 1 : -1;
    }
    return leader;
}

/* Lists in `scratch` the other leaves that the hosts of `leaf` are on, and counts those hosts. */
static int list_neighbours(struct survey *survey, int leaf)
{
    int count = 0;
    for (int i = 0; i < hosts_of(survey, leaf); i++) {
        int host = nth_host(survey, leaf, i);
        survey->leaves[leaf].serves |= !is_usual(survey, host);
        for (int j = 0; j < leaves_of(survey, host); j++) {
            int other = attachments_of(survey, host)[j].leaf;
            if (other != leaf && survey->leaves[other].shared++ == 0)
                survey->scratch[count++] = other;
        }
    }
    return count;
}

static void count_hosts_of_part(struct survey *survey, int part, int step)
{
    for (int i = 0; i < hosts_of(survey, part); i++) {
        int host = nth_host(survey, part, i);
        for (int j = 0; j < leaves_of(survey, host); j++)
            survey->leaves[attachments_of(survey, host)[j].leaf].shared_with_part += step;
    }
}

static bool is_nested(const struct survey *survey, int leaf)
{
    return 2 * survey->leaves[leaf].shared > hosts_of(survey, leaf);
}

/* Whether most of its hosts are on other, smaller leaves, of which it has only parts. Between
 * equals, Slurm's files give no bandwidth to go by, so their order decides. */
static bool cuts_across(const struct survey *survey, int leaf, const int *others, int count)
{
    int shared = 0;
    for (int i = 0; i < count; i++) {
        int excess = hosts_of(survey, leaf) - hosts_of(survey, others[i]);
        if (excess > 0 || (excess == 0 && !survey->fabric->cabled && others[i] < leaf))
            shared += survey->leaves[others[i]].shared;
    }
    return count > 1 && 2 * shared > hosts_of(survey, leaf);
}

/* Whether most hosts of each of two leaves are on `leaf`, and the two have few in common. */
static bool spans_leaves(struct survey *survey, int leaf)
{
    int count = list_neighbours(survey, leaf), *others = survey->scratch, part = -1;
    for (int i = 0; i < count; i++)
        if (is_nested(survey, others[i]) &&
            (part < 0 || hosts_of(survey, others[i]) < hosts_of(survey, part)))
            part = others[i];
    bool spans = part < 0 && cuts_across(survey, leaf, others, count);
    if (part >= 0) {
        /* One stray cable to an empty switch would look like a part with a single host. */
        int most = hosts_of(survey, leaf) - (survey->fabric->cabled ? 2 : 1);
        count_hosts_of_part(survey, part, 1);
        for (int i = 0; i < count; i++)
            spans |= is_nested(survey, others[i]) && survey->leaves[others[i]].shared <= most &&
                     2 * survey->leaves[others[i]].shared_with_part < hosts_of(survey, part);
        count_hosts_of_part(survey, part, -1);
    }
    for (int i = 0; i < count; i++)
        survey->leaves[others[i]].shared = 0;
    return spans;
}

/* How many leaves the hosts have that are on no spanning switch; 0 if they are too few to tell. */
static int count_usual_rails(struct survey *survey)
{
    int count = 0;
    for (int host = 0; host < survey->fabric->host_count; host++) {
        bool plain = leaves_of(survey, host) > 0 && is_usual(survey, host);
        for (int i = 0; i < leaves_of(survey, host); i++)
            plain &= !survey->leaves[attachments_of(survey, host)[i].leaf].spans;
        if (plain)
            survey->scratch[count++] = leaves_of(survey, host);
    }
    return count > 1 ? ints_mode(survey->scratch, count, NULL) : 0;
}

/* The side with less bandwidth loses, and on a tie the spanning one, which says less about who is
 * near whom. It is believed half as much if it alone has servers. */
static void vote_on_sides(struct survey *survey, const struct attachment mine[], int count)
{
    double mbit[2] = {0};
    bool serves[2] = {0};
    for (int i = 0; i < count; i++) {
        const struct leaf *leaf = &survey->leaves[mine[i].leaf];
        mbit[leaf->spans] += mine[i].mbit;
        serves[leaf->spans] |= leaf->serves;
    }
    bool spanning_wins =
        survey->fabric->cabled && mbit[1] > mbit[0] * (serves[1] && !serves[0] ? 2 : 1);
    for (int i = 0; i < count && mbit[0] > 0; i++)
        survey->leaves[mine[i].leaf].losses += survey->leaves[mine[i].leaf].spans != spanning_wins;
}

/* Where no switch spans others, only both a lower rate and servers give storage away. */
static void vote_on_rates(struct survey *survey, const struct attachment mine[], int count)
{
    double best = 0;
    for (int i = 0; i < count; i++)
        if (!survey->leaves[mine[i].leaf].serves)
            best = MAX(best, mine[i].mbit);
    for (int i = 0; i < count; i++)
        survey->leaves[mine[i].leaf].losses +=
            survey->leaves[mine[i].leaf].serves && mine[i].mbit < best;
}

static void vote(struct survey *survey, int host, int usual_rails)
{
    const struct attachment *mine = attachments_of(survey, host);
    int count = leaves_of(survey, host);
    bool spanned = false;
    for (int i = 0; i < count; i++) {
        struct leaf *leaf = &survey->leaves[mine[i].leaf];
        spanned |= leaf->spans;
        /* On a spanning switch, servers may well outnumber their clients. */
        leaf->voters += !leaf->spans || count > 1 || is_usual(survey, host);
    }
    /* With no more leaves than its peers have rails, a host has none to spare. */
    if (spanned && count > usual_rails)
        vote_on_sides(survey, mine, count);
    else if (!spanned)
        vote_on_rates(survey, mine, count);
}

/* Returns how many switches it marked. */
static int mark_losers(struct survey *survey)
{
    struct fabric *fabric = survey->fabric;
    if (!(survey->usual_name = find_usual_name(survey)))
        return 0;
    memset(survey->leaves, 0, fabric->switch_count * sizeof *survey->leaves);
    for (int i = 0; i < fabric->switch_count; i++)
        survey->leaves[i].spans = spans_leaves(survey, i);
    int usual_rails = count_usual_rails(survey), marked = 0;
    for (int host = 0; host < fabric->host_count; host++)
        vote(survey, host, usual_rails);
    for (int i = 0; i < fabric->switch_count; i++) {
        if (2 * survey->leaves[i].losses > survey->leaves[i].voters) {
            fabric->switches[i].storage = true;
            marked++;
        }
    }
    return marked;
}

int derive_shared(struct fabric *fabric)
{
    if (fabric->port_count == 0)
        return 0;
    struct survey survey = {
        .fabric = fabric,
        .attachments = calloc(fabric->port_count + 1, sizeof *survey.attachments),
        .host_starts = ints_create(fabric->host_count + 1, 0),
        .leaves = calloc(fabric->switch_count + 1, sizeof *survey.leaves),
        .scratch = ints_create(fabric->port_count, 0),
    };
    int result =
        survey.attachments && survey.host_starts && survey.leaves && survey.scratch ? 1 : -1;
    for (int round = 0; result > 0 && round < MAX_ROUNDS; round++) {
        result = list_attachments(&survey) < 0 ? -1 : mark_losers(&survey);
        free(survey.by_leaf);
        free(survey.leaf_starts);
    }
    free(survey.attachments);
    free(survey.host_starts);
    free(survey.leaves);
    free(survey.scratch);
    return MIN(result, 0);
}
