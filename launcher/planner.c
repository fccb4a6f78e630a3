#include "launcher/planner.h"

#include "launcher/binding/binding.h"
#include "launcher/binding/gpu_domains.h"
#include "launcher/placement/figures.h"
#include "launcher/placement/locate.h"
#include "launcher/placement/map/map.h"
#include "launcher/placement/order.h"
#include "topo/base/ints.h"

static bool resolve_choice(struct plan *plan, const char *name, enum policy_lock lock,
                           enum spec_choice users, enum spec_choice sites, bool otherwise)
{
    bool site_wants = sites ? sites == CHOICE_YES : otherwise;
    if (!users || site_wants == (users == CHOICE_YES))
        return site_wants;
    if (!(plan->request.policy->locked & lock))
        return !site_wants;
    plan_warn(plan, "%s= is ignored: this site's policy locks it", name);
    return site_wants;
}

static void resolve_settings(struct plan *plan)
{
    const struct spec *spec = plan->request.spec;
    const struct policy *policy = plan->request.policy;
    plan->may_order = resolve_choice(plan, "order", LOCK_ORDER, spec->order, policy->order, true) &&
                      !plan->request.keep_order;
    plan->bind = resolve_choice(plan, "bind", LOCK_BIND, spec->bind, policy->bind, true);
    plan->inject = resolve_choice(plan, "inject", LOCK_INJECT, spec->inject, policy->inject, true);
    plan->env = resolve_choice(plan, "env", LOCK_ENV, spec->env, policy->env, true) &&
                !plan->request.by_default;
    if (plan->may_order && plan->request.order_needs_env && !plan->env &&
        !plan->request.by_default) {
        plan_warn(plan, "a c10d rendezvous takes no order under env=none, so ranks keep Slurm's");
        plan->may_order = false;
    }
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        int *weight = &plan->weights[axis];
        *weight = policy->weights[axis] ? policy->weights[axis] : axis_default_weights[axis];
        if (spec->weights[axis] && policy->locked & LOCK_WEIGHTS)
            plan_warn(plan, "%s-weight= is ignored: this site's policy locks it", axis_names[axis]);
        else if (spec->weights[axis])
            *weight = spec->weights[axis];
    }
    if (spec->off && policy->mode == MODE_ON && policy->locked & LOCK_MODE)
        plan_warn(plan, "off is ignored: this site's policy locks it");
}

static int add_hosts(struct plan *plan, struct error *error)
{
    const struct plan_request *request = &plan->request;
    if (request->host_count < 1)
        return error_set(error, "there are no hosts to plan for");
    plan->host_count = request->host_count;
    plan->hosts = calloc(plan->host_count, sizeof *plan->hosts);
    plan->order = calloc(plan->host_count, sizeof *plan->order);
    if (!plan->hosts || !plan->order)
        return error_no_memory(error);
    for (int i = 0; i < plan->host_count; i++) {
        const struct request_host *host = &request->hosts[i];
        if (host->tasks < 1)
            return error_set(error, "%s has no tasks", host->name);
        if (host->tasks > SHAPE_MAX_RANKS - plan->rank_count)
            return error_set(error, "more than %d ranks", SHAPE_MAX_RANKS);
        plan->hosts[i] = (struct plan_host){
            .name = host->name, .node = host->node, .tasks = host->tasks, .width = host->tasks};
        plan->rank_count += host->tasks;
    }
    return 0;
}

static int gpus_on(const struct plan *plan, int index)
{
    const struct request_host *host = &plan->request.hosts[index];
    return host->granted_gpus || !host->node ? host->granted_gpus : host->node->gpu_count;
}

/* 0 unless every host has GPUs. */
static int64_t count_gpus(const struct plan *plan)
{
    int64_t gpus = 0;
    for (int i = 0; i < plan->host_count; i++) {
        if (!gpus_on(plan, i))
            return 0;
        gpus += gpus_on(plan, i);
    }
    return gpus;
}

