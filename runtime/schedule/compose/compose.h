/* Compositions as phases of others. Each runs `collective` from the builder's current stage. */
#ifndef RUNTIME_SCHEDULE_COMPOSE_COMPOSE_H
#define RUNTIME_SCHEDULE_COMPOSE_COMPOSE_H

#include "runtime/schedule/algorithm.h"

void flat_run(struct builder *builder, const struct pattern *pattern, enum collective collective);
void rail_run(struct builder *builder, const struct pattern *pattern, enum collective collective);
void leader_run(struct builder *builder, const struct pattern *pattern, enum collective collective);

#endif
