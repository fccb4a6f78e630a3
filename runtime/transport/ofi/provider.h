/* libfabric, opened at run time, and the choice of its provider and NICs. */
#ifndef RUNTIME_TRANSPORT_OFI_PROVIDER_H
#define RUNTIME_TRANSPORT_OFI_PROVIDER_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "runtime/transport/transport.h"

#define FRAME_LIMIT ((size_t)512 << 10)

/* All other calls are inline in its headers. */
#define LIBFABRIC_FUNCTIONS(X) X(version) X(getinfo) X(dupinfo) X(freeinfo) X(fabric) X(strerror)

struct libfabric {
#define X(name) __typeof__(&fi_##name) name;
    LIBFABRIC_FUNCTIONS(X)
#undef X
};

extern struct libfabric libfabric;

/* Around the use of open endpoints, as registering memory has no other lock. It returns false, but
 * still locks, once the process has begun to exit and libfabric may be gone. */
bool libfabric_lock(void);
void libfabric_unlock(void);

/* Start from {0}. */
struct provider {
    struct fi_info *list;
    const char *name;
    bool in_software; /* it runs on sockets or shared memory */
    bool on_ip_rails;
    struct fi_info *rails[MAX_RAILS]; /* in `list`; NULL where this rank lacks one */
    char nics[MAX_RAILS][NIC_NAME_SIZE];
};

/* The provider of this host's own fabric or, with `any`, else the one that libfabric likes best.
 * Release it in any case. */
enum transport_outcome provider_find(struct provider *provider, const struct peers *peers, bool any,
                                     struct error *cause);
void provider_release(struct provider *provider);

#endif
