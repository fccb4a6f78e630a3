#include "launcher/slurm/spares.h"

#include <string.h>

#include "launcher/planner.h"
#include "launcher/slurm/host.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/vacancy.h"
#include "topo/base/netif.h"

#define QUERY_TIME (10 * SECOND)

struct spare_list {
    const struct step_request *request;
    const struct plan *plan;
    struct slurm slurm;
    json_t *components; /* of the job, for each spare, by its name */
};

/* Another component's GPU hosts are for its own steps. */
static void add_hosts_of(struct spare_list *list, const char *job, int component)
{
    json_t *hosts = job_list_hosts(&list->slurm, job, NULL), *entry;
    const char *name;
    if (hosts)
        vacancy_check(&list->slurm, job, hosts);
    for (int i = 0; i < list->plan->host_count; i++)
        json_object_del(hosts, list->plan->hosts[i].name);
    struct hostlist excluded = {0};
    hostlist_parse(&excluded, list->request->exclude ? list->request->exclude : "", NULL);
    for (int i = 0; i < excluded.count; i++)
        json_object_del(hosts, excluded.names[i]);
    hostlist_clear(&excluded);
    json_object_foreach (hosts, name, entry)
        if (!json_object_get(entry, HOST_OBSTACLE) &&
            (component == 0 || !host_count_job_gpus(entry)) &&
            json_object_size(list->components) < MAX_REDUCERS)
            json_object_set_new(list->components, name, json_integer(component));
    json_decref(hosts);
}

static void find_spares(struct spare_list *list)
{
    if (list->request->owns_job)
        return;
    add_hosts_of(list, list->request->job, 0);
    for (int component = 1;; component++) {
        char name[64];
        snprintf(name, sizeof name, "SLURM_JOB_ID_HET_GROUP_%d", component);
        const char *job = getenv(name);
        if (!job)
            return;
        add_hosts_of(list, job, component);
    }
}

static void print_spares(FILE *out, const struct spare_list *list, const struct plan *wider)
{
    const struct plan *plan = list->plan;
    bool same_rails = wider->rail_count == plan->rail_count &&
                      !memcmp(wider->rails, plan->rails, plan->rail_count * sizeof *plan->rails);
    for (int i = plan->host_count; i < wider->host_count; i++) {
        struct location location;
        plan_location(wider, i, &location);
        location.rail_count = same_rails ? location.rail_count : 0;
        char *text = location_encode(&location);
        if (text)
            fprintf(out, "%d %s %s\n",
                    (int)json_integer_value(json_object_get(list->components, location.host)),
                    location.host, text);
        free(text);
    }
}

/* With the step's hosts first, a plan for all numbers their leaves as the step's plan does. */
static void reply_locations(const struct spare_list *list, const struct allocation *allocation)
{
    const struct plan *plan = list->plan;
    struct plan_request request = {
        .host_count = plan->host_count, .fabric = plan->request.fabric, .keep_order = true};
    struct request_host *hosts = calloc(plan->host_count + MAX_REDUCERS, sizeof *hosts);
    const char *name;
    json_t *component;
    if (!(request.hosts = hosts))
        return;
    memcpy(hosts, plan->request.hosts, plan->host_count * sizeof *hosts);
    json_object_foreach (list->components, name, component) {
        struct host host = {.name = name};
        host_read(&host, allocation_host(allocation, name), NULL,
                  policy_nic_filter(plan->request.policy, getenv(NICS_VARIABLE)));
        hosts[request.host_count++] = (struct request_host){name, 1, .node = host.node};
    }
    struct plan *wider = plan_create(&request, NULL, NULL);
    if (wider) {
        printf(REPLY_SPARES "=");
        print_spares(stdout, list, wider);
        putchar('\0');
    }
    plan_destroy(wider);
    for (int i = plan->host_count; i < request.host_count; i++)
        node_destroy((struct node *)hosts[i].node);
    free(hosts);
}

void spares_reply(const struct step_request *request, const struct plan *plan,
                  const struct allocation *allocation)
{
    struct spare_list list = {
        request, plan, {request->slurm, clock_now() + QUERY_TIME}, json_object()};
    if (plan->host_count >= 3)
        find_spares(&list);
    if (json_object_size(list.components))
        reply_locations(&list, allocation);
    else if (!request->inherited || plan->request.spec->explain)
        say("there are no reducers, as %s", plan->host_count < 3
                                                ? "fewer than three hosts would gain nothing"
                                                : "the allocation has no host to spare");
    if (json_object_size(list.components) && plan->request.spec->explain) {
        const char *name;
        json_t *component;
        json_object_foreach (list.components, name, component)
            say("%s runs a reducer", name);
    }
    json_decref(list.components);
}
