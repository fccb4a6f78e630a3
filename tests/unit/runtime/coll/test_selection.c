#include <stdio.h>
#include <unistd.h>

#include "runtime/coll/algorithms/compose/compose.h"
#include "runtime/coll/select/tuning.h"
#include "tests/unit/runtime/coll/layouts.h"
#include "tests/unit/unit.h"
#include "topo/base/array.h"

#define MIB ((size_t)1 << 20)

static struct selection defaults(void)
{
    struct selection selection = {0};
    selection_complete(&selection, NETWORK_TCP, 10000);
    return selection;
}

static struct choice choose(const struct selection *selection, int size, int per_host, int per_leaf,
                            enum collective collective, size_t bytes)
{
    struct hierarchy *hierarchy = layout_regular(size, per_host, per_leaf, 2);
    struct choice choice = selection_choose(selection, hierarchy, collective, bytes, 1);
    hierarchy_destroy(hierarchy);
    return choice;
}

START_TEST(small_calls_take_few_stages_and_large_ones_few_bytes)
{
    struct selection selection = defaults();
    ck_assert_str_eq(choose(&selection, 256, 4, 64, ALLREDUCE, 8).algorithm->name,
                     "leader-doubling");
    ck_assert_str_eq(choose(&selection, 16, 2, 4, ALLREDUCE, 64 * MIB).algorithm->name,
                     "rail-ring");
    ck_assert_str_eq(choose(&selection, 16, 2, 4, BROADCAST, 64 * MIB).algorithm->name,
                     "rail-ring");
}
END_TEST

START_TEST(the_constants_move_the_crossover)
{
    struct selection selection = defaults();
    selection.rail.alpha = 0.1;
    ck_assert_contains(choose(&selection, 16, 2, 8, ALLREDUCE, MIB).algorithm->name, "doubling");
    selection.rail.alpha = 1e-6;
    ck_assert(!strstr(choose(&selection, 16, 2, 8, ALLREDUCE, MIB).algorithm->name, "doubling"));
}
END_TEST

START_TEST(a_chain_fills_in_a_small_share_of_a_large_transfer)
{
    struct selection selection = defaults();
    struct choice choice = choose(&selection, 16, 2, 4, BROADCAST, 8 * MIB);
    ck_assert_double_lt(6.0 * (double)choice.segment / (8 * MIB), 0.055);
}
END_TEST

START_TEST(reducers_get_the_share_that_evens_out_the_links)
{
    static const struct {
        int hosts, spares;
        float weight;
    } cases[] = {{4, 4, 1}, {6, 2, 1}, {7, 1, 7}, {16, 3, 0.5F}, {100, 20, 1}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        double n = cases[i].hosts, k = cases[i].spares * (double)cases[i].weight;
        struct hierarchy *hierarchy = layout_regular(2 * cases[i].hosts, 2, cases[i].hosts, 2);
        struct selection selection = defaults();
        struct reducer reducers[MAX_REDUCERS];
        for (int spare = 0; spare < cases[i].spares; spare++)
            reducers[spare] =
                (struct reducer){hierarchy->hosts->location, .weight = cases[i].weight};
        hierarchy_add_reducers(hierarchy, reducers, cases[i].spares);
        struct choice choice = selection_choose(&selection, hierarchy, ALLREDUCE, 1024 * MIB, 1);
        ck_assert_int_eq(choice.algorithm->scope, WITH_REDUCERS);
        double sent =
            algorithm_profile(algorithm_find("spare-direct", ALLREDUCE), ALLREDUCE, hierarchy)
                .rail.port;
        ck_assert_double_eq_tol(sent * (n * n + k * n - 2 * k) / (2 * n * (n - 1)), 1, 0.04);
        choice = selection_choose(&selection, hierarchy, ALLREDUCE, 8, 1);
        ck_assert_int_ne(choice.algorithm->scope, WITH_REDUCERS);
        hierarchy_destroy(hierarchy);
    }
}
END_TEST

