#include "launcher/binding/serialized.h"

#include <unistd.h>

#include "launcher/binding/binding.h"
#include "launcher/binding/cpus.h"
#include "launcher/binding/serialized_host.h"
#include "topo/base/array.h"
#include "topo/base/recording.h"

#define PLAN_VERSION 3
#define MAX_EXAMPLES 64
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII)

json_t *plan_report_pattern(const struct plan *plan, const struct serialize_options *options)
{
    const char *report =
        *plan->request.spec->report ? plan->request.spec->report : options->site_report;
    char here[PATH_MAX];
    if (!report)
        return json_null();
    if (*report == '/')
        return json_string(report);
    const char *directory = options->directory ? options->directory : getcwd(here, sizeof here);
    char *quoted = directory ? report_path_quote(directory) : NULL;
    json_t *pattern = quoted ? json_sprintf("%s/%s", quoted, report) : NULL;
    free(quoted);
    return pattern;
}

/* What the diagnosis needs: whether hosts have an order, and the stride and number of stages. */
static json_t *describe_layout(const struct plan *plan)
{
    bool has_stages = plan->shaped && plan->shape.size[AXIS_PP] > 1;
    return json_pack("[b, i, i]", plan->may_order,
                     has_stages ? shape_stride(&plan->shape, AXIS_PP) : 1,
                     has_stages ? plan->shape.size[AXIS_PP] : plan->shaped || plan->host_of);
}

/* The factors of the shape, the fastest first, with those of size 1. */
static json_t *describe_shape(const struct shape *shape)
{
    char text[SHAPE_TEXT_SIZE] = "";
    for (int i = 0, used = 0; i < shape->factor_count; i++)
        used += snprintf(text + used, sizeof text - used, "%s%s=%d", i ? "," : "",
                         axis_names[shape->factors[i]], shape->size[shape->factors[i]]);
    return json_string(text);
}

static int print_step(FILE *out, const struct plan *plan, const struct serialize_options *options,
                      struct error *error)
{
    const struct policy *policy = plan->request.policy;
    json_t *report = plan_report_pattern(plan, options);
    if (!report)
        return error_set(error, "the report's path is not UTF-8, or its folder is gone");
    json_t *step = json_pack(
        "{s:i, s:i, s:i, s:s, s:i, s:b, s:b, s:i, s:o, s:s*, s:O*, s:i}", "version", PLAN_VERSION,
        "size", plan->rank_count, "hosts", plan->host_count, "master",
        options->master_address ? options->master_address : plan->hosts[0].name, "variables",
        plan->env ? options->variables : 0, "counts_gpus", plan->counts_gpus, "keep_memory",
        plan->request.keep_memory, "threads", options->threads_per_core, "report", report, "nics",
        policy->nics, "environment", policy->environment, "locked", policy->locked);
    if (json_is_string(json_object_get(step, "report")))
        json_object_set_new(step, "layout", describe_layout(plan));
    if (plan->shaped)
        json_object_set_new(step, "shape", describe_shape(&plan->shape));
    int result = step && json_dumpf(step, out, DUMP_FLAGS) == 0 ? 0 : error_no_memory(error);
    json_decref(step);
    return result;
}

/* [id, NUMA node, device minor] of each, in the planned order. UUIDs would differ on every host. */
static json_t *describe_gpus(const struct plan *plan, int index)
{
    const struct plan_host *host = &plan->hosts[index];
    const uint8_t *ids = plan->request.hosts[index].gpu_ids;
    json_t *gpus = json_array();
    if (!host->node || !binding_orders_gpus(plan, host->node))
        return gpus;
    for (int i = 0; i < host->binding->gpu_count; i++) {
        int at = host->binding->gpus[i];
        const struct gpu *gpu = &host->node->gpus[at];
        json_array_append_new(gpus,
                              json_pack("[i, i, i]", ids ? ids[at] : at, gpu->numa, gpu->minor));
    }
    return gpus;
}

/* A node file of only the CPUs. Which of them the step has is known only on the host. */
static json_t *describe_cpus(const struct plan *plan, const struct plan_host *host)
{
    if (!cpus_planned(plan, host))
        return NULL;
    return node_to_json(
        &(struct node){.cpus = host->node->cpus, .cpu_count = host->node->cpu_count});
}

/* For tasks without GPUs. Ranks that keep to different rails must be able to reach each other. */
static json_t *describe_choice_of_hcas(const struct plan *plan, const struct plan_host *host)
{
    if (!cpus_without_gpus(plan, host))
        return NULL;
    return plan->rails_joined ? binding_hca_names(host) : json_array();
}

/* All that hosts may have in common, as text that the caller frees. */
static char *describe_kind(const struct plan *plan, int index)
{
    const struct plan_host *host = &plan->hosts[index];
    struct location location;
    plan_location(plan, index, &location);
    location.host[0] = '\0';
    location.block = location.pod = location.leaf = -1;
    location.position = 0;
    char *location_text = location_encode(&location);
    bool amd = host->node && host->node->gpu_count && host->node->gpus[0].amd;
    json_t *kind = json_pack(
        "{s:i, s:o*, s:o*, s:o, s:b, s:o*, s:o, s:s}", "tasks", host->tasks, "amd",
        amd ? json_true() : NULL, "without_gpus", describe_choice_of_hcas(plan, host), "gpus",
        describe_gpus(plan, index), "managed", plan->request.hosts[index].gpu_ids != NULL, "cpus",
        describe_cpus(plan, host), "hcas", binding_hca_list(host), "location", location_text);
    char *text = kind ? json_dumps(kind, DUMP_FLAGS) : NULL;
    json_decref(kind);
    free(location_text);
    return text;
}

