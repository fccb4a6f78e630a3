/* In place of the RDMA transport. With STANDIN_RDMA set, it keeps verbs_register_dmabuf()'s promise
 * over TCP: it alone reaches the stand-in driver's device memory, through the dma-buf's file. */
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/transport/tcp/tcp.h"
#include "runtime/transport/verbs/verbs.h"
#include "topo/base/array.h"

struct verbs {
    char *_Atomic device;
    char *view;
    size_t bytes;
};

/* One group per process. The TCP transport's own table is wrapped in place. */
static struct verbs nic;
static struct transport_ops wrapped;
static const struct transport_ops *tcp;
static _Thread_local size_t lent; /* of the message under way */

static char *view_of(const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)nic.device;
    return nic.device && offset < nic.bytes && offset + bytes <= nic.bytes ? nic.view + offset
                                                                           : NULL;
}

static enum lend_result lend(struct transport *transport, int peer, rail_mask rails,
                             const struct signature *signature, const void *data, size_t bytes)
{
    const char *view = view_of(data, bytes);
    if (!view)
        return LEND_REFUSED;
    for (size_t room; lent < bytes; lent += room) {
        room = bytes - lent;
        void *to = tcp->reserve(transport, peer, rails, &room);
        if (!to)
            return LEND_PENDING;
        room = MIN(room, bytes - lent);
        memcpy(to, view + lent, room);
        tcp->commit(transport, peer, signature, room);
    }
    lent = 0;
    return LEND_DONE;
}

static const struct fragment *peek(struct transport *transport, int peer, void *destination,
                                   size_t room)
{
    static _Thread_local struct fragment placed;
    char *view = room > 0 ? view_of(destination, room) : NULL;
    const struct fragment *fragment = tcp->peek(transport, peer, view ? view : destination, room);
    if (!fragment || !view || fragment->bytes > room)
        return fragment;
    memmove(view, fragment->data, fragment->bytes);
    placed = *fragment;
    placed.data = destination;
    return &placed;
}

struct verbs_result verbs_open(const struct roster *roster, const ct_group_config *group)
{
    (void)group;
    if (!getenv("STANDIN_RDMA"))
        return (struct verbs_result){.outcome = VERBS_ABSENT};
    return (struct verbs_result){VERBS_READY, &nic, roster->rail_count, .rail_mbit = 400000};
}

void verbs_close(struct verbs *verbs)
{
    if (verbs && verbs->device)
        abort(); /* it was never deregistered */
}

struct transport *verbs_transport_create(struct verbs *verbs, const struct transport_config *config,
                                         struct error *error)
{
    (void)verbs;
    struct transport *transport = tcp_transport_create(config, error);
    if (transport && config->purpose == PURPOSE_COLLECTIVES) {
        wrapped = *(tcp = transport->ops);
        wrapped.lend = lend;
        wrapped.peek = peek;
        transport->ops = &wrapped;
    }
    return transport;
}

int verbs_register(struct verbs *verbs, void *buffer, size_t bytes, struct error *error)
{
    (void)verbs, (void)buffer, (void)bytes;
    return error_set(error, "the stand-in registers only device memory");
}

int verbs_register_dmabuf(struct verbs *verbs, void *buffer, size_t bytes, int fd, uint64_t offset,
                          struct error *error)
{
    verbs->view = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (verbs->view == MAP_FAILED)
        return error_set(error, "cannot map the dma-buf");
    verbs->bytes = bytes;
    verbs->device = buffer;
    return 0;
}

int verbs_deregister(struct verbs *verbs, void *buffer, struct error *error)
{
    if (buffer != verbs->device)
        return error_set(error, "%p is not registered", buffer);
    verbs->device = NULL;
    return munmap(verbs->view, verbs->bytes);
}
