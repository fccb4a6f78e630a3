/* The flags that a measurement and a simulation share. */
#ifndef LAUNCHER_CLI_BENCH_OPTIONS_H
#define LAUNCHER_CLI_BENCH_OPTIONS_H

#include "colltopo.h"
#include "launcher/cli/flags.h"
#include "runtime/collective.h"

struct bench_options {
    enum collective collective;
    ct_type type;
    ct_op op;
    int64_t root;
    int64_t min_bytes, max_bytes, factor;
    int64_t iterations; /* 0: as many as fit in a fraction of a second */
    int64_t warmups;    /* -1: likewise */
    const char *algorithm;
    const char *tuning_file;
    bool describes_calls; /* some flag or operand says what to time, other than the algorithm */
    bool cuda;
    bool sweep;
    bool json;
};

/* As flags_parse(). The flags that describe the operation become the first table of `syntax`. */
int bench_parse_options(struct bench_options *options, struct syntax syntax, int argc, char **argv);

#endif
