#include "tests/unit/unit.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

static void assert_folds_to(const char *text, int count, const char *expected)
{
    struct hostlist list = {0};
    ck_assert_int_eq(hostlist_parse(&list, text, NULL), 0);
    ck_assert_int_eq(list.count, count);
    char *folded = hostlist_format((const char *const *)list.names, list.count);
    ck_assert_str_eq(folded, expected);
    free(folded);
    hostlist_clear(&list);
}

START_TEST(lists_expand_and_fold_in_order)
{
    assert_folds_to("", 0, "");
    assert_folds_to("login n3,n1\nn2", 4, "login,n[3,1-2]");
    assert_folds_to("n[8-11]", 4, "n[8-11]");
    assert_folds_to("n[098-101]", 4, "n[098-101]");
    assert_folds_to("n1,n02,n03", 3, "n[1,02-03]");
    assert_folds_to("r[1-2]n[1-2]", 4, "r1n[1-2],r2n[1-2]");
    assert_folds_to("g[1-2]-ib", 2, "g1-ib,g2-ib");
    assert_folds_to("n[1, 3],n,n", 4, "n[1,3],n,n");
}
END_TEST

START_TEST(bad_lists_are_refused_before_any_name_is_made)
{
    static const char *const lists[] = {
        "n[1-999999999]", "n[3-1]", "n[1-3",  "n1]", "n[]",
        "n[a-c]",         "n[1,]",  "n[[1]]", "n\1", "n[1-99999999999999999999]"};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        struct hostlist list = {0};
        struct error error;
        ck_assert_int_eq(hostlist_parse(&list, lists[i], &error), -1);
        ck_assert_contains(error.text, "host list \"n");
        ck_assert_int_eq(list.count, 0);
    }
}
END_TEST

START_TEST(names_sort_by_their_numbers)
{
    ck_assert_int_lt(host_name_compare("n2", "n10"), 0);
    ck_assert_int_lt(host_name_compare("n099", "n100"), 0);
    ck_assert_int_lt(host_name_compare("r2n9", "r10n1"), 0);
}
END_TEST

UNIT_SUITE("hostlist", lists_expand_and_fold_in_order,
           bad_lists_are_refused_before_any_name_is_made, names_sort_by_their_numbers)
