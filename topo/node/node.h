/* What one machine holds, and how its parts are connected. */
#ifndef TOPO_NODE_NODE_H
#define TOPO_NODE_NODE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "topo/base/error.h"
#include "topo/base/netif.h"

#define NODE_MAX_GPUS 64
#define NODE_MAX_NICS 128
#define NODE_MAX_CPUS 8192
#define NODE_MAX_NUMA 1024
#define BUS_ID_SIZE 24

/* The PCI path between two devices, nearest first, under nvidia-smi's names. */
enum pci_path {
    PATH_PIX,  /* one PCI switch */
    PATH_PXB,  /* several PCI switches */
    PATH_PHB,  /* a host bridge */
    PATH_NODE, /* two host bridges of one NUMA node */
    PATH_SYS,  /* between NUMA nodes */
};

/* A hardware thread. */
struct cpu {
    int id;   /* the kernel's number */
    int core; /* from 0, shared by the threads of a core */
    int numa; /* the kernel's number */
};

/* Text is "", and a number -1, where the source does not say. */
struct gpu {
    char uuid[48];            /* "GPU-...", as CUDA_VISIBLE_DEVICES takes it */
    char bus_id[BUS_ID_SIZE]; /* "0000:3b:00.0" */
    char model[64];
    bool amd;
    int minor; /* of /dev/nvidiaN, or of /dev/dri/renderDN */
    int numa;
    int domain;  /* from 0: its NVLink or xGMI domain within the node */
    int nic;     /* the index of the NIC that it is paired with */
    bool pinned; /* the pairing was given in a file */
    /* Links to each GPU. Through an NVSwitch, every pair counts as linked. */
    uint8_t links[NODE_MAX_GPUS];
    uint8_t nic_path[NODE_MAX_NICS]; /* an enum pci_path to each NIC */
};

enum nic_state {
    NIC_STATE_UNKNOWN,
    NIC_DOWN,
    NIC_ACTIVE
};
enum link_layer {
    LAYER_UNKNOWN,
    LAYER_INFINIBAND,
    LAYER_ETHERNET
};

/* One port of an RDMA device, or a network device without RDMA. */
struct nic {
    char name[NIC_NAME_SIZE];      /* "mlx5_0", or without RDMA the interface's name */
    char interface[NIC_NAME_SIZE]; /* its IP interface */
    char bus_id[BUS_ID_SIZE];
    bool rdma;
    bool slingshot; /* which has no RDMA device: libfabric drives it */
    int port;       /* from 1 */
    uint64_t guid;  /* the port's; 0 where unknown */
    enum nic_state state;
    enum link_layer layer;
    uint32_t mbit; /* 0 where unknown */
    int gid_index; /* of its RoCE v2 GID, IPv4 if it has one */
    int numa;
    bool excluded; /* by node_filter_nics(), or by the caller: it is never paired */
};

struct node {
    char name[256];
    int cpu_count, numa_count, gpu_count, nic_count;
    struct cpu *cpus; /* in topology order, so a core's threads are adjacent */
    int *numa_ids;
    struct gpu *gpus; /* in PCI order, which is nvidia-smi's */
    struct nic *nics;
    struct netif_list netifs;          /* for netif_find_rails() */
    bool links_known;                  /* if not, each GPU is a domain of its own */
    bool gpus_unstated, nics_unstated; /* the source does not list them, so it may have some */
    bool nvswitch;
    int domain_count;
    /* "CLUSTER-UUID.CLIQUE", equal on the nodes of one multi-node NVLink domain; else "". */
    char nvlink_domain[64];
    /* The file gives only PCI addresses, each listed as both a GPU and a NIC. It is an override. */
    bool unclassified;
    int hidden_gpus;      /* on the PCI bus, but out of this process's reach */
    struct error warning; /* a doubt about the source, for people; "" if there is none */
};

struct probe_options {
    const char *nic_filter; /* as for nic_filter_admits() */
    /* A node file, whose NUMA nodes, PCI paths and pairings replace the probed ones. It never adds
     * a device that the probe did not find. NULL takes NCCL_TOPO_FILE, if that can be read. */
    const char *override;
    /* GPUs to keep, as in CUDA_VISIBLE_DEVICES: indexes in PCI order, or UUIDs. NULL takes that
     * variable (or ROCR_VISIBLE_DEVICES), and "all" keeps each GPU that the cgroup allows. */
    const char *visible_gpus;
    bool all_cpus; /* keep those outside this process's cpuset too */
};

/* Describes this machine, as far as this process may use it, with GPUs and NICs paired. `options`
 * may be NULL. These four return NULL on failure. */
struct node *node_probe(const struct probe_options *options, struct error *error);
/* Reads a node file of any known format. Of several nodes, it gives the first. */
struct node *node_read(const char *path, struct error *error);
struct node *node_read_override(const char *path, struct error *error);
struct node *node_from_json(const json_t *value, struct error *error);

/* A new reference that node_from_json() reads back whole. NULL without memory. */
json_t *node_to_json(const struct node *node);
void node_destroy(struct node *node);

/* Whether a NIC may carry a job's traffic: it is neither down nor excluded. */
bool nic_usable(const struct nic *nic);

/* Whether its name is the device's, and not a stand-in: "NIC0" or its PCI address. */
bool nic_has_device_name(const struct nic *nic);

/* Excludes the NICs that `filter` does not admit by device or interface name, and pairs again. */
void node_filter_nics(struct node *node, const char *filter);

/* Sets each GPU's `nic`, by the matching of least PCI distance that loads the usable NICs evenly.
 * Slingshot and then RDMA NICs are preferred, and the fastest to slower ones. Call it again after
 * excluding NICs, such as those that are on no rail. */
void node_pair(struct node *node);

/* Applies an override, as in struct probe_options, and pairs again. */
void node_apply_override(struct node *node, const struct node *override);

/* Keeps the GPUs whose bit is set, and pairs again. */
void node_keep_gpus(struct node *node, uint64_t keep);

/* The size of each NVLink or xGMI domain, in sizes[0] to sizes[domain_count - 1]. */
void node_domain_sizes(const struct node *node, int sizes[NODE_MAX_GPUS]);

const char *pci_path_name(enum pci_path path);

#endif
