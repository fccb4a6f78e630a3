/* Every algorithm, for every collective that it serves, through the symbolic checker.
 * CT_PROOF_SIZES lists rank counts to prove in place of the usual ones. */
#include <stdio.h>

#include "tests/unit/runtime/coll/checker.h"
#include "tests/unit/runtime/coll/layouts.h"
#include "tests/unit/unit.h"

#define EVERY_SIZE_UP_TO 64
#define SANITIZED_UP_TO 18

/* Some are under the hosts' leaves, and some are left out. */
static void add_reducers(struct hierarchy *hierarchy, struct reducer *reducers, uint64_t *seed)
{
    static const float weights[] = {0, 0.1F, 1, 1, 1, 2.5F, 100};
    int count = (int)unit_random(seed, 7);
    for (int i = 0; i < count; i++) {
        reducers[i].location = hierarchy->hosts[unit_random(seed, hierarchy->host_count)].location;
        reducers[i].location.leaf += unit_random(seed, 4) ? 0 : 1000;
        reducers[i].weight = weights[unit_random(seed, ARRAY_LENGTH(weights))];
    }
    hierarchy_add_reducers(hierarchy, reducers, count);
}

static void prove(const struct algorithm *algorithm, struct hierarchy *hierarchy, uint64_t *seed)
{
    struct reducer reducers[MAX_REDUCERS];
    if (algorithm->scope == WITH_REDUCERS)
        add_reducers(hierarchy, reducers, seed);
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        if (!algorithm_serves(algorithm, collective) ||
            collective_scheduled_as(collective) != collective)
            continue;
        struct error error;
        struct trial trial = {algorithm, collective,
                              hierarchy, (int)unit_random(seed, hierarchy->size),
                              NULL,      unit_random(seed, 2)};
        if (checker_run(&trial, &error) < 0)
            ck_abort_msg("%s %s, %d ranks on %d hosts, root %d: %s", algorithm->name,
                         collective_name(collective), hierarchy->size, hierarchy->host_count,
                         trial.root, error.text);
    }
    hierarchy_destroy(hierarchy);
}

static void prove_usual_sizes(const struct algorithm *algorithm, uint64_t *seed)
{
    int most = getenv("CT_SANITIZED") ? SANITIZED_UP_TO : EVERY_SIZE_UP_TO;
    for (int size = 1; size <= most; size++) {
        prove(algorithm, layout_regular(size, 1, 1 + size % 7, 2), seed);
        prove(algorithm, layout_regular(size, 2 + (int)unit_random(seed, 7), 4, 4), seed);
        prove(algorithm, layout_random(size, seed), seed);
    }
    /* One host; hosts beyond a window of direct peers; all-to-all rounds that reuse scratch. */
    prove(algorithm, layout_regular(12, 12, 1, 1), seed);
    prove(algorithm, layout_regular(DIRECT_WINDOW + 6, DIRECT_WINDOW + 3, 1, 2), seed);
    prove(algorithm, layout_regular(103, 2, 5, 3), seed);
}

START_TEST(every_rank_gets_every_contribution_once)
{
    const char *sizes = getenv("CT_PROOF_SIZES");
    uint64_t seed = _i + 1;
    if (!sizes) {
        prove_usual_sizes(&algorithms[_i], &seed);
        return;
    }
    char *end;
    for (int size; (size = (int)strtol(sizes, &end, 10)) > 0; sizes = end) {
        prove(&algorithms[_i],
              size % 8 == 0 ? layout_regular(size, 8, 20, 8) : layout_random(size, &seed), &seed);
        fprintf(stderr, "proved %s on %d ranks\n", algorithms[_i].name, size);
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("proofs");
    TCase *proofs = tcase_create("algorithms");
    tcase_set_timeout(proofs, getenv("CT_PROOF_SIZES") ? 3600 : 120);
    tcase_add_loop_test(proofs, every_rank_gets_every_contribution_once, 0, (int)algorithm_count);
    suite_add_tcase(suite, proofs);
    return suite;
}
