/* What a PCI device is, by its class and ids. */
#ifndef TOPO_NODE_PCI_H
#define TOPO_NODE_PCI_H

#include <stdbool.h>

#define PCI_VENDOR_NVIDIA 0x10de
#define PCI_VENDOR_AMD 0x1002

static inline bool device_is_gpu(unsigned class, unsigned vendor)
{
    return (class >> 8 == 0x03 || class >> 8 == 0x12) &&
           (vendor == PCI_VENDOR_NVIDIA || vendor == PCI_VENDOR_AMD);
}

/* Cray's Cassini 1, or HPE's Cassini 2 and its virtual functions. */
static inline bool device_is_slingshot(unsigned vendor, unsigned model)
{
    return (vendor == 0x17db && model == 0x0501) ||
           (vendor == 0x1590 && (model == 0x0371 || model == 0x0372));
}

#endif
