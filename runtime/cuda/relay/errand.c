#include "runtime/cuda/relay/errand.h"

#include "runtime/cuda/relay/backoff.h"

void errand_run_part(ct_group *group, const struct errand *errand)
{
    group_run_part(group, &errand->whole, &errand->part, errand->team);
}

static void await_stream(const struct handshake *handshake, uint32_t ticket,
                         const struct health *health)
{
    int64_t since = clock_now();
    while (!has_reached(&handshake->posted, ticket) && health_status(health) == CT_OK)
        back_off(since);
}

static ct_status do_errand(void *argument)
{
    const struct errand *errand = argument;
    ct_group *group = errand->owner->group;
    struct gpu_flags *flags = errand->owner->gpu->flags;
    await_stream(&flags->errands, errand->ticket, &group->health);
    if (errand->run && health_status(&group->health) == CT_OK)
        errand->run(group, errand);
    if (errand->clean_up)
        errand->clean_up(errand);
    ct_status status = health_status(&group->health);
    if (status != CT_OK)
        atomic_store(&flags->aborted, 1);
    atomic_store(&flags->errands.released, errand->ticket);
    return status;
}

uint32_t errands_post(struct errands *errands, const struct errand *errand, ct_request **request)
{
    struct gpu *gpu = errands->gpu;
    struct handshake *handshake = &gpu->flags->errands;
    uint32_t ticket = errands->last_ticket + 1;
    if (gpu->failed && !errand->clean_up)
        return ticket;
    for (int64_t since = clock_now(); !has_reached(&handshake->released, ticket - ERRAND_CAPACITY);)
        back_off(since);

    struct errand *kept = &errands->ring[ticket % ERRAND_CAPACITY];
    *kept = *errand;
    kept->owner = errands;
    kept->ticket = ticket;
    gpu_post(gpu, handshake, ticket);
    if (group_defer(errands->group, do_errand, kept, gpu->failed ? NULL : request,
                    gpu->failed ? &(struct error){""} : &gpu->error) == CT_OK)
        errands->last_ticket = ticket;
    else
        gpu->failed = true;
    return ticket;
}

void errands_await(struct errands *errands, uint32_t ticket, unsigned wait_flags)
{
    gpu_await(errands->gpu, &errands->gpu->flags->errands, ticket, wait_flags);
    gpu_latch(errands->gpu);
}

bool errands_pending(const struct errands *errands)
{
    return !has_reached(&errands->gpu->flags->errands.released, errands->last_ticket);
}
