/* What hwloc's I/O objects mean for a node, whether they come from its XML or from the library. */
#ifndef TOPO_NODE_DEVICES_H
#define TOPO_NODE_DEVICES_H

#include "topo/node/draft.h"
#include "topo/node/pci.h"

/* Off the PCI bus, a device has only `numa` and `position`. */
struct device {
    char bus_id[BUS_ID_SIZE];
    unsigned class, vendor, model;
    int numa;
    struct pci_position position;
};

/* An object's info attributes. `get` gives "" for one that is absent. */
struct device_infos {
    const char *(*get)(const void *object, const char *name);
    const void *object;
};

struct gpu *device_add_gpu(struct draft *draft, const struct device *device);
/* Call it for the PCI device, and then for each of its OS devices. */
void device_describe_gpu(struct gpu *gpu, struct device_infos infos);

/* Adds a NIC for each port of an OpenFabrics device. Returns the index of the first. */
int device_add_rdma_ports(struct draft *draft, const struct device *device, const char *name,
                          struct device_infos infos);
/* Gives a network interface of the same card to its port among the NICs from `first` on. */
void device_add_rdma_interface(struct draft *draft, int first, const char *name,
                               struct device_infos infos);
/* For a card without an OpenFabrics device. Add these last: past the limit, they are left out
 * without a failure. */
void device_add_interface(struct draft *draft, const struct device *device, const char *name);

/* The distance matrices that describe links between GPUs. */
struct link_matrix {
    const char *name;
    int link_mbyte; /* of one link, as hwloc rates it */
};
extern const struct link_matrix link_matrices[2];

/* What a row of one stands for, if not the GPU of that index. */
enum {
    ROW_OTHER = -1,
    ROW_NVSWITCH = -2
};

void device_add_links(struct draft *draft, const struct link_matrix *matrix, int from, int to,
                      uint64_t mbyte);

#endif