static void expect_scratch_to_fit(const struct hierarchy *hierarchy, enum collective collective,
                                  struct choice choice, size_t element)
{
    struct schedule schedule = {0};
    ck_assert(algorithm_serves(choice.algorithm, collective) && choice.segment >= 1);
    int reducers = choice.algorithm->scope == WITH_REDUCERS ? hierarchy->reducer_count : 0;
    for (int rank = 0; rank < hierarchy->size + reducers; rank++) {
        if (schedule_build(&schedule, choice.algorithm, collective, hierarchy, rank, 0) < 0)
            abort();
        size_t blocks = collective_is_vector(collective) ? schedule.blocks : 1;
        size_t block = (choice.segment + blocks - 1) / blocks * element;
        if (block * schedule.scratch_blocks * schedule_slots(&schedule) > SCRATCH_LIMIT)
            ck_abort_msg("%s %s needs too much scratch", choice.algorithm->name,
                         collective_name(collective));
    }
    schedule_release(&schedule);
}

START_TEST(segments_keep_scratch_within_its_limit)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct hierarchy *hierarchy = layout_random(1 + (int)unit_random(&seed, 48), &seed);
        struct selection selection = defaults();
        selection.rail.alpha *= 1 << unit_random(&seed, 16);
        selection.reproducible = round % 5 == 0;
        if (round % 4)
            selection_force(&selection, algorithms[round / 4 % algorithm_count].name, NULL);
        size_t count = ((size_t)1 << unit_random(&seed, 41)) - 1, element = 1 << round % 4;
        for (enum collective collective = 0; collective < SEND_RECV; collective++)
            expect_scratch_to_fit(
                hierarchy, collective,
                selection_choose(&selection, hierarchy, collective, count, element), element);
        hierarchy_destroy(hierarchy);
    }
}
END_TEST

/* A reducer refuses a request that breaks either rule. */
START_TEST(a_reducers_segments_are_whole_blocks_within_its_limit)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct hierarchy *hierarchy = layout_random(3 + (int)unit_random(&seed, 48), &seed);
        struct selection selection = defaults();
        struct reducer reducers[5];
        int count = 1 + round % 5;
        for (int i = 0; i < count; i++)
            reducers[i] = (struct reducer){
                hierarchy->hosts[unit_random(&seed, hierarchy->host_count)].location,
                .weight = (float)(1 << unit_random(&seed, 9)) / 8};
        hierarchy_add_reducers(hierarchy, reducers, count);
        selection.rail.alpha *= 1 << unit_random(&seed, 16);
        selection_force(&selection, round % 2 ? "spare-direct" : "spare-leaf", NULL);
        struct choice choice = selection_choose(&selection, hierarchy, ALLREDUCE, 16 * MIB, 4);
        ck_assert_uint_eq(
            choice.segment % algorithm_profile(choice.algorithm, ALLREDUCE, hierarchy).blocks, 0);
        expect_scratch_to_fit(hierarchy, ALLREDUCE, choice, 4);
        hierarchy_destroy(hierarchy);
    }
}
END_TEST

START_TEST(a_reducer_takes_time_to_start_each_ranks_message)
{
    struct hierarchy *hierarchy = layout_regular(64 * 16, 16, 64, 8);
    struct reducer reducer = {hierarchy->hosts->location, .weight = 64};
    struct selection selection = {.node = {1e-7, 1e-12}};
    selection_complete(&selection, NETWORK_RDMA, 400000);
    hierarchy_add_reducers(hierarchy, &reducer, 1);
    ck_assert_int_ne(
        selection_choose(&selection, hierarchy, ALLREDUCE, 64 * MIB, 1).algorithm->scope,
        WITH_REDUCERS);
    selection.rail.beta *= 1000;
    ck_assert_int_eq(
        selection_choose(&selection, hierarchy, ALLREDUCE, 64 * MIB, 1).algorithm->scope,
        WITH_REDUCERS);
    hierarchy_destroy(hierarchy);
}
END_TEST

