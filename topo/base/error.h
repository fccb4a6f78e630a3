#ifndef TOPO_BASE_ERROR_H
#define TOPO_BASE_ERROR_H

/* Why a call failed, for people: the thing, the cause and the way out. */
struct error {
    char text[512];
};

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* These yield -1, so that `return error_set(...)` fails a call. They are macros so that the
 * compiler sees that value. `error` may be NULL. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_prefix(...) (error_prepend(__VA_ARGS__), error_result())
#define error_no_memory(error) error_set(error, "out of memory")

static inline int error_result(void)
{
    return -1;
}

/* Prints "coll-topo: TEXT" on stderr in one write, so that ranks' lines do not mix. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
