/* `step nodes`: picks the hosts for a step that is smaller than its job, before Slurm makes it. */
#include "launcher/placement/choose.h"
#include "launcher/planner.h"
#include "launcher/slurm/discovery.h"
#include "launcher/slurm/host.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/vacancy.h"
#include "topo/base/ints.h"
#include "topo/check/check.h"
#include "topo/hostlist.h"

struct pick {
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

static json_t *entry_of(const struct pick *pick, int host)
{
    return json_object_get(pick->entries, pick->names.names[host]);
}

static const char *obstacle_of(const struct pick *pick, int host)
{
    return json_string_value(json_object_get(entry_of(pick, host), HOST_OBSTACLE));
}

static const char *weakness_of(const struct pick *pick, int host)
{
    return json_string_value(json_object_get(pick->weak, pick->names.names[host]));
}

/* The step may not fit on them, and Slurm would then refuse it. */
static void mark_small_hosts(const struct pick *pick)
{
    json_int_t cpus = 0;
    int gpus = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < pick->names.count; i++) {
            json_t *entry = entry_of(pick, i);
            json_int_t own = json_integer_value(json_object_get(entry, JOB_CPUS));
            cpus = MAX(cpus, own);
            gpus = MAX(gpus, host_count_job_gpus(entry));
            if (own < cpus || host_count_job_gpus(entry) < gpus)
                json_object_set_new(entry, HOST_OBSTACLE, json_string("has fewer CPUs or GPUs"));
        }
}

static void note_findings(const struct pick *pick)
{
    struct findings findings = {0};
    if (pick->fabric && pick->fabric->cabled)
        check_fabric(pick->fabric, &findings);
    for (const struct finding *finding = findings.items;
         finding && finding < findings.items + findings.count; finding++) {
        struct hostlist names = {0};
        hostlist_parse(&names, finding->subject, NULL);
        for (int i = 0; i < names.count; i++)
            json_object_set_new(pick->weak, names.names[i],
                                json_sprintf("fails the fabric check (%s)", finding->kind));
        hostlist_clear(&names);
    }
    findings_clear(&findings);
}

/* Its plan has no use but to locate them. */
static struct plan *locate_job(struct pick *pick, struct error *error)
{
    if (!(pick->hosts = calloc(pick->names.count, sizeof *pick->hosts))) {
        error_no_memory(error);
        return NULL;
    }
    for (int i = 0; i < pick->names.count; i++) {
        struct host host = {.name = pick->names.names[i]};
        host_read(&host, allocation_host(&pick->allocation, host.name), NULL, NULL);
        pick->hosts[i] =
            (struct request_host){host.name, 1, host.node, .granted_gpus = host.job_gpus};
    }
    return plan_create(
        &(struct plan_request){pick->hosts, pick->names.count, pick->fabric, .keep_order = true},
        NULL, error);
}

static void explain(const struct pick *pick, const int *order, int count)
{
    for (int host = 0; host < pick->names.count; host++) {
        int place = 0;
        while (place < count && order[place] != host)
            place++;
        const char *reason =
            obstacle_of(pick, host) ? obstacle_of(pick, host) : weakness_of(pick, host);
        if (place >= pick->wanted)
            say("%s is left out: it %s", pick->names.names[host],
                reason ? reason : "is not needed, and others are as close together or closer");
        else if (reason)
            say("%s is needed, although it %s", pick->names.names[host], reason);
    }
}

static int reply_hosts(const struct pick *pick, const struct cache *cache, const int *order)
{
    const char **names = calloc(pick->wanted, sizeof *names);
    for (int i = 0; names && i < pick->wanted; i++)
        names[i] = pick->names.names[order[i]];
    char *list = names ? hostlist_format(names, pick->wanted) : NULL;
    int result = list ? 0 : -1;
    if (list) {
        step_reply(REPLY_NODELIST, "%s", list);
        vacancy_claim(cache, names, pick->wanted);
    }
    free(list);
    free(names);
    return result;
}

