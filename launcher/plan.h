/* Where each rank sits, and the request that this answers. planner.h makes one. */
#ifndef LAUNCHER_PLAN_H
#define LAUNCHER_PLAN_H

#include "launcher/matrix.h"
#include "launcher/spec/policy.h"
#include "topo/base/location.h"
#include "topo/fabric/fabric.h"
#include "topo/node/node.h"

#define PLAN_MAX_WARNINGS 12

struct request_host {
    const char *name; /* Slurm's */
    int tasks;
    /* Its CPUs and the job's GPUs, with the NIC filter applied; NULL if unknown. Hosts may share
     * one. */
    const struct node *node;
    /* Slurm's number for each GPU of `node`, ascending; NULL if Slurm does not manage them. */
    const uint8_t *gpu_ids;
    int granted_gpus; /* to the step, which may have more or fewer than `node`; 0 for those */
};

/* What it points to must outlive the plan. */
struct plan_request {
    const struct request_host *hosts; /* in Slurm's order; the first keeps rank 0 */
    int host_count;
    const struct fabric *fabric; /* NULL if there is none. Nodes' NVLink domains beat its blocks. */
    const struct spec *spec;     /* NULL is the empty SPEC */
    const struct policy *policy; /* NULL is the default policy */
    const struct matrix *traffic; /* of the report that like= names, or NULL */
    bool by_default;              /* policy engaged us, not --coll-topo */
    bool shape_inherited;         /* a shape or report that does not fit is then ignored */
    bool offline;                 /* nodes come from a file, so their GUIDs are not the hosts' */
    bool order_needs_env;         /* only a variable can bring it to the program */
    /* The user's own choices, which beat SPEC and policy. */
    bool keep_order; /* --distribution, or a launch form that cannot be reordered */
    bool keep_cpus;  /* --cpu-bind, --hint */
    bool keep_memory;
    bool keep_gpus; /* --gpu-bind, --gpus-per-task */
    /* The option, if any, that gives each task GPUs of its own and hides the others. */
    const char *gpu_hiding_option;
    /* The most runs that the launch can carry, and why; 0 for any number. */
    int most_runs;
    const char *runs_reason;
};

/* A host's GPUs in the order of local ranks, and its rails. */
struct binding {
    int gpu_count;
    int gpus[NODE_MAX_GPUS]; /* indexes into the node's */
    int nics[NODE_MAX_GPUS]; /* the NIC of each, or -1 */
    /* The fabric's rail of each, and the same for the GPUs in their own order; -1 where unknown. */
    int rails[NODE_MAX_GPUS], rails_before[NODE_MAX_GPUS];
    int hca_count;
    uint8_t hcas[NODE_MAX_NICS]; /* the RDMA NICs that the job should use */
    int rail_nics[MAX_RAILS];    /* the NIC on each of the plan's rails, or -1 */
};

struct plan_host {
    const char *name;
    const struct node *node;
    int tasks;
    int width;      /* its ranks of the shape: tasks or GPUs */
    int first_rank; /* its lowest */
    int node_rank;  /* its index in plan.order */
    int position;   /* on the shortest ring that was found through the hosts */
    int fabric_host, fabric_group;
    int block;              /* numbered within the plan, or -1 */
    const char *block_name; /* or NULL */
    bool block_is_nvlink;   /* as far as is known */
    const int *dims; /* of that block, if it is a ring or torus and `cell` is known; else NULL */
    int cell;
    /* Its leaf group, pod and so on, numbered in Slurm's order. Hosts that the fabric lacks share
     * one of each. */
    int region[FABRIC_MAX_TIERS];
    const struct binding *binding; /* NULL without a node */
};

/* Consecutive ranks on one host. A host has only one run, unless like= has found better. */
struct run {
    int host;
    int first_rank, first_task; /* in the job, and on the host */
    int count;
};

struct plan {
    struct plan_request request;
    int host_count, rank_count;
    struct plan_host *hosts; /* as in the request */
    int *order;              /* indexes into `hosts`, by their lowest ranks */
    struct run *runs;        /* in rank order */
    int run_count;
    bool reordered; /* the order is not Slurm's */
    bool has_topology;

    /* SPEC and policy, resolved. */
    bool may_order, bind, inject;
    bool env; /* tasks get the variables that frameworks act on */
    int weights[AXIS_COUNT];
    bool shaped;        /* if not, `shape` is one dp ring */
    bool counts_gpus;   /* the shape's ranks are GPUs, not tasks */
    struct shape shape; /* fitted */
    /* Under like=, the traffic between tasks, and each one's host; else empty and NULL. */
    struct matrix traffic;
    int *host_of;

    int tier_count; /* the entries of `region` in use */
    int block_count;
    bool has_detours;   /* see locate_detour() */
    int longest_detour; /* in a ring or torus */
    int leaf_count;
    uint8_t *leaf_detours; /* in a dragonfly, leaf by leaf; else NULL */
    bool has_switches;     /* if not, regions are Slurm's aggregates of blocks */
    int rail_count;
    /* The fabric's rails, in the order in which local ranks meet them. A rail on which hosts have
     * several NICs is listed as often. */
    int rails[MAX_RAILS];
    bool rails_joined; /* each HCA is known to reach the others of all rails */
    double cost_before, cost;

    /* One line each, for the user. */
    int warning_count;
    struct error warnings[PLAN_MAX_WARNINGS];

    struct binding *bindings;
};

void plan_destroy(struct plan *plan);

void plan_warn(struct plan *plan, const char *format, ...) PRINTF_LIKE(2, 3);

/* What the runtime is told about hosts[host]. */
void plan_location(const struct plan *plan, int host, struct location *location);

#endif
