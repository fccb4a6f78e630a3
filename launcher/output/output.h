/* The forms in which a plan is shown. */
#ifndef LAUNCHER_OUTPUT_OUTPUT_H
#define LAUNCHER_OUTPUT_OUTPUT_H

#include <stdio.h>

#include "launcher/plan.h"

/* Prints Slurm's order and the plan side by side, axis by axis. Returns 0 or -1. */
int plan_explain(const struct plan *plan, FILE *out);

/* Printers of a `const struct plan *`, for file_write(). The hostfile has a line for each rank. */
int plan_print_json(FILE *out, const void *plan);
int plan_print_hostfile(FILE *out, const void *plan);
int plan_print_rankfile(FILE *out, const void *plan);
int plan_print_svg(FILE *out, const void *plan);

#endif
