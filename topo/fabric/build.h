/* How a reader makes a fabric: add what the source states, and finish. Running out of memory or
 * past a limit is remembered, and reported by builder_finish(); until then, the calls that follow
 * do nothing and return -1. Names are copied. */
#ifndef TOPO_FABRIC_BUILD_H
#define TOPO_FABRIC_BUILD_H

#include "topo/fabric/fabric.h"

#define FABRIC_MAX_SWITCHES 262144
#define FABRIC_MAX_CABLES 4194304 /* of hosts, and again between switches */
#define FABRIC_MAX_HOST_PORTS 64
#define FABRIC_MAX_PORT_NUMBER 255

struct builder;

/* NULL without memory, which the other calls accept. */
struct builder *builder_create(bool cabled);
void builder_destroy(struct builder *builder);
bool builder_failed(const struct builder *builder);

/* Derives the hierarchy, and destroys the builder. NULL on failure. */
struct fabric *builder_finish(struct builder *builder, struct error *error);

/* These return the index, and add the thing if it is new. A switch goes by its GUID, or where that
 * is 0 by its name. */
int builder_switch(struct builder *builder, uint64_t guid, const char *name);
int builder_host(struct builder *builder, const char *name);
int builder_block(struct builder *builder, const char *name);

/* These always add one, and number its name if that is taken. */
int builder_another_switch(struct builder *builder, const char *name);
int builder_another_block(struct builder *builder, const char *name);

/* In a cabled fabric, a cable is ignored if its switch port or its GUID has one already. */
void builder_link(struct builder *builder, struct fabric_link link);
void builder_port(struct builder *builder, struct fabric_port port);

/* The same for an adapter known by its InfiniBand node description, from which `port` gets its
 * host and device. With a `number` of 0 it only adds the host. */
void builder_adapter(struct builder *builder, const char *description, struct fabric_port port);

/* Puts a host in a block, at `cell` or -1, unless it is in one. Returns the block that it is in. */
int builder_join_block(struct builder *builder, int host, int block, int cell);
void builder_torus(struct builder *builder, int block, const int dims[TORUS_DIMS]);
/* Without any of these calls, aggregates follow from the block sizes. */
void builder_aggregate(struct builder *builder, int block, int tier, int first_block);
void builder_block_sizes(struct builder *builder, const int sizes[], int count);

void builder_alias(struct builder *builder, const char *instance, const char *host);
void builder_unique_names(struct builder *builder);

/* Keeps the first warning. */
void builder_warn(struct builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