START_TEST(a_forced_algorithm_applies_where_it_can)
{
    struct selection selection;
    struct error error;
    setenv("COLL_TOPO_ALGORITHM", "Double-Tree", 1);
    ck_assert_int_eq(selection_read(&selection, &error), 0);
    selection_complete(&selection, NETWORK_RDMA, 0);
    ck_assert_str_eq(choose(&selection, 6, 2, 4, REDUCE, MIB).algorithm->name, "double-tree");
    ck_assert_contains(choose(&selection, 6, 2, 4, ALLTOALL, MIB).algorithm->name, "direct");

    setenv("COLL_TOPO_REPRODUCIBLE", "1", 1);
    ck_assert_int_eq(selection_read(&selection, &error), 0);
    selection_complete(&selection, NETWORK_RDMA, 0);
    ck_assert_contains(choose(&selection, 6, 2, 4, REDUCE, MIB).algorithm->name, "pairwise");
    ck_assert_contains(choose(&selection, 6, 6, 4, REDUCE_SCATTERV, 1).algorithm->name, "pairwise");
    ck_assert_str_eq(choose(&selection, 6, 2, 4, BROADCAST, MIB).algorithm->name, "double-tree");
}
END_TEST

START_TEST(bad_variables_are_explained)
{
    struct selection selection;
    struct error error;
    setenv("COLL_TOPO_REPRODUCIBLE", "maybe", 1);
    ck_assert_int_eq(selection_read(&selection, &error), -1);
    ck_assert_contains(error.text, "COLL_TOPO_REPRODUCIBLE: \"maybe\"");
    setenv("COLL_TOPO_ALGORITHM", "an-algorithm-whose-name-is-far-longer-than-any-real-one", 1);
    ck_assert_int_eq(selection_read(&selection, &error), -1);
    for (size_t i = 0; i < algorithm_count; i++)
        ck_assert_contains(error.text, algorithms[i].name);
    setenv("COLL_TOPO_TUNING", "/nonexistent/tuning.json", 1);
    ck_assert_int_eq(selection_read(&selection, &error), -1);
    ck_assert_contains(error.text, "/nonexistent/tuning.json");
}
END_TEST

static int read_tuning_text(const char *text, struct selection *selection, struct error *error)
{
    char path[] = "/tmp/tuning-XXXXXX";
    int file = mkstemp(path);
    ck_assert_int_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));
    close(file);
    int result = tuning_read(path, selection, error);
    unlink(path);
    return result;
}

START_TEST(a_tuning_file_replaces_the_levels_that_it_has)
{
    char path[] = "/tmp/tuning-XXXXXX";
    struct selection selection;
    close(mkstemp(path));
    ck_assert_int_eq(tuning_write(path, NULL, &(struct level_cost){70e-6, 8e-8}, 0, NULL), 0);
    ck_assert_int_eq(tuning_write(path, &(struct level_cost){1e-6, -1}, NULL, 0, NULL), -1);
    setenv("COLL_TOPO_TUNING", path, 1);
    ck_assert_int_eq(selection_read(&selection, NULL), 0);
    selection_complete(&selection, NETWORK_TCP, 10000);
    unlink(path);
    ck_assert_double_eq_tol(selection.rail.alpha, 70e-6, 1e-10);
    ck_assert_double_eq_tol(selection.rail.beta, 8e-8, 1e-13);
    ck_assert_double_eq(selection.node.beta, defaults().node.beta);

    ck_assert_int_eq(read_tuning_text("\xef\xbb\xbf{\"version\": 1,\r\n"
                                      "\"node\": {\"latency_us\": 2, \"gb_per_s\": 4}}\r\n",
                                      &selection, NULL),
                     0);
    ck_assert_double_eq_tol(selection.node.beta, 0.25e-9, 1e-15);
}
END_TEST

