#include "runtime/coll/cuda/domain/domain.h"

#include "runtime/coll/cuda/domain/survey.h"
#include "topo/base/array.h"

#define STAGES_PER_SLOT 8

static int agree_on_options(struct survey *survey, const struct device_options *options)
{
    struct domain *domain = survey->domain;
    struct error error;
    domain->options = *options;
    struct call call = {.collective = BROADCAST,
                        .type = CT_UINT8,
                        .count = sizeof domain->options,
                        .input = &domain->options,
                        .output = &domain->options};
    if (team_submit(survey->group, &call, NULL, &error) != CT_OK)
        return survey_fail(survey, error.text);
    /* However large the group, a stage holds a vector for each rank. */
    size_t stage = MAX(domain->options.slot_bytes / STAGES_PER_SLOT, survey->size * VECTOR_BYTES);
    domain->stage_bytes = roundup(stage, INBOX_STRIDE);
    domain->slot_bytes = domain->stage_bytes * STAGES_PER_SLOT;
    return 0;
}

/* The plan lists a host's GPUs in the order of their rails. A rank that sees too few of them goes
 * by its own place on the host. */
static rail_mask own_rails(const struct survey *survey)
{
    const struct hierarchy *hierarchy = survey->hierarchy;
    int gpus, ranks = hierarchy->hosts[hierarchy->host_of[survey->rank]].count;
    if (DRIVER_CALL(NULL, cuDeviceGetCount, &gpus) == 0 && gpus >= ranks &&
        !survey->domain->shares_gpus)
        return rails_of_gpu(survey->gpu->ordinal, gpus, hierarchy->rail_count);
    return rails_of_gpu(hierarchy->local_of[survey->rank], ranks, hierarchy->rail_count);
}

static void describe(const struct domain *domain)
{
    const struct grid *grid = domain->grid;
    say("CUDA: %d x %d ranks (domains x width)%s%s%s%s", grid->domains, grid->width,
        domain->spans_hosts ? ", fabric handles" : "", domain->multicast.mapped ? ", NVLS" : "",
        domain->shares_gpus ? ", shared GPUs" : "",
        domain->direct.base ? ", GPUDirect RDMA" : (domain->pinned.base ? ", staging" : ""));
}

static int set_up(struct survey *survey, const struct device_options *options)
{
    struct domain *domain = survey->domain;
    if (!domain || !survey->reports ||
        !(domain->flat = grid_create(survey->hierarchy, survey->rank, NULL, NULL)))
        return survey_fail(survey, "out of memory");
    if (agree_on_options(survey, options) || windows_set_up(survey) || multicast_set_up(survey) ||
        stages_set_up(survey))
        return -1;
    domain->grid->subset.rails = own_rails(survey);
    if (survey->rank == 0 && survey->group->runner.verbose)
        describe(domain);
    return 0;
}

struct domain *domain_create(ct_group *group, struct gpu *gpu, const struct device_options *options)
{
    struct survey survey = {
        .group = group,
        .hierarchy = group->members.hierarchy,
        .rank = group->members.rank,
        .size = group->members.size,
        .gpu = gpu,
        .domain = calloc(1, sizeof *survey.domain),
        .reports = calloc(group->members.size, sizeof *survey.reports),
    };
    if (set_up(&survey, options)) {
        domain_destroy(survey.domain, group, gpu);
        survey.domain = NULL;
    }
    free(survey.reports);
    return survey.domain;
}

void domain_destroy(struct domain *domain, ct_group *group, struct gpu *gpu)
{
    if (!domain)
        return;
    stages_release(domain, group);
    multicast_release(domain, gpu);
    for (int column = 0; column < MAX_DOMAIN; column++)
        mapping_release(&domain->windows[column]);
    grid_destroy(domain->grid);
    grid_destroy(domain->flat);
    free(domain);
}

void domain_barrier(struct domain *domain, struct gpu *gpu, const bool *peers)
{
    int own = domain->grid->column;
    struct barrier_arguments barrier = {.inbox = domain->windows[own].address};
    for (int column = 0; column < domain->grid->width; column++)
        if (column != own && (!peers || peers[column]))
            barrier.peers[barrier.count++] = (struct barrier_peer){
                .signal = domain->windows[column].address + own * INBOX_STRIDE,
                .word = column * INBOX_STRIDE,
                .epoch = ++domain->epochs[column],
            };
    gpu_barrier(gpu, &barrier);
}
