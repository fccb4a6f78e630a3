#include "launcher/cli/simulate/simulate.h"
#include "launcher/planner.h"
#include "runtime/coll/select/tuning.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/hostlist.h"

#define DEFAULT_TASKS_PER_NODE 1
#define PLAN_FILE_LIMIT ((size_t)512 << 20)

/* Each rank's host, as an index into the job's hosts. */
struct placement {
    int *hosts;
    size_t count, capacity;
};

static int place_rank(struct placement *placement, int host, struct error *error)
{
    if (placement->count == SIMULATE_MAX_RANKS)
        return error_set(error, "at most %d ranks can be simulated", SIMULATE_MAX_RANKS);
    if (ARRAY_RESERVE(&placement->hosts, &placement->capacity, placement->count + 1) < 0)
        return error_no_memory(error);
    placement->hosts[placement->count++] = host;
    return 0;
}

/* The index of a host, which is added if it is new. `known` maps names to indexes. */
static int intern_host(struct simulated_job *job, json_t *known, const char *name,
                       struct error *error)
{
    const json_t *index = json_object_get(known, name);
    if (index)
        return (int)json_integer_value(index);
    if (json_object_set_new_nocheck(known, name, json_integer(job->hosts->count)) < 0)
        return error_no_memory(error);
    return hostlist_add(job->hosts, name, error) < 0 ? -1 : job->hosts->count - 1;
}

static int read_plan(struct simulated_job *job, const char *path, json_t *known,
                     struct placement *placement, struct error *error)
{
    json_t *plan = file_read_json(path, PLAN_FILE_LIMIT, error), *entry;
    if (!plan)
        return -1;
    size_t rank;
    int result = 0;
    json_array_foreach (json_object_get(plan, "ranks"), rank, entry) {
        const char *name = json_string_value(json_object_get(entry, "host"));
        int host = name ? intern_host(job, known, name, error)
                        : error_set(error, "%s: rank %zu has no \"host\"", path, rank);
        if ((result = host < 0 ? -1 : place_rank(placement, host, error)) < 0)
            break;
    }
    json_decref(plan);
    if (result == 0 && placement->count == 0)
        return error_set(error, "%s: no list of \"ranks\"; `coll-topo plan --json` writes one",
                         path);
    return result;
}

static bool is_compute_host(const struct fabric *fabric, int host)
{
    int group = fabric->hosts[host].group;
    return group < 0 ? !fabric->cabled : fabric->groups[group].compute;
}

/* In Slurm's order, each once. */
static int list_hosts(struct simulated_job *job, const char *nodes, const json_t *spares,
                      json_t *known, struct error *error)
{
    struct hostlist list = {0};
    int result = 0;
    if (nodes || !job->fabric)
        result = hostlist_parse(&list, nodes ? nodes : "host", error);
    else
        for (int i = 0; result == 0 && i < job->fabric->host_count; i++)
            if (is_compute_host(job->fabric, i))
                result = hostlist_add(&list, job->fabric->hosts[i].name, error);
    if (result == 0 && list.count == 0)
        result = error_set(error, "%s names no host", nodes ? "--nodes" : "the fabric");
    if (result == 0)
        qsort(list.names, list.count, sizeof *list.names, host_names_compare);
    for (int i = 0; result >= 0 && i < list.count; i++)
        if (!json_object_get(spares, list.names[i]))
            result = intern_host(job, known, list.names[i], error);
    hostlist_clear(&list);
    return result < 0 ? -1 : 0;
}