static int fit_given_shape(struct plan *plan, struct error *error)
{
    const struct shape *shape = &plan->request.spec->shape;
    struct shape by_tasks, by_gpus;
    struct error tasks_misfit, gpus_misfit;
    int64_t gpus = count_gpus(plan);
    bool other_count = gpus && gpus != plan->rank_count;
    bool tasks_fit = shape_fit(shape, plan->rank_count, "tasks", &by_tasks, &tasks_misfit) == 0;
    bool gpus_fit = other_count && shape_fit(shape, gpus, "GPUs", &by_gpus, &gpus_misfit) == 0;
    if (!tasks_fit && !gpus_fit)
        return error_set(error, "the shape does not fit this step: %s%s%s", tasks_misfit.text,
                         other_count ? "; " : "", other_count ? gpus_misfit.text : "");
    /* Without dp both may fit. One task a node is then a launcher such as torchrun. */
    plan->counts_gpus = gpus_fit && (!tasks_fit || plan->rank_count == plan->host_count);
    plan->shape = plan->counts_gpus ? by_gpus : by_tasks;
    plan->shaped = true;
    for (int i = 0; plan->counts_gpus && i < plan->host_count; i++)
        plan->hosts[i].width = gpus_on(plan, i);
    return 0;
}

static int fit_shape(struct plan *plan, struct error *error)
{
    if (shape_given(&plan->request.spec->shape)) {
        if (fit_given_shape(plan, error) == 0)
            return 0;
        if (!plan->request.shape_inherited)
            return -1;
    }
    return shape_fit(&(struct shape){0}, plan->rank_count, "tasks", &plan->shape, error);
}

/* Under a launcher such as torchrun, a report's ranks are GPUs, of which each task has as many. */
static int ranks_per_task(const struct plan *plan, int ranks)
{
    if (ranks % plan->rank_count)
        return 0;
    int each = ranks / plan->rank_count;
    for (int i = 0; each > 1 && i < plan->host_count; i++)
        if (gpus_on(plan, i) != each * plan->hosts[i].tasks)
            return 0;
    return each;
}

/* Returns 0 or an enum plan_failure. */
static int fit_traffic(struct plan *plan, struct error *error)
{
    const struct matrix *traffic = plan->request.traffic;
    int each = traffic ? ranks_per_task(plan, traffic->count) : 0;
    if (!traffic || (!each && plan->request.shape_inherited))
        return 0;
    if (!each) {
        error_format(error, "%.300s is of a job of %d ranks, not of %d", plan->request.spec->like,
                     traffic->count, plan->rank_count);
        return PLAN_BAD_SHAPE;
    }
    if (!traffic->first_edge[traffic->count]) {
        plan_warn(plan,
                  "%.300s shows no traffic that a placement could shorten, so the job is placed as "
                  "one ring",
                  plan->request.spec->like);
        return 0;
    }
    int *task_of = ints_create(traffic->count, 0);
    for (int rank = 0; task_of && rank < traffic->count; rank++)
        task_of[rank] = rank / each;
    int result = task_of ? matrix_contract(&plan->traffic, traffic, task_of, plan->rank_count) : -1;
    free(task_of);
    plan->counts_gpus = each > 1;
    if (result == 0)
        return 0;
    error_no_memory(error);
    return PLAN_BROKEN;
}

/* One host has no order to get wrong, so it needs no topology. */
static int check_topology(struct plan *plan, struct error *error)
{
    /* Only the admin can act on these, so jobs are spared them. */
    const struct fabric *fabric = plan->request.fabric;
    const struct node *node = plan->hosts[0].node;
    if (plan->request.offline && fabric && fabric->warning.text[0])
        plan_warn(plan, "warning: %s", fabric->warning.text);
    if (plan->request.offline && node && node->warning.text[0])
        plan_warn(plan, "warning: %s", node->warning.text);
    int missing = 0;
    const char *first = NULL;
    for (int i = 0; i < plan->host_count; i++)
        if (plan->hosts[i].fabric_group < 0 && plan->hosts[i].block < 0 && !missing++)
            first = plan->hosts[i].name;
    if (!missing || plan->host_count == 1)
        return 0;
    struct error lack;
    if (!plan->has_topology)
        error_format(&lack, "no topology is known for these hosts");
    else if (missing == 1)
        error_format(&lack, "%s is not in the topology", first);
    else
        error_format(&lack, "%s and %d more are not in the topology", first, missing - 1);
    if (plan->request.policy->refuse_without_topology)
        return error_set(error, "%s, and this site's policy refuses to run without it", lack.text);
    if (plan->may_order)
        plan_warn(plan, "%s, so %s", lack.text,
                  plan->has_topology    ? "the order may be poor"
                  : plan->traffic.count ? "all count as equally far apart"
                                        : "ranks stay in Slurm's order");
    return 0;
}

