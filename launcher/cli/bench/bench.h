#ifndef LAUNCHER_CLI_BENCH_BENCH_H
#define LAUNCHER_CLI_BENCH_BENCH_H

#include "launcher/cli/flags.h"
#include "runtime/core/team.h"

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
    bool sweep;
    bool json;
};

/* As flags_parse(). The flags that describe the operation become the first table of `syntax`. */
int bench_parse_options(struct bench_options *options, struct syntax syntax, int argc, char **argv);

/* The command's three modes. All ranks call them. Each returns 0, or -1 with `error` set; its text
 * is empty on ranks that leave the telling to another. */
int bench_table(ct_group *group, const struct bench_options *options, struct error *error);
int bench_tune(ct_group *group, const struct bench_options *options, struct error *error);
int bench_sweep(ct_group *group, const struct bench_options *options, struct error *error);

/* Collective. */
void bench_force(ct_group *group, const char *algorithm);

/* Turns a call's status into 0, or -1 with `error` set. */
static inline int bench_check(ct_status status, struct error *error)
{
    return status == CT_OK ? 0 : error_set(error, "%s", ct_last_error());
}

#endif
