/* Usage: compare NAME. Passes if this CPU gets the kernels of that name, and they are right. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/runtime/reduce/reference.h"

int main(int argc, char **argv)
{
    const char *(*const comparisons[])(const struct isa *) = {compare_reductions, compare_scaling,
                                                              compare_all_halves, compare_copies};
    if (argc != 2 || strcmp(argv[1], reduce_isa_name()) != 0) {
        fprintf(stderr, "this CPU got the %s kernels\n", reduce_isa_name());
        return 1;
    }
    for (size_t i = 0; i < sizeof comparisons / sizeof *comparisons; i++) {
        const char *difference = comparisons[i](isa_chosen());
        if (difference) {
            fprintf(stderr, "%s\n", difference);
            return 1;
        }
    }
    return 0;
}