static int number_ranks(struct plan *plan)
{
    const int *host_of = plan->host_of;
    int *placed = ints_create(plan->host_count, 0); /* of each host's tasks */
    plan->runs = calloc(host_of ? plan->rank_count : plan->host_count, sizeof *plan->runs);
    for (int rank = 0, slot = 0; placed && plan->runs && rank < plan->rank_count;) {
        int index = host_of ? host_of[rank] : plan->order[slot];
        struct plan_host *host = &plan->hosts[index];
        struct run run = {index, rank, placed[index], host_of ? 0 : host->tasks};
        while (host_of && rank + run.count < plan->rank_count && host_of[rank + run.count] == index)
            run.count++;
        if (!run.first_task) {
            host->node_rank = slot++;
            host->first_rank = rank;
        }
        plan->runs[plan->run_count++] = run;
        placed[index] += run.count;
        rank += run.count;
    }
    free(placed);
    return plan->run_count ? 0 : -1;
}

static int warn_of_split_tensors(struct plan *plan)
{
    struct axis_figures figures;
    if (plan->shape.size[AXIS_TP] < 2)
        return 0;
    if (figures_measure(plan, AXIS_TP, false, &figures) < 0)
        return -1;
    if (figures.split_groups)
        plan_warn(plan, "%d of %d tensor groups (tp=%d) straddle NVLink domains, and will be slow",
                  figures.split_groups, figures.groups, plan->shape.size[AXIS_TP]);
    return 0;
}

static void warn_of_hidden_gpus(struct plan *plan)
{
    if (plan->request.gpu_hiding_option && plan->rank_count > plan->host_count)
        plan_warn(plan,
                  "%s hides the other tasks' GPUs, which breaks CUDA IPC and indexing by "
                  "LOCAL_RANK; ask for GPUs with --gpus-per-node instead",
                  plan->request.gpu_hiding_option);
}

/* Returns -1 without memory. */
static int place(struct plan *plan)
{
    bool measured = plan->traffic.count > 0;
    if (order_hosts(plan) < 0 || (measured && map_ranks(plan) < 0) || number_ranks(plan) < 0 ||
        binding_assign(plan) < 0)
        return -1;
    return measured ? gpu_domains_follow_traffic(plan) : warn_of_split_tensors(plan);
}

/* Returns 0 or an enum plan_failure. */
static int fill_plan(struct plan *plan, struct error *error)
{
    resolve_settings(plan);
    if (add_hosts(plan, error) < 0)
        return PLAN_BROKEN;
    if (fit_shape(plan, error) < 0)
        return PLAN_BAD_SHAPE;
    int failure = fit_traffic(plan, error);
    if (failure)
        return failure;
    warn_of_hidden_gpus(plan);
    if (locate_hosts(plan) == 0) {
        if (check_topology(plan, error) < 0)
            return PLAN_REFUSED;
        if (place(plan) == 0)
            return 0;
    }
    error_no_memory(error);
    return PLAN_BROKEN;
}

struct plan *plan_create(const struct plan_request *request, enum plan_failure *failure,
                         struct error *error)
{
    static const struct spec no_spec;
    static const struct policy no_policy;
    struct plan *plan = calloc(1, sizeof *plan);
    int result = PLAN_BROKEN;
    if (plan) {
        plan->request = *request;
        plan->request.spec = request->spec ? request->spec : &no_spec;
        plan->request.policy = request->policy ? request->policy : &no_policy;
        result = fill_plan(plan, error);
    } else {
        error_no_memory(error);
    }
    if (!result)
        return plan;
    if (failure)
        *failure = result;
    plan_destroy(plan);
    return NULL;
}
