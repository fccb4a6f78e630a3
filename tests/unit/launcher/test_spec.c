#include "launcher/spec/spec.h"
#include "tests/unit/unit.h"
#include "topo/base/array.h"

static struct spec parsed(const char *text)
{
    struct spec spec;
    struct error error;
    ck_assert_msg(spec_parse(&spec, text, &error) == 0, "%s", error.text);
    return spec;
}

START_TEST(every_word_is_read)
{
    struct spec spec = parsed(" TP = 8,cp=2,,dp=16,pp=4,ep=8,pp-weight=5,Explain,order=keep,"
                              "bind=None,inject=mpi,env=none,report=a=b c.json,off,\r\n");
    const int sizes[] = {8, 2, 16, 4, 8};
    ck_assert_mem_eq(spec.shape.size, sizes, sizeof sizes);
    ck_assert_int_eq(spec.weights[AXIS_PP], 5);
    ck_assert(spec.explain && spec.off);
    ck_assert(spec.env == CHOICE_NO);
    ck_assert(spec.order == CHOICE_NO && spec.bind == CHOICE_NO && spec.inject == CHOICE_YES);
    ck_assert_str_eq(spec.report, "a=b c.json");
    spec = parsed(NULL);
    ck_assert(!shape_given(&spec.shape) && spec.order == CHOICE_UNSET);
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"explian", "did you mean \"explain\"?"},
        {"tp=8,bogus", "unknown word \"bogus\"; valid are tp=N"},
        {"=3", "unknown word \"\""},
        {"tp", "tp needs a whole number"},
        {"tp=0", "not \"0\""},
        {"tp=-2", "not \"-2\""},
        {"tp=8x", "not \"8x\""},
        {"tp=8 dp=2", "not \"8 dp=2\""},
        {"dp=99999999999999999999", "dp needs a whole number"},
        {"tp=2,tp=4", "tp is given twice"},
        {"tp=16777216,dp=16777216,pp=16777216", "more than 16777216 ranks"},
        {"order=best", "order is auto or keep"},
        {"explain=1", "explain takes no value"},
        {"report=", "report needs a file name"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct spec spec;
        struct error error;
        ck_assert_int_eq(spec_parse(&spec, cases[i][0], &error), -1);
        ck_assert_contains(error.text, cases[i][1]);
    }
}
END_TEST

START_TEST(shapes_are_fitted_to_64_tasks)
{
    static const char *const cases[][2] = {
        {"", "dp=64"},
        {"tp=8", "tp=8,dp=8"},
        {"tp=4,cp=2,pp=2", "tp=4,cp=2,dp=4,pp=2"},
        {"pp=2,tp=4", "pp=2,tp=4,dp=8"},
        {"ep=16,tp=8,pp=4", "tp=8,dp=2,pp=4,ep=16"},
        {"tp=8,dp=4,pp=4", "tp=8 x dp=4 x pp=4 = 128, not 64 tasks"},
        {"tp=6", "tp=6 does not divide 64 tasks"},
        {"pp=4,ep=32", "ep=32 does not divide 16 tasks a pipeline stage"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct spec spec = parsed(cases[i][0]);
        struct shape shape;
        struct error result;
        if (shape_fit(&spec.shape, 64, "tasks", &shape, &result) == 0)
            shape_format(&shape, result.text);
        ck_assert_str_eq(result.text, cases[i][1]);
    }
}
END_TEST

UNIT_SUITE("spec", every_word_is_read, mistakes_are_named, shapes_are_fitted_to_64_tasks)
