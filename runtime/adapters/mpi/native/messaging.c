#include "runtime/adapters/mpi/native/messaging.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/local.h"

#define LARGEST_ENVELOPE (64 << 10)

/* Envelopes may still be on their way when the runtime closes it. A communicator that took over its
 * context would get them, so it stays until they have all been received. */
struct channel {
    struct channel *next;
    mpi_handle comm, counting;
    uint64_t received, addressed; /* envelopes to this rank */
    uint64_t sent[];              /* by peer */
};

static struct channel *_Atomic channels;

static struct channel *open_channel(void *founder)
{
    mpi_handle parent = *(const mpi_handle *)founder, comm = 0;
    int rank = 0, size = 0;
    mpi.Comm_rank(parent, &rank);
    mpi.Comm_size(parent, &size);
    /* Split, because duplicating would run the program's attribute callbacks. */
    if (mpi.Comm_split(parent, 0, rank, &comm) != MPI_SUCCESS)
        return NULL;
    mpi.Comm_set_errhandler(comm, mpi.errors_return);
    struct channel *channel = calloc(1, sizeof *channel + size * sizeof *channel->sent);
    unsigned char lacks = !channel, any_lacks = 1;
    mpi.Allreduce(&lacks, &any_lacks, 1, mpi.type_byte, mpi.op_or, comm);
    if (any_lacks || !channel) {
        mpi.Comm_free(&comm);
        free(channel);
        return NULL;
    }
    channel->comm = comm;
    channel->next = atomic_exchange(&channels, channel);
    return channel;
}

static bool may_call(void)
{
    return local_is_serving;
}

static int result_of(int status)
{
    return status == MPI_SUCCESS ? 0 : -1;
}

static int post_send(struct channel *channel, const void *data, size_t bytes, int peer,
                     enum message_tag tag, uintptr_t *request)
{
    channel->sent[peer] += tag == TAG_ENVELOPE;
    return result_of(
        mpi.Isend(data, (int)bytes, mpi.type_byte, peer, (int)tag, channel->comm, request));
}

static int post_receive(struct channel *channel, void *data, size_t bytes, int peer,
                        enum message_tag tag, uintptr_t *request)
{
    return result_of(mpi.Irecv(data, (int)bytes, mpi.type_byte,
                               peer == ANY_PEER ? mpi.is.any_source : peer, (int)tag, channel->comm,
                               request));
}

static int test(uintptr_t *request)
{
    int complete = 1;
    int status = *request ? mpi.Test(request, &complete, mpi.is.status_ignore) : MPI_SUCCESS;
    *request = complete ? 0 : *request;
    return result_of(status);
}

static void abandon(uintptr_t *request)
{
    if (*request)
        mpi.Request_free(request);
    *request = 0;
}

static void close_channel(struct channel *channel, uintptr_t *requests, int count,
                          uint64_t received)
{
    channel->received = received;
    for (uintptr_t *request = requests; request < requests + count; request++) {
        struct mpi_status status;
        int cancelled = 1;
        if (*request && mpi.Cancel(request) == MPI_SUCCESS &&
            mpi.Wait(request, &status) == MPI_SUCCESS)
            mpi.Test_cancelled(&status, &cancelled);
        channel->received += !cancelled;
    }
}

const struct messaging library_messaging = {open_channel, may_call, post_send,    post_receive,
                                            test,         abandon,  close_channel};

bool messaging_is_in_use(void)
{
    return channels != NULL;
}

static void drain(struct channel *channel)
{
    static char envelope[LARGEST_ENVELOPE];
    mpi.Wait(&channel->counting, mpi.is.status_ignore);
    for (; channel->received < channel->addressed; channel->received++) {
        mpi_handle request = 0;
        if (post_receive(channel, envelope, sizeof envelope, ANY_PEER, TAG_ENVELOPE, &request) == 0)
            mpi.Wait(&request, mpi.is.status_ignore);
    }
}

void messaging_finish(void)
{
    /* All at once, since ranks may list their channels in different orders. */
    for (struct channel *channel = channels; channel; channel = channel->next)
        mpi.Ireduce_scatter_block(channel->sent, &channel->addressed, 1, mpi.type_uint64,
                                  mpi.op_sum, channel->comm, &channel->counting);
    for (struct channel *channel; (channel = channels); free(channel)) {
        channels = channel->next;
        drain(channel);
    }
}
