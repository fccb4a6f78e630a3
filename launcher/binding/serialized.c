#include "launcher/binding/serialized.h"

#include <unistd.h>

#include "launcher/binding/binding.h"
#include "launcher/binding/cpus.h"
#include "topo/base/array.h"

#define PLAN_VERSION 1
#define MAX_EXAMPLES 64
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII)

json_int_t serialized_digest(const char *resources)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *resources; resources++)
        hash = (hash ^ (uint8_t)*resources) * 16777619U;
    return hash;
}

static json_t *report_path(const struct plan *plan, const char *directory)
{
    const char *report = plan->request.spec->report;
    char here[PATH_MAX];
    if (!*report)
        return json_null();
    if (*report == '/')
        return json_string(report);
    directory = directory ? directory : getcwd(here, sizeof here);
    return directory ? json_sprintf("%s/%s", directory, report) : NULL;
}

static int print_step(FILE *out, const struct plan *plan, const struct serialize_options *options,
                      struct error *error)
{
    const struct policy *policy = plan->request.policy;
    json_t *report = report_path(plan, options->directory);
    if (!report)
        return error_set(error, "the report's path is not UTF-8, or its folder is gone");
    /* A node rank would hang separate one-node torchruns, so only jobs that asked for us get it. */
    bool torchrun = plan->rank_count == plan->host_count && !plan->request.by_default;
    json_t *step =
        json_pack("{s:i, s:i, s:s, s:b, s:b, s:o, s:s*, s:O*, s:i}", "version", PLAN_VERSION,
                  "size", plan->rank_count, "master",
                  options->master_address ? options->master_address : plan->hosts[0].name, "inject",
                  plan->inject, "torchrun", torchrun, "report", report, "nics", policy->nics,
                  "environment", policy->environment, "locked", policy->locked);
    int result = step && json_dumpf(step, out, DUMP_FLAGS) == 0 ? 0 : error_no_memory(error);
    json_decref(step);
    return result;
}

/* PCI addresses, unlike UUIDs, are the same on hosts that are built alike. */
static json_t *describe_gpus(const struct plan *plan, const struct plan_host *host)
{
    json_t *gpus = json_array();
    if (!host->node || !binding_orders_gpus(plan, host->node))
        return gpus;
    for (int i = 0; i < host->binding->gpu_count; i++) {
        int index = host->binding->gpus[i];
        json_array_append_new(gpus, json_pack("[i, s]", index, host->node->gpus[index].bus_id));
    }
    return gpus;
}

/* All that hosts may have in common, as text that the caller frees. */
static char *describe_kind(const struct plan *plan, int index)
{
    const struct plan_host *host = &plan->hosts[index];
    const char *resources = plan->request.hosts[index].resources;
    struct seat seat;
    plan_location(plan, index, &seat);
    seat.host[0] = '\0';
    seat.block = seat.pod = seat.leaf = -1;
    char *seat_text = seat_encode(&seat);
    json_t *kind = json_pack("{s:i, s:o, s:o, s:o, s:s, s:o*}", "tasks", host->tasks, "gpus",
                             describe_gpus(plan, host), "bindings", cpus_describe(plan, host),
                             "hcas", binding_hca_list(host), "seat", seat_text, "resources",
                             resources ? json_integer(serialized_digest(resources)) : NULL);
    char *text = kind ? json_dumps(kind, DUMP_FLAGS) : NULL;
    json_decref(kind);
    free(seat_text);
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
    const char *a_resources = plan->request.hosts[first].resources;
    const char *b_resources = plan->request.hosts[second].resources;
    return oversubscription(plan, a) == oversubscription(plan, b) &&
           (a_resources && b_resources ? !strcmp(a_resources, b_resources)
                                       : a_resources == b_resources) &&
           binding_alike(a, b);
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
        struct seat seat;
        plan_location(plan, i, &seat);
        fprintf(out, "%s %d %d %d %d %d\t", seat.host, kinds[i], plan->hosts[i].node_rank,
                seat.block, seat.pod, seat.leaf);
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

/* Reads the five numbers of a host's entry, which is whole if a tab ends it. */
static int parse_host(const char *serialized, const char *host, int numbers[5])
{
    char key[sizeof((struct seat *)0)->host + 2];
    snprintf(key, sizeof key, "\t%s ", host);
    const char *hosts = strstr(serialized, "\t\t");
    char *at = hosts ? strstr(hosts, key) : NULL;
    if (!at)
        return -1;
    at += strlen(key);
    for (int i = 0; i < 5; i++) {
        const char *start = at;
        long number = strtol(start, &at, 10);
        if (at == start || number < -1 || number > SHAPE_MAX_RANKS)
            return -1;
        numbers[i] = (int)number;
    }
    return *at == '\t' ? 0 : -1;
}

int serialized_find(const char *serialized, const char *host, struct part *part,
                    struct error *error)
{
    int numbers[5];
    *part = (struct part){.step = parse_field(serialized, 0)};
    if (json_integer_value(json_object_get(part->step, "version")) != PLAN_VERSION)
        return error_set(error, "the plan is damaged, or from another release of coll-topo");
    if (parse_host(serialized, host, numbers) < 0)
        return error_set(error, "%s is not in the plan", host);
    part->kind = parse_field(serialized, 1 + numbers[0]);
    const char *seat = json_string_value(json_object_get(part->kind, "seat"));
    if (!seat)
        return error_set(error, "the plan for %s is damaged", host);
    if (seat_decode(&part->seat, seat, error) < 0)
        return -1;
    snprintf(part->seat.host, sizeof part->seat.host, "%s", host);
    part->node_rank = numbers[1];
    part->seat.block = numbers[2];
    part->seat.pod = numbers[3];
    part->seat.leaf = numbers[4];
    return 0;
}

void serialized_clear(struct part *part)
{
    json_decref(part->step);
    json_decref(part->kind);
}
