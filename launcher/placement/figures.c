#include "launcher/placement/figures.h"

#include "launcher/placement/locate.h"
#include "launcher/placement/traffic.h"
#include "topo/base/array.h"

/* Traffic on an unknown rail is taken to spread over them all. */
#define ANY_RAIL MAX_RAILS
typedef double rail_loads[MAX_RAILS + 1];

struct walk {
    struct traffic traffic;
    enum axis axis;
    bool before;
    rail_loads *loads; /* tier by region */
    struct axis_figures *figures;
};

/* A rank's host, and the position of its GPU there, or -1. */
struct rank_place {
    const struct plan_host *host;
    int first_rank;
    int position;
};

static struct rank_place locate_rank(const struct walk *walk, int rank)
{
    int slot = walk->traffic.slot_of_rank[rank];
    struct rank_place place = {traffic_host(&walk->traffic, slot), walk->traffic.first_rank[slot],
                               -1};
    int local = rank - place.first_rank,
        gpus = place.host->binding ? place.host->binding->gpu_count : 0;
    if (gpus)
        place.position = local < gpus ? local : local % gpus;
    return place;
}

static int rail_at(const struct walk *walk, struct rank_place place)
{
    const struct binding *binding = place.host->binding;
    if (place.position < 0 || !binding || place.position >= binding->gpu_count)
        return -1;
    return (walk->before ? binding->rails_before : binding->rails)[place.position];
}

/* A host without NVLink, or whose links are unknown, counts as one domain. */
static bool same_domain(const struct walk *walk, struct rank_place a, struct rank_place b)
{
    if (a.host != b.host)
        return locate_joined_by_nvlink(a.host, b.host);
    const struct node *node = a.host->node;
    if (a.position < 0 || b.position < 0 || !node->links_known ||
        node->domain_count == node->gpu_count)
        return true;
    const int *gpus = a.host->binding->gpus;
    return node->gpus[walk->before ? a.position : gpus[a.position]].domain ==
           node->gpus[walk->before ? b.position : gpus[b.position]].domain;
}

static void count_groups(struct walk *walk)
{
    const struct traffic *traffic = &walk->traffic;
    int size = traffic->plan->shape.size[walk->axis];
    for (int rank = 0; rank < traffic->rank_count; rank++) {
        if (traffic_index(traffic, walk->axis, rank))
            continue;
        int index = 1;
        while (index < size &&
               same_domain(walk, locate_rank(walk, rank),
                           locate_rank(walk, traffic_member(traffic, walk->axis, rank, index))))
            index++;
        walk->figures->groups++;
        walk->figures->split_groups += index < size;
    }
}

/* Traffic that changes rail is taken to climb to the top. */
static void send_on_rail(struct walk *walk, struct rank_place from, struct rank_place to, int pairs,
                         double streams)
{
    const struct plan *plan = walk->traffic.plan;
    int rail = rail_at(walk, from), far_rail = rail_at(walk, to);
    int tiers = locate_tiers(plan, from.host, to.host);
    if (rail >= 0 && far_rail >= 0 && rail != far_rail) {
        walk->figures->rail_mismatches += pairs;
        tiers = MAX(tiers, plan->tier_count - 1);
    }
    for (int tier = 0; tier < tiers; tier++)
        walk->loads[tier * plan->host_count + from.host->region[tier]]
                   [rail < 0 || rail >= MAX_RAILS ? ANY_RAIL : rail] += streams;
}

/* Collective libraries move data to the right GPU over NVLink, and cross the fabric between equal
 * local ranks. They run one ring through each of a group's GPUs on the host. */
static void send_between_hosts(struct walk *walk, int rank, struct rank_place from,
                               struct rank_place to, int pairs)
{
    const struct traffic *traffic = &walk->traffic;
    double streams = pairs * traffic_share(traffic, walk->axis);
    int stride = traffic->strides[walk->axis], rings = 1;
    if (walk->axis != AXIS_EP && walk->axis != AXIS_PP)
        rings += MIN((rank - from.first_rank) / stride, traffic_index(traffic, walk->axis, rank));
    for (int ring = 0; ring < rings; ring++) {
        if (ring)
            from = locate_rank(walk, rank - ring * stride);
        if (walk->axis != AXIS_PP)
            to.position = from.position;
        send_on_rail(walk, from, to, pairs, streams / rings);
    }
}

