#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <check.h>
#include <stdint.h>
#include <string.h>

/* Each unit program defines this; unit.c has the main() that runs it. */
Suite *unit_suite(void);

/* A suite of one case that holds `tests`, which ends with NULL. */
Suite *unit_suite_of(const char *name, const TTest *const tests[]);
#define UNIT_SUITE(name, ...)                                                                      \
    Suite *unit_suite(void)                                                                        \
    {                                                                                              \
        return unit_suite_of(name, (const TTest *const[]){__VA_ARGS__, NULL});                     \
    }

/* The next value below `bound` of the sequence that `state` seeds. */
uint32_t unit_random(uint64_t *state, uint32_t bound);

#define ck_assert_contains(text, part)                                                             \
    ck_assert_msg(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

#endif
