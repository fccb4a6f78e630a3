/* The bytes that this host's NICs have carried, by the kernel's counters. Needs only libc. */
#ifndef LAUNCHER_SLURM_COUNTERS_H
#define LAUNCHER_SLURM_COUNTERS_H

/* A line "NAME SENT RECEIVED" for each IP interface and each RDMA port, whose NAME is DEVICE:PORT.
 * The caller frees it. NULL without memory. */
char *counters_read(void);

#endif
