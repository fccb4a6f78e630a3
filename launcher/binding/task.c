#include "launcher/binding/task.h"

#include "launcher/binding/cpus.h"
#include "launcher/binding/local_address.h"
#include "launcher/binding/serialized.h"
#include "launcher/binding/step_cpus.h"
#include "launcher/binding/visible_gpus.h"
#include "topo/base/array.h"
#include "topo/base/recording.h"

/* Below Linux's ephemeral ports and PyTorch's own default, and above Slurm's usual MPI ports. */
#define FIRST_PORT 20000
#define PORT_COUNT 9001

#define SHAPE_VARIABLE "COLL_TOPO_SHAPE"

static int number_of(const json_t *object, const char *key)
{
    return (int)json_integer_value(json_object_get(object, key));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Sets a variable that describes this step, unless the user did. In a step that another task of
 * ours starts, what is inherited describes that task. Returns the value in force. */
static const char *offer(struct variables *variables, const char *name, const char *value)
{
    bool nested =
        variables_get(variables, "COLL_TOPO_RANK") && variables_get(variables, LOCATION_VARIABLE);
    if (value && (nested || !variables_chosen(variables, name))) {
        variables_set(variables, name, "%s", value);
        return value;
    }
    return variables_get(variables, name);
}

static void offer_number(struct variables *variables, const char *name, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    offer(variables, name, text);
}

static void set_ranks(struct variables *variables, const struct serialized_part *part)
{
    offer_number(variables, "RANK", variables->request->rank);
    offer_number(variables, "LOCAL_RANK", variables->request->local_rank);
    offer_number(variables, "WORLD_SIZE", number_of(part->step, "size"));
    offer_number(variables, "LOCAL_WORLD_SIZE", number_of(part->kind, "tasks"));
}

static void set_node(struct variables *variables, const struct serialized_part *part, int sets)
{
    const struct task_request *request = variables->request;
    char own_port[16];
    /* The steps of a job differ, and so do the first hundred steps of neighbouring jobs. */
    snprintf(own_port, sizeof own_port, "%d",
             FIRST_PORT + (int)((request->job_id * UINT64_C(101) + request->step_id) % PORT_COUNT));
    const char *address = text_of(part->step, "master"), *port = own_port;
    if (sets & VARIABLES_NODE) {
        offer_number(variables, "NODE_RANK", part->node_rank);
        address = offer(variables, "MASTER_ADDR", address);
        port = offer(variables, "MASTER_PORT", port);
    }
    /* torchrun takes its options' defaults from these. */
    if (sets & VARIABLES_STATIC) {
        offer_number(variables, "PET_NODE_RANK", part->node_rank);
        offer(variables, "PET_MASTER_ADDR", address);
        offer(variables, "PET_MASTER_PORT", port);
    }
}

static void set_local_address(struct variables *variables, const struct serialized_part *part)
{
    char text[INET6_ADDRSTRLEN];
    int hosts = number_of(part->step, "hosts");
    if (hosts > LOCAL_ADDRESS_MAX_HOSTS || part->node_rank < 0 || part->node_rank >= hosts)
        return;
    uint32_t address = local_address_find(part->node_rank ? NULL : text_of(part->step, "master"));
    if (!address)
        return;
    local_address_spell(address, part->node_rank, hosts, text);
    offer(variables, "PET_LOCAL_ADDR", text);
}

static void set_framework_variables(struct variables *variables, const struct serialized_part *part)
{
    int sets = number_of(part->step, "variables");
    if (sets & VARIABLES_RANKS)
        set_ranks(variables, part);
    set_node(variables, part, sets);
    if (sets & VARIABLES_LOCAL_ADDRESS)
        set_local_address(variables, part);
}

static void set_site_variables(struct variables *variables, const json_t *step)
{
    int locked = number_of(step, "locked");
    const char *name, *nics = text_of(step, "nics");
    json_t *value, *environment = json_object_get(step, "environment");
    json_object_foreach (environment, name, value)
        if (json_is_string(value) && !(text_of(step, "report") && !strcmp(name, REPORT_VARIABLE)) &&
            (locked & LOCK_ENVIRONMENT || !variables_chosen(variables, name)))
            variables_set(variables, name, "%s", json_string_value(value));
    bool users_nics = variables_get(variables, NICS_VARIABLE);
    if (users_nics ? locked & LOCK_NICS : nics != NULL)
        variables_set(variables, NICS_VARIABLE, "%s", nics ? nics : "");
}

/* The IP interfaces stay, for a UCX that cannot use the HCAs. */
static void offer_near_hcas(struct variables *variables, const json_t *hcas, const json_t *near)
{
    struct netif_list netifs = {0};
    char *list = NULL;
    size_t length;
    if (json_array_size(near) == json_array_size(hcas))
        return;
    FILE *out = open_memstream(&list, &length);
    for (size_t i = 0; out && i < json_array_size(near); i++) {
        const json_t *hca = json_array_get(hcas, json_integer_value(json_array_get(near, i)));
        fprintf(out, "%s%s", i ? "," : "", json_string_value(json_array_get(hca, 0)));
    }
    netif_list_live(&netifs, variables_get(variables, NICS_VARIABLE));
    for (int i = 0; out && i < netifs.count; i++)
        if (netifs.items[i].chosen &&
            (!i || strcmp(netifs.items[i].name, netifs.items[i - 1].name) != 0))
            fprintf(out, ",%s", netifs.items[i].name);
    if (out && fclose(out) == 0)
        offer(variables, "UCX_NET_DEVICES", list);
    free(netifs.items);
    free(list);
}

static void take_share(struct variables *variables, const struct cpu_request *step,
                       const json_t *hcas)
{
    json_t *shares = cpus_share(step);
    const json_t *share = json_array_get(shares, variables->request->local_rank);
    const char *cpus = text_of(share, "cpus");
    if (!shares || (cpus && !(variables->setup->cpus = strdup(cpus))))
        variables->failed = true;
    if (json_object_get(share, "memory"))
        variables->setup->memory_node = number_of(share, "memory");
    if (cpus && json_array_size(hcas))
        offer_near_hcas(variables, hcas, json_object_get(share, "hcas"));
    json_decref(shares);
}

static void set_binding(struct variables *variables, const struct serialized_part *part)
{
    struct cpu_request step = {
        .tasks = number_of(part->kind, "tasks"),
        .counts_gpus = json_is_true(json_object_get(part->step, "counts_gpus")),
        .keep_memory = json_is_true(json_object_get(part->step, "keep_memory")),
    };
    offer(variables, "NCCL_IB_HCA", text_of(part->kind, "hcas"));
    step.gpu_count = visible_gpus_order(variables, part->kind, step.gpu_numa);
    const json_t *cpus = json_object_get(part->kind, "cpus");
    const json_t *hcas = json_object_get(part->kind, "without_gpus");
    for (const char *name; step.hca_count < NODE_MAX_NICS &&
                           json_unpack(json_array_get(hcas, step.hca_count), "[s, i]", &name,
                                       &step.hca_numa[step.hca_count]) == 0;)
        step.hca_count++;
    struct node *node = (step.gpu_count || hcas) && cpus ? node_from_json(cpus, NULL) : NULL;
    if (!node)
        return;
    step_cpus_keep(node, variables->request, number_of(part->step, "threads"));
    step.cpus = node->cpus;
    step.cpu_count = node->cpu_count;
    take_share(variables, &step, hcas);
    node_destroy(node);
}

static void set_recording(struct variables *variables, const struct serialized_part *part)
{
    const struct task_request *request = variables->request;
    char job[16], step[16];
    snprintf(job, sizeof job, "%u", request->job_id);
    snprintf(step, sizeof step, "%u", request->step_id);
    char *path = report_path_expand(text_of(part->step, "report"), job, step);
    char *pattern = path ? report_path_quote(path) : NULL;
    if (pattern)
        variables_set(variables, REPORT_VARIABLE, "%s", pattern);
    variables->failed |= !pattern;
    free(path);
    free(pattern);

    int is_ordered = 0, stride = 0, stages = 0;
    json_unpack(json_object_get(part->step, "layout"), "[b, i, i]", &is_ordered, &stride, &stages);
    variables_set(variables, LAYOUT_VARIABLE, "%d %d %d", is_ordered ? part->node_rank : -1, stride,
                  stages);
    if (request->profiler && !variables_chosen(variables, PROFILER_VARIABLE))
        variables_set(variables, PROFILER_VARIABLE, "%s", request->profiler);
}

static int fill_setup(struct variables *variables, const struct serialized_part *part,
                      struct error *error)
{
    char *location = location_encode(&part->location);
    if (!location)
        return error_no_memory(error);
    variables_set(variables, LOCATION_VARIABLE, "%s", location);
    free(location);
    const char *shape = text_of(part->step, "shape");
    if (shape || variables_get(variables, SHAPE_VARIABLE)) /* an inherited one is another step's */
        variables_set(variables, SHAPE_VARIABLE, "%s", shape ? shape : "");
    set_framework_variables(variables, part);
    set_binding(variables, part);
    if (text_of(part->step, "report"))
        set_recording(variables, part);
    set_site_variables(variables, part->step);
    return variables->failed ? error_no_memory(error) : 0;
}

int task_setup_create(struct task_setup *setup, const struct task_request *request,
                      struct error *error)
{
    struct serialized_part part;
    *setup = (struct task_setup){.memory_node = -1};
    int result = serialized_find(request->serialized, request->host, &part, error);
    if (result == 0)
        result = fill_setup(&(struct variables){.request = request, .setup = setup}, &part, error);
    serialized_clear(&part);
    if (result < 0)
        task_setup_clear(setup);
    return result;
}

void task_setup_clear(struct task_setup *setup)
{
    for (int i = 0; i < setup->variable_count; i++)
        free(setup->variables[i]);
    free(setup->variables);
    free(setup->cpus);
    *setup = (struct task_setup){.memory_node = -1};
}
