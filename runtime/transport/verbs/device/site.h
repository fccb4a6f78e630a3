/* How the site wants RDMA to be used: our own settings, else NCCL's, else UCX's. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_SITE_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_SITE_H

#include <stdbool.h>

#include "topo/probe/libibverbs.h"

/* How a device reaches a buffer that the program has not registered. */
enum memory_access {
    MEMORY_AUTO,
    MEMORY_PIN,
    MEMORY_COPY,
};

/* -1 where nothing is set. */
struct site {
    int service_level, traffic_class;
    int pkey, pkey_index;
    int gid_index;
    int timeout; /* a packet is sent again after 4.096 us x 2^timeout, six times; 0 if unset */
    enum memory_access memory;
    char hcas[1024]; /* as NCCL_IB_HCA, or "" */
};

struct port_traffic {
    uint8_t service_level, traffic_class;
    uint16_t pkey_index;
};

/* Only a bad value of our own is an error. Those of others may mean something to them. */
int site_read(struct site *site, struct error *error);

/* Fills in what the site leaves open, from what the port and its subnet say. */
int site_choose_traffic(const struct site *site, struct ibv_context *context, int port,
                        const struct ibv_port_attr *state, struct port_traffic *traffic,
                        struct error *error);

/* False if the site has no list. */
bool site_lists_port(const struct site *site, const char *device, int port);

#endif