/* Returns the kind's number, and prints it if it is new. */
static int print_kind(FILE *out, json_t *numbers, const char *kind)
{
    int number = (int)json_object_size(numbers);
    json_t *known = json_object_get(numbers, kind);
    if (known)
        return (int)json_integer_value(known);
    fprintf(out, "\t%s", kind);
    return json_object_set_new_nocheck(numbers, kind, json_integer(number)) < 0 ? -1 : number;
}

static double oversubscription(const struct plan *plan, const struct plan_host *host)
{
    return host->fabric_group < 0
               ? 0
               : plan->request.fabric->groups[host->fabric_group].oversubscription;
}

static bool same_kind(const struct plan *plan, int first, int second)
{
    const struct plan_host *a = &plan->hosts[first], *b = &plan->hosts[second];
    const uint8_t *a_ids = plan->request.hosts[first].gpu_ids;
    const uint8_t *b_ids = plan->request.hosts[second].gpu_ids;
    return oversubscription(plan, a) == oversubscription(plan, b) && binding_alike(a, b) &&
           cpus_without_gpus(plan, a) == cpus_without_gpus(plan, b) &&
           (a_ids && b_ids && a->node ? !memcmp(a_ids, b_ids, a->node->gpu_count)
                                      : !a_ids == !b_ids);
}

/* Describing a host is slow, so it is first compared with a host of each of the first kinds. */
static int print_kinds(FILE *out, const struct plan *plan, int *kinds)
{
    json_t *numbers = json_object();
    int examples[MAX_EXAMPLES], example_count = 0, result = 0;
    for (int i = 0; i < plan->host_count && result == 0; i++) {
        int example = 0;
        while (example < example_count && !same_kind(plan, i, examples[example]))
            example++;
        if (example < example_count) {
            kinds[i] = kinds[examples[example]];
            continue;
        }
        char *kind = describe_kind(plan, i);
        if (!kind || (kinds[i] = print_kind(out, numbers, kind)) < 0)
            result = -1;
        free(kind);
        if (example_count < MAX_EXAMPLES)
            examples[example_count++] = i;
    }
    json_decref(numbers);
    return result;
}

static int print_hosts(FILE *out, const struct plan *plan, struct error *error)
{
    int *kinds = calloc(plan->host_count, sizeof *kinds);
    int result = kinds ? print_kinds(out, plan, kinds) : -1;
    fputs("\t\t", out);
    for (int i = 0; i < plan->host_count && result == 0; i++) {
        struct location location;
        plan_location(plan, i, &location);
        fprintf(out, "%s %d %d %d %d %d %d\t", location.host, kinds[i], plan->hosts[i].node_rank,
                location.block, location.pod, location.leaf, location.position);
    }
    free(kinds);
    return result < 0 ? error_no_memory(error) : 0;
}

char *plan_serialize(const struct plan *plan, const struct serialize_options *options,
                     struct error *error)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) {
        error_no_memory(error);
        return NULL;
    }
    int result = print_step(out, plan, options ? options : &(struct serialize_options){0}, error);
    if (result == 0)
        result = print_hosts(out, plan, error);
    if ((ferror(out) | fclose(out)) && result == 0)
        result = error_no_memory(error);
    if (result == 0)
        return text;
    free(text);
    return NULL;
}

static json_t *parse_field(const char *serialized, int index)
{
    for (; serialized && index > 0; index--)
        serialized = (serialized = strchr(serialized, '\t')) ? serialized + 1 : NULL;
    return serialized ? json_loadb(serialized, strcspn(serialized, "\t"), 0, NULL) : NULL;
}

int serialized_find(const char *serialized, const char *host, struct serialized_part *part,
                    struct error *error)
{
    struct serialized_host entry;
    *part = (struct serialized_part){.step = parse_field(serialized, 0)};
    if (json_integer_value(json_object_get(part->step, "version")) != PLAN_VERSION)
        return error_set(error, "the plan is damaged, or from another release of coll-topo");
    if (serialized_host_find(serialized, host, &entry) < 0)
        return error_set(error, "%s is not in the plan", host);
    part->kind = parse_field(serialized, 1 + entry.kind);
    const char *location = json_string_value(json_object_get(part->kind, "location"));
    if (!location)
        return error_set(error, "the plan for %s is damaged", host);
    if (location_decode(&part->location, location, error) < 0)
        return -1;
    snprintf(part->location.host, sizeof part->location.host, "%s", host);
    part->node_rank = entry.node_rank;
    part->location.block = entry.block;
    part->location.pod = entry.pod;
    part->location.leaf = entry.leaf;
    part->location.position = entry.position;
    return 0;
}

void serialized_clear(struct serialized_part *part)
{
    json_decref(part->step);
    json_decref(part->kind);
}
