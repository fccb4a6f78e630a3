/* The plan as JSON, and for other launchers. */
#include <hwloc.h>

#include "launcher/binding/binding.h"
#include "launcher/binding/cpus.h"
#include "launcher/output/loads.h"
#include "launcher/output/output.h"
#include "launcher/placement/figures.h"
#include "topo/base/array.h"

#define PLAN_VERSION 1
#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

static json_t *known_number(int number)
{
    return number < 0 ? NULL : json_integer(number);
}

static const char *known_text(const char *text)
{
    return *text ? text : NULL;
}

/* Prints `value` after `prefix`, and releases it. */
static int print_value(FILE *out, const char *prefix, json_t *value)
{
    /* json_dumpf() would write each token by itself, which is slower. */
    char *text = value ? json_dumps(value, DUMP_FLAGS) : NULL;
    int result = text && fprintf(out, "%s%s", prefix, text) >= 0 ? 0 : -1;
    json_decref(value);
    free(text);
    return result;
}

static json_t *describe_figures(const struct axis_figures *figures)
{
    return json_pack(
        "{s:i, s:I, s:I, s:I, s:I, s:I, s:s?, s:f}", "groups_across_domains", figures->split_groups,
        "block_crossings", (json_int_t)figures->block_crossings, "leaf_crossings",
        (json_int_t)figures->leaf_crossings, "pod_crossings", (json_int_t)figures->pod_crossings,
        "extra_hops", (json_int_t)figures->extra_hops, "rail_mismatches",
        (json_int_t)figures->rail_mismatches, "busiest_link", known_text(figures->busiest_link),
        "busiest_link_streams", figures->busiest_streams);
}

static json_t *describe_axis(const struct plan *plan, enum axis axis)
{
    struct axis_figures before, after;
    if (figures_measure(plan, axis, true, &before) < 0 ||
        figures_measure(plan, axis, false, &after) < 0)
        return NULL;
    return json_pack("{s:s, s:i, s:i, s:o, s:o}", "axis", figures_axis_name(plan, axis), "size",
                     plan->shape.size[axis], "weight", plan->weights[axis], "before",
                     describe_figures(&before), "after", describe_figures(&after));
}

static json_t *describe_loads(const struct plan *plan, const int *host_of, double cost)
{
    struct loads loads;
    if (loads_measure(plan, host_of, &loads) < 0)
        return NULL;
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f}", "cost", cost, "between_hosts",
                     loads.between_hosts, "between_blocks", loads.between_blocks, "between_leaves",
                     loads.between_leaves, "between_pods", loads.between_pods, "extra_hops",
                     loads.detours, "busiest_host", loads.busiest_host, "busiest_way_up",
                     loads.busiest_way_up);
}

static json_t *describe_traffic(const struct plan *plan)
{
    return json_pack("{s:f, s:o, s:o}", "bytes", matrix_total(&plan->traffic), "before",
                     describe_loads(plan, NULL, plan->cost_before), "after",
                     describe_loads(plan, plan->host_of, plan->cost));
}

static const char *separator(int index)
{
    return index ? ",\n    " : "\n    ";
}

/* Most names need no escapes, and are printed much faster without asking jansson. */
static int print_text(FILE *out, const char *prefix, const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            return print_value(out, prefix, json_string(text));
    fputs_unlocked(prefix, out);
    fputc_unlocked('"', out);
    fputs_unlocked(text, out);
    return fputc_unlocked('"', out) == EOF ? -1 : 0;
}

static int print_host(FILE *out, const struct plan_host *host, const json_t *hcas)
{
    fputs(separator(host->node_rank), out);
    int result = print_text(out, "{\"host\": ", host->name);
    fprintf(out, ", \"node_rank\": %d, \"first_rank\": %d, \"tasks\": %d", host->node_rank,
            host->first_rank, host->tasks);
    if (host->block_name)
        result |= print_text(out, ", \"block\": ", host->block_name);
    if (host->fabric_group >= 0)
        fprintf(out, ", \"pod\": %d, \"leaf\": %d", host->region[1], host->region[0]);
    if (json_is_string(hcas))
        result |= print_text(out, ", \"nccl_ib_hca\": ", json_string_value(hcas));
    fputc('}', out);
    return result;
}

