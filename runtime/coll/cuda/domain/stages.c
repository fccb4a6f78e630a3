/* The buffers through which data crosses between domains. */
#include <unistd.h>

#include "runtime/coll/cuda/domain/survey.h"
#include "topo/base/array.h"

static size_t stages_bytes(const struct domain *domain)
{
    return roundup(domain->stage_bytes * 2 * STAGE_COUNT, (size_t)sysconf(_SC_PAGESIZE));
}

/* Direct exchanges go from every domain to every other, which only a fabric without
 * oversubscription carries as fast as the host's rings in leaf order. */
static bool crosses_thin_uplinks(const struct hierarchy *hierarchy)
{
    bool several_leaves = false, thin = false;
    for (int host = 0; host < hierarchy->host_count; host++) {
        const struct labels *location = &hierarchy->hosts[host].location;
        several_leaves |= location->leaf != hierarchy->hosts->location.leaf;
        thin |= location->oversubscription > 1;
    }
    return several_leaves && thin;
}

/* A kernel must see what a NIC wrote: the GPU either orders that itself, or a wait can flush it. */
static int order_remote_writes(struct domain *domain, const struct gpu *gpu, struct error *error)
{
    if (gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
        CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER)
        return 0;
    if (!gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES))
        return error_set(error, "its GPU cannot order a NIC's writes");
    domain->direct_wait_flags = CU_STREAM_WAIT_VALUE_FLUSH;
    return 0;
}

static int create_direct(struct survey *survey, struct error *error)
{
    struct domain *domain = survey->domain;
    size_t bytes = stages_bytes(domain), page = (size_t)sysconf(_SC_PAGESIZE);
    int fd;
    if (!survey->domain->grid->columns_apart)
        return -1;
    if (!gpu_attribute(survey->gpu, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED))
        return error_set(error, "its driver offers no dma-buf");
    if (!(domain->direct_counts = calloc(domain->grid->domains, 4 * sizeof(size_t))))
        return error_no_memory(error);
    if (order_remote_writes(domain, survey->gpu, error) ||
        DRIVER_CALL(error, cuMemAlloc, &domain->direct_allocation, bytes + page))
        return -1;
    CUdeviceptr base = domain->direct.base = roundup(domain->direct_allocation, page);
    if (DRIVER_CALL(error, cuMemGetHandleForAddressRange, &fd, base, bytes,
                    CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0))
        return -1;
    int result = team_register(survey->group, (void *)base, bytes, fd, error);
    domain->direct.registered = result == 0;
    close(fd);
    return result;
}

static void deregister(struct stages *stages, ct_group *group)
{
    if (stages->registered)
        team_deregister(group, (void *)stages->base);
    *stages = (struct stages){0};
}

static void release_direct(struct domain *domain, ct_group *group)
{
    deregister(&domain->direct, group);
    if (domain->direct_allocation)
        driver.cuMemFree(domain->direct_allocation);
    free(domain->direct_counts);
    domain->direct_allocation = 0;
    domain->direct_counts = NULL;
}

int stages_set_up(struct survey *survey)
{
    struct domain *domain = survey->domain;
    ct_group *group = survey->group;
    struct error error, cause = {""};
    if (domain->grid->domains == 1)
        return 0;
    void *pinned = gpu_pin(stages_bytes(domain), &error);
    if (!pinned)
        return survey_fail(survey, error.text);
    domain->pinned.base = (CUdeviceptr)pinned;
    domain->pinned.registered = team_register(group, pinned, stages_bytes(domain), -1, &error) == 0;

    if (!team_registers_memory(group) || !domain->options.rdma ||
        domain->grid->domains > MAX_DOMAIN || crosses_thin_uplinks(survey->hierarchy))
        return 0;
    struct report report = {.ok = create_direct(survey, &cause) == 0};
    int result =
        survey_report(survey, report, &cause, "GPU data reaches the NICs through host memory");
    if (result || !survey_all_ok(survey))
        release_direct(domain, group);
    return result;
}

void stages_release(struct domain *domain, ct_group *group)
{
    void *pinned = (void *)domain->pinned.base;
    release_direct(domain, group);
    deregister(&domain->pinned, group);
    if (pinned)
        driver.cuMemFreeHost(pinned);
}