/* Weak hosts only fill up. Where too few are free, Slurm waits for whichever come first. */
static int choose(const struct pick *pick, const struct plan *plan, const struct cache *cache,
                  int *order)
{
    int count = 0, sound = 0;
    for (int weak = 0; weak < 2; weak++) {
        sound = count;
        for (int i = 0; i < pick->names.count; i++)
            if (!obstacle_of(pick, i) && !weakness_of(pick, i) == !weak)
                order[count++] = i;
    }
    if (count < pick->wanted) {
        if (pick->spec.explain)
            say("only %d hosts are free and alike, so Slurm chooses", count);
        return 0;
    }
    int gpus = pick->hosts[order[0]].granted_gpus, kept = sound < pick->wanted ? sound : 0;
    struct host_wish wish = {pick->wanted - kept, gpus ? pick->spec.shape.size[AXIS_TP] / gpus : 1,
                             pick->spec.spares == SPARES_REDUCE};
    if (choose_hosts(plan, order + kept, (sound < pick->wanted ? count : sound) - kept, wish) < 0)
        return -1;
    if (pick->spec.explain)
        explain(pick, order, count);
    return reply_hosts(pick, cache, order);
}

static int pick_hosts(struct pick *pick, struct error *error)
{
    const struct step_request *request = &pick->request;
    struct hostlist live = {0};
    const char *name;
    json_t *entry;
    vacancy_check(&pick->slurm, request->job, pick->entries);
    json_object_foreach (pick->entries, name, entry)
        if (hostlist_add(&pick->names, name, error) < 0 ||
            (!json_object_get(entry, HOST_OBSTACLE) && hostlist_add(&live, name, error) < 0)) {
            hostlist_clear(&live);
            return -1;
        }
    qsort(pick->names.names, pick->names.count, sizeof(char *), host_names_compare);
    /* A probe now would be the first launch on hosts whose prolog is to see the step's. */
    if (request->prolog_pending)
        hostlist_clear(&live);
    discovery_run(&pick->allocation, request, &pick->policy, &live, true);
    hostlist_clear(&live);
    pick->fabric = discovery_fabric(&pick->allocation, request, &pick->policy);
    pick->weak = request->find_weak_hosts(&pick->spec, &pick->policy);
    note_findings(pick);
    mark_small_hosts(pick);
    struct plan *plan = locate_job(pick, error);
    if (!plan)
        return -1;
    int *order = ints_create(pick->names.count, 0);
    struct cache *cache =
        cache_open(&pick->slurm, request->tmp, request->cluster, request->job, NULL);
    cache_lock(cache);
    vacancy_check_claims(cache, pick->entries);
    int result = order && choose(pick, plan, cache, order) == 0 ? 0 : error_no_memory(error);
    cache_close(cache);
    free(order);
    plan_destroy(plan);
    return result;
}

int step_nodes(const struct step_request *request, struct error *error)
{
    struct pick pick = {*request, .slurm = {request->slurm, clock_now() + probe_time_limit()}};
    char *end = NULL;
    int result = 0;
    pick.wanted = request->nodes ? (int)strtol(request->nodes, &end, 10) : 0;
    /* The plan will say what is wrong with the site's files. */
    pick.request.spec = NULL;
    if (request->job && pick.wanted > 0 && !*end &&
        step_engages(request, false, &pick.spec, &pick.policy)) {
        pick.entries = job_list_hosts(&pick.slurm, request->job, error);
        result = !pick.entries                                       ? -1
                 : (int)json_object_size(pick.entries) > pick.wanted ? pick_hosts(&pick, error)
                                                                     : 0;
    }
    for (int i = 0; pick.hosts && i < pick.names.count; i++)
        node_destroy((struct node *)pick.hosts[i].node);
    free(pick.hosts);
    fabric_destroy(pick.fabric);
    allocation_clear(&pick.allocation);
    hostlist_clear(&pick.names);
    json_decref(pick.weak);
    json_decref(pick.entries);
    policy_clear(&pick.policy);
    return result;
}
