/* How a reader or a probe makes a node: add what it finds, and finish. */
#ifndef TOPO_NODE_DRAFT_H
#define TOPO_NODE_DRAFT_H

#include <hwloc.h>

#include "topo/node/node.h"

#define PCI_MAX_DEPTH 16

/* The bridges above a device, from its host bridge down, each with a number of its own. */
struct pci_position {
    int depth;
    int bridges[PCI_MAX_DEPTH];
};

/* Adds a bridge above those that are there. Past the limit, the lowest is dropped. */
void pci_position_add_above(struct pci_position *position, int bridge);

struct draft {
    struct node *node; /* with room for the most of everything */
    hwloc_bitmap_t numa_seen, cpus_seen;
    struct pci_position gpu_positions[NODE_MAX_GPUS], nic_positions[NODE_MAX_NICS];
    int switch_links[NODE_MAX_GPUS]; /* to NVSwitches */
    int port_bridges;                /* how many bridges stand for a switch's downstream port */
    bool paths_given;                /* so that the positions are not used */
    bool overfull;
    struct gpu spare_gpu;
    struct nic spare_nic;
};

/* NULL without memory. */
struct draft *draft_create(void);
void draft_destroy(struct draft *draft);

/* Numbers that are out of range, or already there, are ignored. */
void draft_add_numa(struct draft *draft, int id);
void draft_add_cpu(struct draft *draft, struct cpu cpu);
/* Adds each CPU as a core of its own, and warns if another NUMA node has it already. */
void draft_add_cpus(struct draft *draft, hwloc_const_bitmap_t cpus, int numa);

/* These never return NULL: past the limit they give a spare, and set `overfull`. `position` may be
 * NULL. */
struct gpu *draft_add_gpu(struct draft *draft, const char *bus_id, int numa,
                          const struct pci_position *position);
struct nic *draft_add_nic(struct draft *draft, const char *bus_id, int numa,
                          const struct pci_position *position);

/* Keeps the first warning, which may start with "LINE: ". It gets the file's name in the end. */
void draft_warn(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);
/* For a text that goes on to describe another machine, or this one again. */
void draft_warn_of_another(struct draft *draft, int line);

/* The index of the GPU at a PCI address, or -1. */
int draft_find_gpu(const struct draft *draft, const char *bus_id);
/* Links both ways, keeping the larger count. A GPU's link to itself is ignored. */
void draft_link(struct draft *draft, int a, int b, int links);

/* Orders the devices, works out paths, domains and pairs, and destroys the draft. NULL if it is
 * overfull, with an error that starts with `name`. */
struct node *draft_finish(struct draft *draft, const char *name, struct error *error);

/* Writes a PCI address as "0000:3b:00.0", or "" if it is none. */
void bus_id_normalise(char to[BUS_ID_SIZE], const char *from);

/* Keeps the GPUs order[0] to order[count - 1], in that order, and finds their domains. */
void node_select_gpus(struct node *node, const int order[], int count);

#endif
