/* One reader a format. Each takes clean text (see text_clean()), which it may cut up, and fails
 * with an error that starts with `name`. */
#ifndef TOPO_READ_READERS_H
#define TOPO_READ_READERS_H

#include "topo/fabric/build.h"
#include "topo/node/draft.h"
#include "topo/read/source.h"

#define READ_MAX_FILE_SIZE (1024 << 20)

struct fabric *read_ibnetdiscover(char *text, const char *name, struct error *error);
struct fabric *read_ibnetdiscover_ports(char *text, const char *name, struct error *error);
struct fabric *read_iblinkinfo(char *text, const char *name, struct error *error);
struct fabric *read_instance_names(char *text, const char *name, struct error *error);
struct fabric *read_slurm_conf(char *text, const char *name, struct error *error);
struct fabric *read_slurm_yaml(char *text, const char *name, struct error *error);

/* These fill a draft, and return 0 or -1. */
int read_hwloc_xml(struct draft *draft, char *text, const char *name, struct error *error);
int read_nvidia_smi(struct draft *draft, char *text, const char *name, struct error *error);
int read_rocm_smi(struct draft *draft, char *text, const char *name, struct error *error);

/* These add to a source, and return 0 or -1. */
int read_nccl_xml(struct source *source, char *text, const char *name, struct error *error);
int read_json(struct source *source, char *text, const char *name, struct error *error);

/* What read_json() may find. */
struct fabric *read_snapshot(const json_t *file, const char *name, struct error *error);

/* These end a reader whose work so far gave `result`: they finish, or only destroy, what it has
 * made. NULL on failure. */
struct fabric *reader_finish(struct builder *builder, int result, const char *name,
                             struct error *error);
struct node *reader_finish_node(struct draft *draft, int result, const char *name,
                                struct error *error);

#endif
