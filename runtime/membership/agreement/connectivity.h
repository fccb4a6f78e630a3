/* Which hosts can go on together: two need a working rail in common.
 *
 * Each host tries its rails to a few others. The links that work join the hosts of a rail into
 * components, and two hosts in one component are taken to reach each other. */
#ifndef RUNTIME_MEMBERSHIP_AGREEMENT_CONNECTIVITY_H
#define RUNTIME_MEMBERSHIP_AGREEMENT_CONNECTIVITY_H

#include "runtime/membership/agreement/view.h"
#include "runtime/membership/hierarchy.h"

#define MOST_PARTNERS 8

/* `members` has a flag for each rank. A host's first member speaks for it.
 *
 * Lists the ranks that `rank` tries, which also try it. Returns their number, or -1 without memory.
 */
int connectivity_partners(const struct hierarchy *hierarchy, const bool *members, int rank,
                          int *partners);

/* From the facts of one round, in any order, finds the hosts with the most members that all reach
 * each other. Sets their flags in `stays`, and clears the others'. Returns -1 without memory. */
int connectivity_choose(const struct hierarchy *hierarchy, const bool *members,
                        const struct fact *facts, size_t count, uint16_t round, bool *stays);

#endif
