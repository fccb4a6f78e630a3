/* Made-up clusters. Hosts are n0, n1 and so on. */
#ifndef TESTS_UNIT_LAUNCHER_FIXTURES_H
#define TESTS_UNIT_LAUNCHER_FIXTURES_H

#include "launcher/planner.h"
#include "tests/unit/unit.h"

#define JOB_MAX_HOSTS 256

/* Start from job_create(), change what the test is about, and call job_plan(). */
struct job {
    char names[JOB_MAX_HOSTS][16];
    struct request_host hosts[JOB_MAX_HOSTS];
    struct node *nodes[JOB_MAX_HOSTS];
    struct fabric *fabric;
    struct spec spec;
    struct policy policy;
    struct plan_request request;
    struct plan *plan;
    enum plan_failure failure;
    struct error error;
};

struct job *job_create(int hosts, int tasks);
void job_destroy(struct job *job);

/* Adds a source to the job's fabric. */
void job_add_fabric(struct job *job, const char *text);
/* Host i is on leaf leaves[i]. Each run of `fan_out` switches has one parent, up to a single root.
 */
void job_add_tree(struct job *job, const int *leaves, int fan_out);
void job_add_blocks(struct job *job, const int *blocks);

/* Gives every host a node. GPU i is beside HCA mlx5_i; half are on each of two NUMA nodes, which
 * have `cores` cores of two threads. Core c has CPUs c and c + 2 * cores. */
void job_add_nodes(struct job *job, int gpus, int cores);
/* Cables HCA i of host h to the leaf of rail rails[h * count + i], or to none if that is -1. */
void job_add_cables(struct job *job, const int *rails, int count);

void job_set_policy(struct job *job, const char *json);
/* NULL, with `failure` and `error` set, if there is no plan. */
struct plan *job_try_plan(struct job *job, const char *spec);
struct plan *job_plan(struct job *job, const char *spec);

/* The path of a file under a scratch folder, with `text` in it unless that is NULL. Valid until the
 * next call. */
const char *scratch_file(const char *name, const char *text);

#endif