START_TEST(what_a_site_says_about_mpi_outlives_a_new_tuning)
{
    static const char *const refused[] = {
        "3", "{\"transport\": 3}", "{\"serve_from\": {\"sum\": 1}}",
        "{\"serve_from\": {\"allreduce\": -1}}", "{\"from\": {}}"};
    char path[] = "/tmp/tuning-XXXXXX", text[128];
    struct selection selection = {0};
    FILE *file = fdopen(mkstemp(path), "w");
    fputs("{\"version\": 1, \"mpi\": {\"transport\": \"verbs\", \"serve_from\": {\"broadcast\": "
          "4e3}}}",
          file);
    fclose(file);
    ck_assert_int_eq(tuning_write(path, NULL, &(struct level_cost){70e-6, 8e-8}, 0, NULL), 0);
    ck_assert_int_eq(tuning_read(path, &selection, NULL), 0);
    unlink(path);
    ck_assert_str_eq(selection.under_mpi.transport, "verbs");
    ck_assert_uint_eq(selection.under_mpi.named, 1U << BROADCAST);
    ck_assert_int_eq(selection.under_mpi.serve_from[BROADCAST], 4000);
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++) {
        struct error error;
        snprintf(text, sizeof text, "{\"version\": 1, \"mpi\": %s}", refused[i]);
        ck_assert_int_eq(read_tuning_text(text, &selection, &error), -1);
        ck_assert_ptr_nonnull(strstr(error.text, "in \"mpi\""));
    }
}
END_TEST

START_TEST(collectives_that_tuning_slows_keep_the_defaults)
{
    char path[] = "/tmp/tuning-XXXXXX";
    struct selection tuned = defaults(), plain = defaults();
    close(mkstemp(path));
    ck_assert_int_eq(
        tuning_write(path, NULL, &(struct level_cost){0.1, 1e-9}, 1U << ALLREDUCE, NULL), 0);
    ck_assert_int_eq(tuning_read(path, &tuned, NULL), 0);
    unlink(path);
    ck_assert_ptr_eq(choose(&tuned, 16, 2, 8, ALLREDUCE, 8 * MIB).algorithm,
                     choose(&plain, 16, 2, 8, ALLREDUCE, 8 * MIB).algorithm);
    ck_assert_ptr_ne(choose(&tuned, 16, 2, 8, BROADCAST, 8 * MIB).algorithm,
                     choose(&plain, 16, 2, 8, BROADCAST, 8 * MIB).algorithm);
}
END_TEST

START_TEST(a_bad_tuning_file_changes_nothing)
{
    static const char *const cases[][2] = {
        {"[]", "not a tuning file"},
        {"{\"version\": 1, \"keep_defaults\": \"reduce\"}", "expected a list"},
        {"{\"version\": 1, \"keep_defaults\": [\"reduce\", \"sum\"]}", "entry 2 is not"},
        {"{\"version\": 2}", "version 2"},
        {"{\"version\": 1,\n\"node\": }", ":2"},
        {"{\"version\": 1, \"nod\": {}}", "unknown key \"nod\""},
        {"{\"version\": 1, \"rail\": 3}", "expected an object"},
        {"{\"version\": 1, \"rail\": {\"latency\": 1}}", "unknown key \"latency\""},
        {"{\"version\": 1, \"rail\": {\"latency_us\": 1}}", "\"gb_per_s\" is missing"},
        {"{\"version\": 1, \"node\": {\"latency_us\": 9, \"gb_per_s\": 9},"
         "\"rail\": {\"latency_us\": 1, \"gb_per_s\": 0}}",
         "in \"rail\": \"gb_per_s\" must be"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct selection selection = defaults();
        struct error error;
        ck_assert_int_eq(read_tuning_text(cases[i][0], &selection, &error), -1);
        ck_assert_contains(error.text, cases[i][1]);
        ck_assert_contains(error.text, "/tmp/tuning-");
        ck_assert_double_eq(selection.node.alpha, defaults().node.alpha);
    }
}
END_TEST

UNIT_SUITE("selection", small_calls_take_few_stages_and_large_ones_few_bytes,
           the_constants_move_the_crossover, a_chain_fills_in_a_small_share_of_a_large_transfer,
           reducers_get_the_share_that_evens_out_the_links, segments_keep_scratch_within_its_limit,
           a_reducers_segments_are_whole_blocks_within_its_limit,
           a_reducer_takes_time_to_start_each_ranks_message,
           a_forced_algorithm_applies_where_it_can, bad_variables_are_explained,
           a_tuning_file_replaces_the_levels_that_it_has,
           what_a_site_says_about_mpi_outlives_a_new_tuning,
           collectives_that_tuning_slows_keep_the_defaults, a_bad_tuning_file_changes_nothing)
