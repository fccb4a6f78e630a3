/* Compares kernels with scalar arithmetic. Free of Check, so that it builds for any CPU. Each
 * function returns NULL, or describes the first difference. */
#ifndef TESTS_UNIT_RUNTIME_REDUCE_REFERENCE_H
#define TESTS_UNIT_RUNTIME_REDUCE_REFERENCE_H

#include "runtime/reduce/isa.h"

/* Every type and op, on random and special values, at many lengths and alignments, in place too. */
const char *compare_reductions(const struct isa *isa);
const char *compare_scaling(const struct isa *isa);
/* Every float16 and bfloat16 value, against random partners. */
const char *compare_all_halves(const struct isa *isa);
const char *compare_copies(const struct isa *isa);

#endif
