/* `step nodes`: picks the hosts for a step that is smaller than its job, before Slurm makes it. */
#include "launcher/placement/choose.h"
#include "launcher/planner.h"
#include "launcher/slurm/discovery.h"
#include "launcher/slurm/host.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/step_gpus.h"
#include "launcher/slurm/vacancy.h"
#include "topo/base/ints.h"
#include "topo/check/check.h"
#include "topo/hostlist.h"

struct node_choice {
    struct step_request request;
    struct spec spec;
    struct policy policy;
    struct slurm slurm;
    int wanted;
    json_t *entries; /* of the job's hosts */
    json_t *weak;    /* names, to what was found */
    struct hostlist names;
    struct allocation allocation;
    struct fabric *fabric;
    struct request_host *hosts;
};

static json_t *entry_of(const struct node_choice *choice, int host)
{
    return json_object_get(choice->entries, choice->names.names[host]);
}

static const char *obstacle_of(const struct node_choice *choice, int host)
{
    return json_string_value(json_object_get(entry_of(choice, host), HOST_OBSTACLE));
}

static const char *weakness_of(const struct node_choice *choice, int host)
{
    return json_string_value(json_object_get(choice->weak, choice->names.names[host]));
}

/* The step may not fit on them, and Slurm would then refuse it. */
static void mark_small_hosts(const struct node_choice *choice)
{
    json_int_t cpus = 0;
    int gpus = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < choice->names.count; i++) {
            json_t *entry = entry_of(choice, i);
            json_int_t own = json_integer_value(json_object_get(entry, JOB_CPUS));
            cpus = MAX(cpus, own);
            gpus = MAX(gpus, host_count_job_gpus(entry));
            if (own < cpus || host_count_job_gpus(entry) < gpus)
                json_object_set_new(entry, HOST_OBSTACLE, json_string("has fewer CPUs or GPUs"));
        }
}

static void note_findings(const struct node_choice *choice)
{
    struct findings findings = {0};
    if (choice->fabric && choice->fabric->cabled)
        check_fabric(choice->fabric, &findings);
    for (const struct finding *finding = findings.items;
         finding && finding < findings.items + findings.count; finding++) {
        struct hostlist names = {0};
        hostlist_parse(&names, finding->subject, NULL);
        for (int i = 0; i < names.count; i++)
            json_object_set_new(choice->weak, names.names[i],
                                json_sprintf("fails the fabric check (%s)", finding->kind));
        hostlist_clear(&names);
    }
    findings_clear(&findings);
}

/* Its plan has no use but to locate them. */
static struct plan *locate_job(struct node_choice *choice, struct error *error)
{
    if (!(choice->hosts = calloc(choice->names.count, sizeof *choice->hosts))) {
        error_no_memory(error);
        return NULL;
    }
    for (int i = 0; i < choice->names.count; i++) {
        struct host host = {.name = choice->names.names[i]};
        host_read(&host, allocation_host(&choice->allocation, host.name), NULL, NULL);
        choice->hosts[i] =
            (struct request_host){host.name, 1, host.node, .granted_gpus = host.job_gpus};
    }
    return plan_create(&(struct plan_request){choice->hosts, choice->names.count, choice->fabric,
                                              .keep_order = true},
                       NULL, error);
}

static void explain(const struct node_choice *choice, const int *order, int count)
{
    for (int host = 0; host < choice->names.count; host++) {
        int place = 0;
        while (place < count && order[place] != host)
            place++;
        const char *reason =
            obstacle_of(choice, host) ? obstacle_of(choice, host) : weakness_of(choice, host);
        if (place >= choice->wanted)
            say("%s is left out: it %s", choice->names.names[host],
                reason ? reason : "is not needed, and others are as close together or closer");
        else if (reason)
            say("%s is needed, although it %s", choice->names.names[host], reason);
    }
}

static int reply_hosts(const struct node_choice *choice, const struct cache *cache,
                       const int *order)
{
    const char **names = calloc(choice->wanted, sizeof *names);
    for (int i = 0; names && i < choice->wanted; i++)
        names[i] = choice->names.names[order[i]];
    char *list = names ? hostlist_format(names, choice->wanted) : NULL;
    int result = list ? 0 : -1;
    if (list) {
        step_reply(REPLY_NODES, "%d", choice->wanted);
        step_reply(REPLY_NODELIST, "%s", list);
        vacancy_claim(cache, names, choice->wanted);
    }
    free(list);
    free(names);
    return result;
}