/* After --plan it only locates the hosts. The caller frees `*hosts`. */
static struct plan *make_plan(const struct simulated_job *job,
                              const struct simulate_options *options, struct request_host **hosts,
                              struct error *error)
{
    int count = job->hosts->count - job->spare_count;
    int tasks = options->tasks_per_node ? (int)options->tasks_per_node : DEFAULT_TASKS_PER_NODE;
    if ((int64_t)count * tasks > SIMULATE_MAX_RANKS) {
        error_format(error, "at most %d ranks can be simulated", SIMULATE_MAX_RANKS);
        return NULL;
    }
    if (!(*hosts = calloc(count, sizeof **hosts))) {
        error_no_memory(error);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        (*hosts)[i] = (struct request_host){.name = job->hosts->names[i], .tasks = tasks};
    return plan_create(&(struct plan_request){.hosts = *hosts,
                                              .host_count = count,
                                              .fabric = job->fabric,
                                              .spec = options->plan ? NULL : &options->spec,
                                              .offline = true,
                                              .keep_order = options->no_plan || options->plan},
                       NULL, error);
}

static int follow_plan(const struct plan *plan, struct placement *placement, struct error *error)
{
    int runs = placement->count ? 0 : plan->run_count;
    for (int i = 0; i < runs; i++)
        for (int task = 0; task < plan->runs[i].count; task++)
            if (place_rank(placement, plan->runs[i].host, error) < 0)
                return -1;
    return 0;
}

static int read_hosts(struct simulated_job *job, const struct simulate_options *options,
                      struct placement *placement, struct error *error)
{
    json_t *known = json_object(), *spares = json_object();
    struct hostlist list = {0};
    int result = known && spares
                     ? hostlist_parse(&list, options->spares ? options->spares : "", error)
                     : error_no_memory(error);
    if (list.count > MAX_REDUCERS)
        result = error_set(error, "--spares names more than %d hosts", MAX_REDUCERS);
    for (int i = 0; result == 0 && i < list.count; i++)
        json_object_set_new_nocheck(spares, list.names[i], json_true());
    if (result == 0)
        result = options->plan ? read_plan(job, options->plan, known, placement, error)
                               : list_hosts(job, options->nodes, spares, known, error);
    int hosts = job->hosts->count;
    for (int i = 0; result == 0 && i < list.count; i++) {
        int host = intern_host(job, known, list.names[i], error);
        if (host < hosts)
            result = host < 0
                         ? -1
                         : error_set(error, "the spare %s has ranks in the plan", list.names[i]);
    }
    job->spare_count = job->hosts->count - hosts;
    hostlist_clear(&list);
    json_decref(spares);
    json_decref(known);
    return result;
}

/* The runtime reads the rate of its NICs; take that of the first one. */
static void adopt_nic_rate(struct simulated_job *job)
{
    if (job->network->link_count > 0)
        job->selection.rail.beta = 1 / job->network->links[0].rate;
}

/* The busiest link is then as often a neighbour's, which would hide the cause. */
static void warn_of_missing_rails(const struct network *network)
{
    int rails = network->request.rail_count, short_hosts = 0, worst = 0, fewest = rails;
    for (int host = 0; host < network->request.host_count; host++) {
        int count = 0;
        for (int rail = 0; rail < rails; rail++)
            count += network->nic[host * rails + rail] >= 0;
        short_hosts += count < rails;
        worst = count < fewest ? host : worst;
        fewest = MIN(fewest, count);
    }
    if (short_hosts > 0)
        say("warning: hosts that lack rails hold up the others: %s has %d of %d (%d such in all)",
            network->request.hosts[worst], fewest, rails, short_hosts);
}

static int set_up_machine(struct simulated_job *job, const struct simulate_options *options,
                          struct error *error)
{
    struct selection *selection = &job->selection;
    int rails = job->fabric ? MIN(MAX(job->fabric->rail_count, 1), MAX_RAILS) : 1;
    if (job->fabric && job->fabric->cabled && options->rails > rails)
        return error_set(error, "--rails is %d, but the fabric has %d", (int)options->rails, rails);
    if (job->fabric && job->fabric->cabled && options->oversubscription)
        return error_set(error, "the fabric lists its cables, so leave out --oversubscription");

