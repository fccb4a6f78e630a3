/* Symbolic values: a rank's contribution to a block, or two values combined. Equal numbers are the
 * same expression, operand order included, and so the same bits. */
#ifndef TESTS_UNIT_RUNTIME_COLL_EXPRESSION_H
#define TESTS_UNIT_RUNTIME_COLL_EXPRESSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t expression;
#define UNDEFINED ((expression)0)

struct expressions *expressions_create(int ranks, int blocks);
void expressions_destroy(struct expressions *all);

expression expression_input(const struct expressions *all, int rank, int block);
expression expression_combine(struct expressions *all, expression left, expression right);

/* Whether it holds every rank's contribution to `block` exactly once, and nothing else. */
bool expression_is_complete(struct expressions *all, expression value, int block);

/* Whether it is the fixed pairwise tree over rank numbers. */
bool expression_is_pairwise(const struct expressions *all, expression value, int block);

#endif
