#include "launcher/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "topo/base/array.h"

void plan_warn(struct plan *plan, const char *format, ...)
{
    if (plan->warning_count == PLAN_MAX_WARNINGS)
        return;
    struct error *warning = &plan->warnings[plan->warning_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning->text, sizeof warning->text, format, arguments);
    va_end(arguments);
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->hosts);
    free(plan->order);
    free(plan->runs);
    matrix_clear(&plan->traffic);
    free(plan->host_of);
    free(plan->leaf_detours);
    free(plan->bindings);
    free(plan);
}

void plan_location(const struct plan *plan, int index, struct location *location)
{
    const struct plan_host *host = &plan->hosts[index];
    *location = (struct location){.block = host->block, .pod = -1, .leaf = -1};
    snprintf(location->host, sizeof location->host, "%s", host->name);
    location->position = plan->has_detours ? host->position : 0;
    if (host->fabric_group >= 0) {
        location->leaf = host->region[0];
        location->pod = host->region[1];
        location->oversubscription =
            plan->request.fabric->groups[host->fabric_group].oversubscription;
    }
    location->rail_count = plan->rail_count;
    for (int i = 0; host->binding && i < plan->rail_count; i++) {
        if (host->binding->rail_nics[i] < 0)
            continue;
        const struct nic *nic = &host->node->nics[host->binding->rail_nics[i]];
        struct location_rail *rail = &location->rails[i];
        snprintf(rail->interface, sizeof rail->interface, "%s", nic->interface);
        snprintf(rail->device, sizeof rail->device, "%s", nic->name);
        rail->port = MAX(nic->port, 1);
    }
}