static void follow_flows(struct walk *walk, int rank)
{
    const struct plan *plan = walk->traffic.plan;
    struct rank_place sender = locate_rank(walk, rank);
    const struct plan_host *from = sender.host;
    struct flow flows[MAX_FLOWS];
    for (int i = traffic_flows(&walk->traffic, walk->axis, rank, flows); i-- > 0;) {
        struct rank_place to = locate_rank(walk, flows[i].to);
        if (to.host == from)
            continue;
        int tiers = plan->has_switches ? locate_tiers(plan, from, to.host) : 0;
        walk->figures->host_crossings += flows[i].pairs;
        walk->figures->block_crossings += from->block != to.host->block ? flows[i].pairs : 0;
        walk->figures->leaf_crossings += tiers > 0 ? flows[i].pairs : 0;
        walk->figures->pod_crossings += tiers > 1 ? flows[i].pairs : 0;
        walk->figures->extra_hops += (int64_t)flows[i].pairs * locate_detour(plan, from, to.host);
        if (!locate_joined_by_nvlink(from, to.host))
            send_between_hosts(walk, rank, sender, to, flows[i].pairs);
    }
}

const char *figures_leaf_name(const struct plan *plan, const struct plan_host *host, int rail)
{
    const struct fabric *fabric = plan->request.fabric;
    const char *name = NULL;
    for (int i = 0; host->fabric_group >= 0 && i < fabric->switch_count; i++) {
        const struct fabric_switch *leaf = &fabric->switches[i];
        if (leaf->level == 0 && leaf->group == host->fabric_group && (!name || leaf->rail == rail))
            name = leaf->name;
    }
    return name;
}

double figures_uplinks(const struct plan *plan, const struct plan_host *host, int tier)
{
    const struct fabric *fabric = plan->request.fabric;
    const struct fabric_group *group = &fabric->groups[host->fabric_group];
    double capacity = fabric_uplink_mbit(fabric, tier, group->region[tier]);
    return capacity > 0 && group->host_mbit > 0 ? capacity * group->host_count / group->host_mbit
                                                : 1;
}

struct busiest {
    const struct plan_host *host;
    int tier, rail;
};

static void weigh_region(struct walk *walk, const struct plan_host *host, int tier,
                         struct busiest *busiest)
{
    const struct plan *plan = walk->traffic.plan;
    const double *loads = walk->loads[tier * plan->host_count + host->region[tier]];
    int rails = MAX(plan->request.fabric->groups[host->fabric_group].rail_count, 1), rail = 0;
    for (int i = 1; i < MAX_RAILS; i++)
        rail = loads[i] > loads[rail] ? i : rail;
    double streams = loads[rail] + loads[ANY_RAIL] / rails;
    if (streams > 0)
        streams /= figures_uplinks(plan, host, tier);
    if (streams > walk->figures->busiest_streams) {
        walk->figures->busiest_streams = streams;
        *busiest = (struct busiest){host, tier, rail};
    }
}

static void find_busiest(struct walk *walk)
{
    static const char *const what[] = {"", "the pod of ", "the region of "};
    const struct plan *plan = walk->traffic.plan;
    struct busiest busiest = {0};
    for (int tier = 0; plan->has_switches && tier < plan->tier_count; tier++)
        /* Regions are numbered as they first appear. */
        for (int i = 0, next = 0; i < plan->host_count; i++)
            if (plan->hosts[i].region[tier] == next) {
                next++;
                if (plan->hosts[i].fabric_group >= 0)
                    weigh_region(walk, &plan->hosts[i], tier, &busiest);
            }
    const char *leaf = busiest.host ? figures_leaf_name(plan, busiest.host, busiest.rail) : NULL;
    if (leaf)
        snprintf(walk->figures->busiest_link, sizeof walk->figures->busiest_link, "%s%s",
                 what[MIN(busiest.tier, 2)], leaf);
}

int figures_measure(const struct plan *plan, enum axis axis, bool before,
                    struct axis_figures *figures)
{
    struct walk walk = {.axis = axis, .before = before, .figures = figures};
    *figures = (struct axis_figures){0};
    walk.loads = calloc((size_t)plan->tier_count * plan->host_count + 1, sizeof *walk.loads);
    int result = walk.loads ? traffic_init(&walk.traffic, plan, before ? NULL : plan->order) : -1;
    if (result == 0) {
        count_groups(&walk);
        for (int rank = 0; rank < walk.traffic.rank_count; rank++)
            follow_flows(&walk, rank);
        find_busiest(&walk);
    }
    traffic_clear(&walk.traffic);
    free(walk.loads);
    return result;
}

const char *figures_axis_name(const struct plan *plan, enum axis axis)
{
    return plan->shaped ? axis_names[axis] : "ring";
}

int figures_axes(const struct plan *plan, enum axis axes[AXIS_COUNT])
{
    int count = 0;
    for (int i = 0; !plan->host_of && i <= plan->shape.factor_count; i++) {
        axes[count] = i < plan->shape.factor_count ? plan->shape.factors[i] : AXIS_EP;
        count += plan->shape.size[axes[count]] > 1;
    }
    return count;
}
