/* One instruction set's kernels. Only reduce.c and the tests look in here. */
#ifndef RUNTIME_REDUCE_ISA_H
#define RUNTIME_REDUCE_ISA_H

#include "runtime/reduce/reduce.h"

typedef void (*scale_fn)(void *to, const void *from, size_t count, double factor);

struct isa {
    const char *name;
    bool (*usable)(void);
    reduce_fn reduce[TYPE_COUNT][OP_COUNT];
    scale_fn multiply[TYPE_COUNT]; /* these two are for floating types */
    scale_fn divide[TYPE_COUNT];
    void (*copy)(void *to, const void *from, size_t bytes, const struct lookahead *ahead);
};

extern const struct isa isa_avx512, isa_avx2, isa_neon, isa_portable;

/* Those of this architecture, fastest first, ending with NULL. */
extern const struct isa *const isa_list[];

/* The first of them that this CPU can run. */
const struct isa *isa_chosen(void);

#endif
