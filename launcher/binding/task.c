#include "launcher/binding/task.h"

#include "launcher/binding/gpu_list.h"
#include "launcher/binding/serialized.h"
#include "topo/base/array.h"

/* Below Linux's ephemeral ports and PyTorch's own default, and above Slurm's usual MPI ports. */
#define FIRST_PORT 20000
#define PORT_COUNT 9001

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
        variables_get(variables, "COLL_TOPO_RANK") && variables_get(variables, SEAT_VARIABLE);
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

static void set_ranks(struct variables *variables, const struct part *part)
{
    const struct task_request *request = variables->request;
    char port[16];
    /* The steps of a job differ, and so do the first hundred steps of neighbouring jobs. */
    snprintf(port, sizeof port, "%d",
             FIRST_PORT + (int)((request->job_id * UINT64_C(101) + request->step_id) % PORT_COUNT));
    variables_set(variables, "COLL_TOPO_RANK", "%d", request->rank);
    variables_set(variables, "COLL_TOPO_SIZE", "%d", number_of(part->step, "size"));
    offer_number(variables, "RANK", request->rank);
    offer_number(variables, "LOCAL_RANK", request->local_rank);
    offer_number(variables, "WORLD_SIZE", number_of(part->step, "size"));
    offer_number(variables, "LOCAL_WORLD_SIZE", number_of(part->kind, "tasks"));
    offer_number(variables, "NODE_RANK", part->node_rank);
    const char *master_address = offer(variables, "MASTER_ADDR", text_of(part->step, "master"));
    const char *master_port = offer(variables, "MASTER_PORT", port);
    if (!json_is_true(json_object_get(part->step, "torchrun")))
        return;
    /* torchrun takes its options' defaults from these. */
    offer_number(variables, "PET_NODE_RANK", part->node_rank);
    offer(variables, "PET_MASTER_ADDR", master_address);
    offer(variables, "PET_MASTER_PORT", master_port);
}

static void set_site_variables(struct variables *variables, const json_t *step)
{
    int locked = number_of(step, "locked");
    const char *name, *nics = text_of(step, "nics");
    json_t *value, *environment = json_object_get(step, "environment");
    json_object_foreach (environment, name, value)
        if (json_is_string(value) &&
            (locked & LOCK_ENVIRONMENT || !variables_chosen(variables, name)))
            variables_set(variables, name, "%s", json_string_value(value));
    bool users_nics = variables_get(variables, NICS_VARIABLE);
    if (users_nics ? locked & LOCK_NICS : nics != NULL)
        variables_set(variables, NICS_VARIABLE, "%s", nics ? nics : "");
}

static void set_binding(struct variables *variables, const json_t *kind)
{
    const struct task_request *request = variables->request;
    const json_t *probed = json_object_get(kind, "resources");
    bool same_resources = !probed || !request->resources ||
                          json_integer_value(probed) == serialized_digest(request->resources);
    if (!same_resources)
        return;
    offer(variables, "NCCL_IB_HCA", text_of(kind, "hcas"));
    if (!gpu_list_set(variables, json_object_get(kind, "gpus")))
        return;
    const json_t *binding = json_array_get(json_object_get(kind, "bindings"), request->local_rank);
    if (text_of(binding, "cpus") && !(variables->setup->cpus = strdup(text_of(binding, "cpus"))))
        variables->failed = true;
    if (json_object_get(binding, "memory"))
        variables->setup->memory_node = number_of(binding, "memory");
}

static int fill_setup(struct variables *variables, const struct part *part, struct error *error)
{
    char *seat = seat_encode(&part->seat);
    if (!seat)
        return error_no_memory(error);
    variables_set(variables, SEAT_VARIABLE, "%s", seat);
    free(seat);
    set_ranks(variables, part);
    set_binding(variables, part->kind);
    set_site_variables(variables, part->step);
    if (text_of(part->step, "report"))
        variables_set(variables, "COLL_TOPO_REPORT", "%s", text_of(part->step, "report"));
    variables->setup->inject = json_is_true(json_object_get(part->step, "inject"));
    return variables->failed ? error_no_memory(error) : 0;
}

int task_setup_create(struct task_setup *setup, const struct task_request *request,
                      struct error *error)
{
    struct part part;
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
