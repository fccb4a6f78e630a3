#include "runtime/adapters/mpi/serve/serve.h"

#include <sched.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/gpu.h"
#include "runtime/adapters/mpi/serve/loader.h"
#include "runtime/adapters/mpi/serve/shortcut.h"
#include "runtime/adapters/mpi/serve/transfer.h"

/* Below this, asking all ranks where their buffers are costs more than serving gains. */
#define SMALL_BYTES ((size_t)16 << 10)
#define LONGEST_GPU_PAUSE 1023

/* Polled together with the bits of enum location. */
enum {
    USES_COPY = 8,
    LACKS_MEMORY = 16
};

static int raise_runtime_error(const struct transfer *transfer)
{
    return local_raise(transfer->comm->handle, ct.last_error());
}

/* The other ranks are already in the call, and must not wait for this one. */
static void abandon(const struct transfer *transfer, const char *reason)
{
    ct.group_abort(transfer->comm->team->group, reason);
}

static int run_on_host(const struct transfer *transfer)
{
    mpi_handle comm = transfer->comm->handle;
    int status = transfer->input.copy ? region_convert(&transfer->input, PACK, comm) : MPI_SUCCESS;
    if (status != MPI_SUCCESS) {
        abandon(transfer, "the MPI library could not pack its datatype");
        return status;
    }
    if (transfer_start(transfer, NULL) != CT_OK)
        return raise_runtime_error(transfer);
    return transfer->output.copy ? region_convert(&transfer->output, UNPACK, comm) : MPI_SUCCESS;
}

static int run_on_gpu(const struct transfer *transfer)
{
    ct_request *request;
    ct_options options = {.request = &request, .memory = CT_CUDA_MEMORY};
    if (transfer_start(transfer, &options) != CT_OK)
        return raise_runtime_error(transfer);
    while (!ct.test(request)) {
        local_progress(0);
        sched_yield();
    }
    return ct.wait(request) == CT_OK ? MPI_SUCCESS : raise_runtime_error(transfer);
}

static unsigned region_facts(const struct region *region, bool near_gpus)
{
    if (!region->bytes)
        return 0;
    return (near_gpus ? gpu_locate(region->start) : IN_HOST) | (region->copy ? USES_COPY : 0);
}

/* MPI lets ranks differ in where their buffers are, so only a poll can tell. After each that finds
 * GPU memory the next ones are left out, ever more of them, to spare programs that always use it.
 */
static enum verdict poll_ranks(struct communicator *comm, const struct transfer *transfer,
                               bool staged, int *status)
{
    const struct team *team = comm->team;
    uint8_t facts = region_facts(&transfer->input, team->near_gpus) |
                    region_facts(&transfer->output, team->near_gpus) | (staged ? 0 : LACKS_MEMORY);
    if (ct.allreduce(team->group, &facts, &facts, 1, CT_UINT8, CT_OR, NULL) != CT_OK) {
        *status = raise_runtime_error(transfer);
        return SERVE;
    }
    bool all_cuda = facts == IN_CUDA && team->cuda;
    if (facts & (IN_CUDA | IN_UNKNOWN) && !all_cuda) {
        comm->gpu_calls_left = comm->gpu_pause;
        if (comm->gpu_pause < LONGEST_GPU_PAUSE && !mpi_options.eager)
            comm->gpu_pause = 2 * comm->gpu_pause + 1;
        return PASS_GPU;
    }
    comm->gpu_pause = 0;
    if (facts & LACKS_MEMORY)
        return PASS_NO_MEMORY;
    *status = all_cuda ? run_on_gpu(transfer) : run_on_host(transfer);
    return SERVE;
}

static enum verdict weigh_gpu_poll(struct communicator *comm, const struct transfer *transfer)
{
    if (transfer->bytes && transfer->bytes < SMALL_BYTES && !comm->team->cuda && !mpi_options.eager)
        return PASS_SMALL_NEAR_GPU;
    if (comm->gpu_calls_left == 0)
        return SERVE;
    comm->gpu_calls_left--;
    return PASS_GPU;
}

static enum verdict serve_transfer(struct communicator *comm, struct transfer *transfer,
                                   int *status)
{
    bool may_be_gpu = comm->team->near_gpus && transfer->call->kind != MPI_CALL_BARRIER;
    enum verdict verdict = may_be_gpu ? weigh_gpu_poll(comm, transfer) : SERVE;
    if (verdict != SERVE)
        return verdict;
    comm->team->waiting_since = 0;
    bool staged = transfer_stage(transfer);
    if (may_be_gpu || transfer->bytes >= HUGE_BYTES) {
        verdict = poll_ranks(comm, transfer, staged, status);
    } else if (staged) {
        *status = run_on_host(transfer);
    } else {
        abandon(transfer, "out of memory");
        *status = local_raise(comm->handle, "no memory to pack the data of an MPI collective");
    }
    if (transfer->input.copy || transfer->output.copy) {
        free(transfer->input.copy);
        free(transfer->output.copy);
    }
    return verdict;
}

enum verdict serve_call(const struct mpi_call *call, int *status)
{
    struct communicator *comm;
    struct transfer transfer;
    ct_status result;
    enum verdict verdict = communicator_find(handle_clean(call->comm), &comm);
    if (verdict == PASS_NO_MEMORY) {
        *status = local_raise(handle_clean(call->comm), "no memory for a communicator's state");
        return SERVE;
    }
    if (verdict == SERVE && comm->team && !comm->team->near_gpus &&
        shortcut_run(call, comm, &result)) {
        *status = result == CT_OK ? MPI_SUCCESS : local_raise(comm->handle, ct.last_error());
        return SERVE;
    }
    if (verdict == SERVE)
        verdict = transfer_describe(&transfer, call, comm);
    if (verdict == SERVE)
        verdict = communicator_engage(comm);
    return verdict == SERVE ? serve_transfer(comm, &transfer, status) : verdict;
}