static int print_hosts(FILE *out, const struct plan *plan)
{
    json_t *hcas = NULL;
    int result = 0;
    for (int i = 0; i < plan->host_count && result == 0; i++) {
        const struct plan_host *host = &plan->hosts[plan->order[i]];
        if (!i || !binding_alike(host, &plan->hosts[plan->order[i - 1]])) {
            json_decref(hcas);
            hcas = binding_hca_list(host);
        }
        result = print_host(out, host, hcas);
    }
    json_decref(hcas);
    return result;
}

/* The members of a rank's entry that follow "rank" and "host", as the text of an object. */
static json_t *describe_task(const struct plan *plan, const struct plan_host *host, int task,
                             const json_t *binding)
{
    int count, gpus = host->binding ? host->binding->gpu_count : 0;
    int position = binding_task_gpus(gpus, host->tasks, plan->counts_gpus, task, &count);
    int gpu = -1, nic = -1, rail = -1;
    if (host->binding && count == 1) {
        gpu = host->binding->gpus[position];
        nic = host->binding->nics[position];
        rail = host->binding->rails[position];
    }
    const json_t *near = json_object_get(binding, "hcas");
    if (host->binding && json_array_size(near))
        nic = host->binding
                  ->hcas[json_integer_value(json_array_get(near, task % json_array_size(near)))];
    json_t *entry = json_pack(
        "{s:i, s:o*, s:s*, s:s*, s:o*, s:O*, s:O*}", "local_rank", task, "gpu", known_number(gpu),
        "gpu_bus_id", gpu < 0 ? NULL : known_text(host->node->gpus[gpu].bus_id), "nic",
        nic < 0 ? NULL : known_text(host->node->nics[nic].name), "rail", known_number(rail), "cpus",
        json_object_get(binding, "cpus"), "numa", json_object_get(binding, "memory"));
    char *text = json_dumps(entry, 0);
    json_t *string = json_string_nocheck(text);
    json_decref(entry);
    free(text);
    return string;
}

static json_t *describe_tasks(const struct plan *plan, const struct plan_host *host)
{
    json_t *bindings = cpus_describe(plan, host), *tasks = bindings ? json_array() : NULL;
    for (int task = 0; task < host->tasks; task++)
        json_array_append_new(tasks,
                              describe_task(plan, host, task, json_array_get(bindings, task)));
    json_decref(bindings);
    return tasks;
}

static int print_rank(FILE *out, int rank, const char *host, const json_t *task)
{
    char digits[16], *first = digits + sizeof digits;
    for (int rest = rank; rest || first == digits + sizeof digits; rest /= 10)
        *--first = (char)('0' + rest % 10);
    fputs_unlocked(separator(rank), out);
    fputs_unlocked("{\"rank\": ", out);
    fwrite_unlocked(first, 1, digits + sizeof digits - first, out);
    int result = print_text(out, ", \"host\": ", host);
    fputs_unlocked(", ", out);
    fwrite_unlocked(json_string_value(task) + 1, 1, json_string_length(task) - 1, out);
    return result;
}

/* Hosts that are alike share their tasks' text: building each rank's would take seconds. */
static int print_ranks(FILE *out, const struct plan *plan)
{
    json_t *tasks = NULL;
    int result = 0;
    for (int i = 0; i < plan->run_count && result == 0; i++) {
        const struct run *run = &plan->runs[i];
        const struct plan_host *host = &plan->hosts[run->host];
        if (!i || !binding_alike(host, &plan->hosts[run[-1].host])) {
            json_decref(tasks);
            tasks = describe_tasks(plan, host);
        }
        result = json_array_size(tasks) == (size_t)host->tasks ? 0 : -1;
        for (int step = 0; step < run->count && result == 0; step++)
            result = print_rank(out, run->first_rank + step, host->name,
                                json_array_get(tasks, run->first_task + step));
    }
    json_decref(tasks);
    return result;
}