/* Weak hosts only fill up. Where too few are free, Slurm waits for whichever come first. */
static int choose(const struct node_choice *choice, const struct plan *plan,
                  const struct cache *cache, int *order)
{
    int count = 0, sound = 0;
    for (int weak = 0; weak < 2; weak++) {
        sound = count;
        for (int i = 0; i < choice->names.count; i++)
            if (!obstacle_of(choice, i) && !weakness_of(choice, i) == !weak)
                order[count++] = i;
    }
    if (count < choice->wanted) {
        if (choice->spec.explain)
            say("only %d hosts are free and alike, so Slurm chooses", count);
        return 0;
    }
    int gpus = choice->hosts[order[0]].granted_gpus, kept = sound < choice->wanted ? sound : 0;
    struct hosts_wanted wanted = {choice->wanted - kept,
                                  gpus ? choice->spec.shape.size[AXIS_TP] / gpus : 1,
                                  choice->spec.spares == SPARES_REDUCE};
    if (choose_hosts(plan, order + kept, (sound < choice->wanted ? count : sound) - kept, wanted) <
        0)
        return -1;
    if (choice->spec.explain)
        explain(choice, order, count);
    return reply_hosts(choice, cache, order);
}

static int pick_hosts(struct node_choice *choice, struct error *error)
{
    const struct step_request *request = &choice->request;
    struct hostlist live = {0};
    const char *name;
    json_t *entry;
    vacancy_check(&choice->slurm, request->job, choice->entries);
    json_object_foreach (choice->entries, name, entry)
        if (hostlist_add(&choice->names, name, error) < 0 ||
            (!json_object_get(entry, HOST_OBSTACLE) && hostlist_add(&live, name, error) < 0)) {
            hostlist_clear(&live);
            return -1;
        }
    qsort(choice->names.names, choice->names.count, sizeof(char *), host_names_compare);
    /* A probe now would be the first launch on hosts whose prolog is to see the step's. */
    if (request->prolog_pending)
        hostlist_clear(&live);
    discovery_run(&choice->allocation, request, &choice->policy, &live, true);
    hostlist_clear(&live);
    choice->fabric = discovery_fabric(&choice->allocation, request, &choice->policy);
    choice->weak = request->find_weak_hosts(&choice->spec, &choice->policy);
    note_findings(choice);
    mark_small_hosts(choice);
    struct plan *plan = locate_job(choice, error);
    if (!plan)
        return -1;
    int *order = ints_create(choice->names.count, 0);
    struct cache *cache =
        cache_open(&choice->slurm, request->tmp, request->cluster, request->job, NULL);
    cache_lock(cache);
    vacancy_check_claims(cache, choice->entries);
    int result = order && choose(choice, plan, cache, order) == 0 ? 0 : error_no_memory(error);
    cache_close(cache);
    free(order);
    plan_destroy(plan);
    return result;
}

/* 0 for anything but a number, such as a range. */
static int number_in(const char *text)
{
    char *end;
    long number = text ? strtol(text, &end, 10) : 0;
    return number > 0 && number <= SHAPE_MAX_RANKS && !*end ? (int)number : 0;
}

static bool some_host_holds(const struct node_choice *choice, int tasks, int hosts)
{
    const char *name;
    json_t *entry;
    json_object_foreach (choice->entries, name, entry) {
        struct host host = {.tasks = tasks, .job_gpus = host_count_job_gpus(entry)};
        if ((json_int_t)tasks * MAX(1, number_in(choice->request.cpus_per_task)) <=
                json_integer_value(json_object_get(entry, JOB_CPUS)) &&
            step_gpus_fit(&choice->request, &host, hosts))
            return true;
    }
    return false;
}

/* Slurm would spread a step without -N over all hosts, whatever its --ntasks-per-node. Scripts
 * count on that for one task on each, so there the job's own value does not count. */
static int count_wanted(const struct node_choice *choice)
{
    const struct step_request *request = &choice->request;
    int all = (int)json_object_size(choice->entries), tasks = number_in(request->ntasks);
    int hosts = request->nodes ? number_in(request->nodes) : MIN(tasks, all);
    int each = number_in(request->own_tasks_per_node ? request->own_tasks_per_node
                         : tasks > all               ? request->job_tasks_per_node
                                                     : NULL);
    int filled = each ? howmany(tasks, each) : 0;
    return filled && filled < hosts && some_host_holds(choice, MIN(each, tasks), filled) ? filled
                                                                                         : hosts;
}

int step_nodes(const struct step_request *request, struct error *error)
{
    struct node_choice choice = {*request,
                                 .slurm = {request->slurm, clock_now() + probe_time_limit()}};
    int result = 0;
    /* The plan will say what is wrong with the site's files. */
    choice.request.spec = NULL;
    if (request->job && (request->nodes || request->ntasks) &&
        step_engages(request, false, &choice.spec, &choice.policy)) {
        choice.entries = job_list_hosts(&choice.slurm, request->job, error);
        choice.wanted = count_wanted(&choice);
        if (!choice.entries)
            result = -1;
        else if (choice.wanted > 0 && choice.wanted < (int)json_object_size(choice.entries))
            result = pick_hosts(&choice, error);
    }
    for (int i = 0; choice.hosts && i < choice.names.count; i++)
        node_destroy((struct node *)choice.hosts[i].node);
    free(choice.hosts);
    fabric_destroy(choice.fabric);
    allocation_clear(&choice.allocation);
    hostlist_clear(&choice.names);
    json_decref(choice.weak);
    json_decref(choice.entries);
    policy_clear(&choice.policy);
    return result;
}
