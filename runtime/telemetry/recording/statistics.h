/* All that one rank has measured. A process is one rank, unless it drives several GPUs through
 * NCCL. Statistics last as long as the process. Thread-safe. */
#ifndef RUNTIME_TELEMETRY_RECORDING_STATISTICS_H
#define RUNTIME_TELEMETRY_RECORDING_STATISTICS_H

#include "runtime/telemetry/recording/group.h"
#include "runtime/telemetry/recording/kernel_clock.h"
#include "runtime/telemetry/recording/meters.h"

#define MOST_RANKS_IN_A_PROCESS 64

struct statistics;

/* The process's rank number `slot`, which gets `identity` if it is new. NULL without memory. */
struct statistics *statistics_open(int slot, const struct record *identity);
/* NULL if it has not been opened. */
struct statistics *statistics_find(int slot);

/* From now on its computation is what lies between NCCL's kernels. */
struct kernel_clock *statistics_use_nccl(struct statistics *rank, bool is_untimed,
                                         bool uses_sockets);

/* What a closed group held stays in the rank's statistics. The caller still releases it. Returns
 * the number of groups that are left. */
void statistics_add_group(struct statistics *rank, struct group_statistics *group);
int statistics_close_group(struct statistics *rank, struct group_statistics *group);
bool statistics_has_had_group(struct statistics *rank);

/* Likewise for the links of a peer table. */
void statistics_add_links(struct statistics *rank, struct link_source *source);
void statistics_close_links(struct statistics *rank, struct link_source *source);

/* A message outside any group, to a job-wide rank. */
void statistics_note_send(struct statistics *rank, int peer, uint64_t bytes);

/* The reporting thread calls this many times a second. Returns the seconds since any of the rank's
 * calls began, moved or ended. */
double statistics_tick(struct statistics *rank);

/* Returns 0, or -1 without memory. Release the record in either case. */
int statistics_take_record(struct statistics *rank, struct record *record);

#endif
