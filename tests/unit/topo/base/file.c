#include "topo/base/file.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "topo/base/location.h"

static struct error error;

#define READ(bytes, limit) read_back(bytes, sizeof(bytes) - 1, limit)

static const char *read_back(const char *bytes, size_t length, size_t limit)
{
    static char copy[64];
    char path[] = "/tmp/coll-topo-XXXXXX";
    int fd = mkstemp(path);
    ck_assert_int_eq(write(fd, bytes, length), length);
    close(fd);
    char *text = file_read_text(path, limit, NULL, &error);
    unlink(path);
    snprintf(copy, sizeof copy, "%s", text ? text : "refused");
    free(text);
    return copy;
}

START_TEST(saved_files_read_like_clean_ones)
{
    ck_assert_str_eq(READ("a\nb\n", 99), "a\nb\n");
    ck_assert_str_eq(READ("\xef\xbb\xbfx\r\ny\r\n", 99), "x\ny\n");
    ck_assert_str_eq(READ("a\rb\r\r\nc\r", 99), "a\nb\nc\n");
    ck_assert_str_eq(READ("a\r\rb", 99), "a\n\nb");
    ck_assert_str_eq(READ("", 99), "");
}
END_TEST

START_TEST(limits_and_missing_files_are_named)
{
    ck_assert_str_eq(READ("12345", 5), "12345");
    ck_assert_str_eq(READ("123456", 5), "refused");
    ck_assert_str_eq(READ("\xff\xfex\0\n\0", 99), "refused");
    ck_assert_contains(error.text, "not UTF-8 text");
    ck_assert_ptr_null(file_read_text("/dev/zero", 1 << 20, NULL, &error));
    ck_assert_str_eq(error.text, "/dev/zero: larger than the limit of 1 MiB");
    ck_assert_ptr_null(file_read_json("/no/such", 99, &error));
    ck_assert_str_eq(error.text, "/no/such: No such file or directory");
}
END_TEST

static int print_unless_null(FILE *out, const void *text)
{
    fputs(text ? text : "half", out);
    return text ? 0 : -1;
}

START_TEST(a_failed_write_loses_nothing)
{
    char path[] = "/tmp/coll-topo-XXXXXX", pattern[32];
    close(mkstemp(path));
    chmod(path, 0640);
    ck_assert_int_eq(file_write(path, print_unless_null, "old", &error), 0);
    ck_assert_int_eq(file_write(path, print_unless_null, NULL, &error), -1);
    char *text = file_read_text(path, 99, NULL, &error);
    struct stat status;
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s*", path);
    glob(pattern, 0, NULL, &found);
    stat(path, &status);
    unlink(path);
    ck_assert_str_eq(text, "old");
    ck_assert_uint_eq(found.gl_pathc, 1);
    ck_assert_uint_eq(status.st_mode & 0777, 0640);
    globfree(&found);
    free(text);
}
END_TEST

START_TEST(a_location_survives_the_environment)
{
    struct location location = {"n\"1", 1, 2, 3, 7, 4.5, 2, {{"", "", 0}, {"ib1", "mlx5_1", 1}}};
    struct location back;
    char *text = location_encode(&location);
    ck_assert_int_eq(location_decode(&back, text, &error), 0);
    ck_assert_str_eq(back.host, "n\"1");
    ck_assert(back.block == 1 && back.pod == 2 && back.leaf == 3 && back.oversubscription == 4.5);
    ck_assert_int_eq(back.position, 7);
    ck_assert_mem_eq(back.rails, location.rails, sizeof location.rails);
    ck_assert_int_eq(location_decode(&back, "{\"version\":2,\"host\":\"a\",\"leaf\":5}", &error),
                     -1);
    ck_assert_contains(error.text, "version 2");
    ck_assert_int_eq(back.leaf, -1);
    free(text);
}
END_TEST

UNIT_SUITE("file", saved_files_read_like_clean_ones, limits_and_missing_files_are_named,
           a_failed_write_loses_nothing, a_location_survives_the_environment)