    *selection = (struct selection){0};
    selection_complete(selection, NETWORK_RDMA, 0);
    if (options->tuning && tuning_read(options->tuning, selection, error) < 0)
        return -1;
    selection->reproducible = options->reproducible;
    selection->node.alpha = options->node_latency ? options->node_latency : selection->node.alpha;
    selection->node.beta = options->node_rate ? 1 / options->node_rate : selection->node.beta;
    selection->rail.alpha = options->latency ? options->latency : selection->rail.alpha;
    job->network = network_create(
        &(struct network_request){
            .fabric = job->fabric,
            .hosts = (const char *const *)job->hosts->names,
            .host_count = job->hosts->count,
            .rail_count = options->rails ? (int)options->rails : rails,
            .rate = options->rate ? options->rate : 1 / selection->rail.beta,
            .oversubscription = options->oversubscription ? options->oversubscription : 1,
        },
        error);
    if (!job->network)
        return -1;
    adopt_nic_rate(job);
    warn_of_missing_rails(job->network);
    return 0;
}

/* What a rank's location would tell the runtime. */
static struct labels locate(const struct simulated_job *job, const struct plan *plan, int host)
{
    struct labels location = {host, -1, -1, -1, 0, 0};
    if (!plan)
        return location;
    const struct fabric_host *known =
        &job->fabric->hosts[fabric_find_host(job->fabric, job->hosts->names[host])];
    location = (struct labels){
        host,       known->group,
        known->pod, known->block,
        0,          plan->has_detours && host < plan->host_count ? plan->hosts[host].position : 0};
    if (known->group >= 0)
        location.oversubscription = job->fabric->groups[known->group].oversubscription;
    /* With reducers, the runtime finds that out by timing them. */
    if (job->spare_count && !job->fabric->cabled)
        location.oversubscription = job->network->request.oversubscription;
    return location;
}

/* A group has `size` ranks that are `stride` apart. */
static int find_groups(const struct simulate_options *options, int ranks, int *size, int *stride,
                       struct error *error)
{
    struct shape shape;
    *size = ranks;
    *stride = 1;
    if (options->axis >= 0) {
        if (shape_fit(&options->spec.shape, ranks, "ranks", &shape, error) < 0)
            return -1;
        *size = shape.size[options->axis];
        *stride = *size > 1 ? shape_stride(&shape, options->axis) : 1;
    }
    if (*size > SIMULATE_MAX_GROUP)
        return error_set(error, "a group of %d ranks is more than the %d that can be simulated",
                         *size, SIMULATE_MAX_GROUP);
    return 0;
}

/* Each is as fast as a host, and a group gets its hosts' part of that. */
static void add_reducers(const struct simulated_job *job, const struct plan *plan, int group)
{
    struct reducer *reducers = job->reducers + (size_t)group * job->spare_count;
    int hosts = job->hosts->count - job->spare_count;
    for (int i = 0; i < job->spare_count; i++)
        reducers[i] =
            (struct reducer){locate(job, plan, hosts + i),
                             .weight = (float)job->groups[group]->host_count / (float)hosts};
    hierarchy_add_reducers(job->groups[group], reducers, job->spare_count);
}

static int form_groups(struct simulated_job *job, const struct simulate_options *options,
                       const struct plan *plan, const struct placement *placement,
                       struct error *error)
{
    int size, stride, ranks = (int)placement->count;
    if (find_groups(options, ranks, &size, &stride, error) < 0)
        return -1;
    struct labels *locations = calloc(size, sizeof *locations);
    job->groups = calloc(ranks / size, sizeof *job->groups);
    job->reducers = calloc(ranks / size * job->spare_count + 1U, sizeof *job->reducers);
    for (int group = 0; locations && job->groups && job->reducers && group < ranks / size;
         group++) {
        int first = group / stride * stride * size + group % stride;
        for (int i = 0; i < size; i++)
            locations[i] = locate(job, plan, placement->hosts[first + i * stride]);
        job->groups[group] =
            hierarchy_create(locations, NULL, size, job->network->request.rail_count);
        if (!job->groups[group])
            break;
        add_reducers(job, plan, job->group_count++);
    }
    free(locations);
    return job->group_count == ranks / size ? 0 : error_no_memory(error);
}

int simulated_job_create(struct simulated_job *job, const struct simulate_options *options,
                         struct error *error)
{
    struct placement placement = {0};
    if (!(job->hosts = calloc(1, sizeof *job->hosts)))
        return error_no_memory(error);
    if (options->fabric && !(job->fabric = fabric_read(options->fabric, error)))
        return -1;
    int result = -1;
    struct request_host *hosts = NULL;
    struct plan *plan = NULL;
    if (read_hosts(job, options, &placement, error) == 0 &&
        (plan = make_plan(job, options, &hosts, error)) &&
        follow_plan(plan, &placement, error) == 0 && set_up_machine(job, options, error) == 0)
        result = form_groups(job, options, job->fabric && !options->no_plan ? plan : NULL,
                             &placement, error);
    plan_destroy(plan);
    free(hosts);
    free(placement.hosts);
    return result;
}

void simulated_job_release(struct simulated_job *job)
{
    for (int i = 0; i < job->group_count; i++)
        hierarchy_destroy(job->groups[i]);
    free(job->groups);
    free(job->reducers);
    network_destroy(job->network);
    if (job->hosts)
        hostlist_clear(job->hosts);
    free(job->hosts);
    fabric_destroy(job->fabric);
}
