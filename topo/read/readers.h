/* One reader a format. Each takes clean text (see text_clean()), which it may cut up, and returns
 * NULL with an error that starts with `name`. */
#ifndef TOPO_READ_READERS_H
#define TOPO_READ_READERS_H

#include "topo/fabric/build.h"
#include "topo/node/draft.h"
#include "topo/read/rows.h"

struct fabric *read_ibnetdiscover(char *text, const char *name, struct error *error);
struct fabric *read_ibnetdiscover_ports(char *text, const char *name, struct error *error);
struct fabric *read_slurm_conf(char *text, const char *name, struct error *error);
struct fabric *read_slurm_yaml(char *text, const char *name, struct error *error);
struct fabric *read_snapshot(const json_t *file, const struct rows *rows, const char *name,
                             struct error *error);

/* These fill a draft, and return 0 or -1. */
int read_hwloc_xml(struct draft *draft, char *text, const char *name, struct error *error);
int read_nccl_xml(struct draft *draft, char *text, const char *name, struct error *error);
int read_nvidia_smi(struct draft *draft, char *text, const char *name, struct error *error);

/* Ends a reader whose work so far gave `result`: finishes the builder, or only destroys it. */
struct fabric *reader_finish(struct builder *builder, int result, const char *name,
                             struct error *error);

#endif
