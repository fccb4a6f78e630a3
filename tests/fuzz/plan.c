/* The input is a line of SPEC, a line with a digit of tasks for each host, and a fabric. */
#include "launcher/binding/task.h"
#include "launcher/output/output.h"
#include "launcher/planner.h"
#include "tests/fuzz/fuzz.h"

#define MAX_HOSTS 24

static void use_plan(const struct plan *plan)
{
    uint32_t seen = 0;
    for (int slot = 0; slot < plan->host_count; slot++)
        seen |= 1U << plan->order[slot];
    assert(seen + 1 == 1U << plan->host_count && plan->order[0] == 0);
    assert(plan->reordered ? plan->cost < plan->cost_before : plan->cost == plan->cost_before);

    FILE *out = fopen("/dev/null", "w");
    assert(out && plan_explain(plan, out) == 0 && plan_print_svg(out, plan) == 0);
    plan_print_json(out, plan); /* fails for names that are not UTF-8 */
    fclose(out);

    char *serialized = plan_serialize(plan, NULL, NULL);
    struct task_setup setup = {0};
    struct task_request request = {.serialized = serialized, .host = "n0"};
    assert(!serialized || task_setup_create(&setup, &request, NULL) == 0);
    task_setup_clear(&setup);
    free(serialized);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), *rest = text, names[MAX_HOSTS][16];
    const char *spec_text = strsep(&rest, "\n"), *tasks = strsep(&rest, "\n");
    struct spec spec;
    if (rest && spec_parse(&spec, spec_text, NULL) == 0) {
        struct request_host hosts[MAX_HOSTS];
        struct fabric *fabric = fabric_parse(rest, "fabric", NULL);
        struct plan_request request = {.hosts = hosts, .fabric = fabric, .spec = &spec};
        for (int i = 0; i < MAX_HOSTS && tasks[i]; i++, request.host_count++) {
            snprintf(names[i], sizeof names[i], "n%d", i);
            hosts[i] = (struct request_host){.name = names[i], .tasks = tasks[i] & 7};
        }
        struct plan *plan = plan_create(&request, NULL, NULL);
        if (plan)
            use_plan(plan);
        plan_destroy(plan);
        fabric_destroy(fabric);
    }
    free(text);
    return 0;
}
