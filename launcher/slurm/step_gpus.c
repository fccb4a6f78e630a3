#include "launcher/slurm/step_gpus.h"

#include <ctype.h>

#include "topo/base/array.h"

static bool names_gpus(const char *item)
{
    if (!strncmp(item, "gres:", 5) || !strncmp(item, "gres/", 5))
        item += 5;
    return !strncmp(item, "gpu", 3) && strchr(":=,", item[3]);
}

/* Sums a list of [TYPE:]N or, if `named`, the GPUs in one of [gres/]NAME[:TYPE][:N]. */
static int sum_counts(const char *list, bool named)
{
    long sum = 0;
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        const char *number = list + (length = strcspn(list, ","));
        while (number > list && isdigit((unsigned char)number[-1]))
            number--;
        bool counted = number < list + length && (number == list || strchr(":=", number[-1]));
        if (!named || names_gpus(list))
            sum += counted ? MIN(strtol(number, NULL, 10), SHAPE_MAX_RANKS) : 1;
        sum = MIN(sum, SHAPE_MAX_RANKS);
    }
    return (int)sum;
}

/* 0 if the step asks for none by the node or by the task. */
static int64_t asked_on(const struct step_request *request, const struct host *host)
{
    int64_t per_node =
        MAX(sum_counts(request->gpus_per_node, false), sum_counts(request->gres, true));
    int64_t per_task =
        MAX(sum_counts(request->gpus_per_task, false), sum_counts(request->tres_per_task, true));
    int sharers = sum_counts(request->ntasks_per_gpu, false);
    return MAX(MAX(per_node, per_task * host->tasks), sharers ? howmany(host->tasks, sharers) : 0);
}

bool step_gpus_fit(const struct step_request *request, const struct host *host, int hosts)
{
    return MAX(asked_on(request, host), howmany(sum_counts(request->gpus, false), hosts)) <=
           host->job_gpus;
}

/* Where Slurm does not manage GPUs, the user's own list counts. */
static int count_unmanaged(const struct host *host)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int present = host->node ? host->node->gpu_count : 0, listed = visible && *visible;
    for (const char *at = visible; at && *at; at++)
        listed += *at == ',';
    return visible ? MIN(listed, present) : present;
}

bool step_gpus_count(const struct step_request *request, const struct host hosts[], int count,
                     int gpus[])
{
    int total = sum_counts(request->gpus, false), available = 0;
    bool none = request->gres && !strcasecmp(request->gres, "none");
    for (int i = 0; i < count; i++)
        available += hosts[i].job_gpus;
    int share = total < available ? total / count : 0;
    bool certain = total >= available || total % count == 0;
    for (int i = 0; i < count; i++) {
        int64_t asked = total && total >= available ? 0 : MAX(asked_on(request, &hosts[i]), share);
        gpus[i] = asked ? (int)MIN(asked, hosts[i].job_gpus) : hosts[i].job_gpus;
        if (!hosts[i].job_gpus)
            gpus[i] = count_unmanaged(&hosts[i]);
        if (none)
            gpus[i] = 0;
        certain = certain && (hosts[i].job_gpus || hosts[i].node);
    }
    return certain;
}
