#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/runtime/reduce/reference.h"
#include "tests/unit/unit.h"

static void check_each_isa(const char *(*compare)(const struct isa *isa))
{
    for (const struct isa *const *isa = isa_list; *isa; isa++) {
        const char *difference = (*isa)->usable() ? compare(*isa) : NULL;
        ck_assert_msg(!difference, "%s: %s", (*isa)->name, difference);
    }
}

START_TEST(reductions_match_the_reference)
{
    check_each_isa(compare_reductions);
}
END_TEST

START_TEST(scaling_matches_the_reference)
{
    check_each_isa(compare_scaling);
}
END_TEST

START_TEST(every_half_value_rounds_right)
{
    check_each_isa(compare_all_halves);
}
END_TEST

START_TEST(copies_are_exact)
{
    check_each_isa(compare_copies);
}
END_TEST

static const char *reduce_up_to_a_guard_page(const struct isa *isa)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(memory != MAP_FAILED && mprotect(memory + page, page, PROT_NONE) == 0);
    for (size_t count = 1; count < 200; count++) {
        char *data = memset(memory + page - count, 3, count);
        isa->reduce[CT_INT8][CT_SUM](
            data, data, data, count,
            &(struct lookahead){(char *)data + 4096, {(char *)data + 4096}});
        ck_assert_int_eq(data[count - 1], 6);
    }
    munmap(memory, 2 * page);
    return NULL;
}

START_TEST(nothing_is_read_past_the_end)
{
    check_each_isa(reduce_up_to_a_guard_page);
}
END_TEST

START_TEST(integer_averages_round_toward_zero)
{
    int8_t small[] = {-128, -7, 7, 127};
    reduce_divide(small, 4, CT_INT8, 2);
    ck_assert_mem_eq(small, ((int8_t[]){-64, -3, 3, 63}), sizeof small);
    reduce_divide(small, 4, CT_INT8, 256);
    ck_assert_mem_eq(small, ((int8_t[4]){0}), sizeof small);
    uint32_t middle[] = {UINT32_MAX, UINT32_MAX - 1};
    reduce_divide(middle, 2, CT_UINT32, 65537);
    ck_assert_mem_eq(middle, ((uint32_t[]){65535, 65534}), sizeof middle);
    int64_t negative = INT64_MIN + 1;
    reduce_divide(&negative, 1, CT_INT64, 3);
    ck_assert_int_eq(negative, (INT64_MIN + 1) / 3);
    uint64_t large = UINT64_MAX;
    reduce_divide(&large, 1, CT_UINT64, 7);
    ck_assert_uint_eq(large, UINT64_MAX / 7);
}
END_TEST

START_TEST(unknown_types_and_ops_have_no_kernel)
{
    ck_assert(reduce_kernel(CT_FLOAT32, CT_SUM));
    ck_assert(!reduce_kernel(CT_FLOAT32, CT_XOR));
    ck_assert(!reduce_kernel(TYPE_COUNT, CT_SUM));
    ck_assert(!reduce_kernel(CT_INT8, (ct_op)-1));
}
END_TEST

UNIT_SUITE("reduce", reductions_match_the_reference, scaling_matches_the_reference,
           every_half_value_rounds_right, copies_are_exact, nothing_is_read_past_the_end,
           integer_averages_round_toward_zero, unknown_types_and_ops_have_no_kernel)