/* An entry at a time, so that memory does not grow with the ranks. */
int plan_print_json(FILE *out, const void *data)
{
    const struct plan *plan = data;
    enum axis axes[AXIS_COUNT];
    char shape[SHAPE_TEXT_SIZE];
    fprintf(out, "{\n  \"version\": %d", PLAN_VERSION);
    int result =
        print_value(out, ",\n  \"shape\": ",
                    plan->shaped ? json_string(shape_format(&plan->shape, shape)) : json_null());
    fprintf(out, ",\n  \"counts\": \"%s\",\n  \"reordered\": %s,\n  \"warnings\": [",
            plan->counts_gpus ? "gpus" : "tasks", plan->reordered ? "true" : "false");
    for (int i = 0; i < plan->warning_count && result == 0; i++)
        result = print_value(out, i ? ", " : "", json_string(plan->warnings[i].text));
    fputs("],\n  \"axes\": [", out);
    for (int i = 0, count = figures_axes(plan, axes); i < count && result == 0; i++)
        result = print_value(out, separator(i), describe_axis(plan, axes[i]));
    fputs("\n  ]", out);
    if (plan->host_of && result == 0)
        result = print_value(out, ",\n  \"traffic\": ", describe_traffic(plan));
    fputs(",\n  \"hosts\": [", out);
    if (result == 0)
        result = print_hosts(out, plan);
    fputs("\n  ],\n  \"ranks\": [", out);
    if (result == 0)
        result = print_ranks(out, plan);
    fputs("\n  ]\n}\n", out);
    return ferror(out) ? -1 : result;
}

int plan_print_hostfile(FILE *out, const void *data)
{
    const struct plan *plan = data;
    for (int i = 0; i < plan->run_count; i++)
        for (int task = 0; task < plan->runs[i].count; task++)
            fprintf(out, "%s\n", plan->hosts[plan->runs[i].host].name);
    return ferror(out) ? -1 : 0;
}

/* Open MPI numbers cores as hwloc's logical order does, which is the node's. */
static void print_cores(FILE *out, const struct node *node, hwloc_const_bitmap_t cpus,
                        hwloc_bitmap_t cores)
{
    char *list = NULL;
    hwloc_bitmap_zero(cores);
    for (int i = 0; i < node->cpu_count; i++)
        if (hwloc_bitmap_isset(cpus, node->cpus[i].id))
            hwloc_bitmap_set(cores, node->cpus[i].core);
    if (hwloc_bitmap_list_asprintf(&list, cores) >= 0)
        fprintf(out, "%s\n", list);
    free(list);
}

/* A rankfile must bind. An unbound task gets an equal share of the cores, or if they are unknown,
 * one. */
static void print_share(FILE *out, const struct plan_host *host, int task)
{
    const struct node *node = host->node;
    int cores = node && node->cpu_count ? node->cpus[node->cpu_count - 1].core + 1 : host->tasks;
    int share = cores / host->tasks;
    if (share > 1)
        fprintf(out, "%d-%d\n", task * share, (task + 1) * share - 1);
    else
        fprintf(out, "%d\n", task % MAX(cores, 1));
}

int plan_print_rankfile(FILE *out, const void *data)
{
    const struct plan *plan = data;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc(), cores = hwloc_bitmap_alloc();
    int result = cpus && cores ? 0 : -1;
    json_t *bindings = NULL;
    for (int i = 0; i < plan->run_count && result == 0; i++) {
        const struct run *run = &plan->runs[i];
        const struct plan_host *host = &plan->hosts[run->host];
        if (!i || !binding_alike(host, &plan->hosts[run[-1].host])) {
            json_decref(bindings);
            bindings = cpus_describe(plan, host);
        }
        result = bindings ? 0 : -1;
        for (int task = run->first_task; task < run->first_task + run->count; task++) {
            const json_t *list = json_object_get(json_array_get(bindings, task), "cpus");
            fprintf(out, "rank %d=%s slot=", run->first_rank + task - run->first_task, host->name);
            if (list && hwloc_bitmap_list_sscanf(cpus, json_string_value(list)) == 0)
                print_cores(out, host->node, cpus, cores);
            else
                print_share(out, host, task);
        }
    }
    json_decref(bindings);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(cores);
    return ferror(out) ? -1 : result;
}
