#include "spank/helper.h"
#include "spank/internals.h"

#define LIMITS_TIME_LIMIT (10 * SECOND)

/* The user's own value stands. */
static void adopt_option(const struct child *helper, const char *name)
{
    const char *value = helper_reply(helper, name, NULL);
    if (value && !option_given(name))
        option_set(name, value);
}

void allocator_limit_request(const struct settings *settings)
{
    if (!settings->policy || !options_available())
        return;
    struct arguments request = {0};
    struct child helper = {0};
    struct child_setup setup = {.arguments = &request};
    helper_request(&request, "limits", settings);
    helper_pass_option(&request, "partition");
    helper_pass_option(&request, "nodes");
    if (helper_ask(&helper, &setup, LIMITS_TIME_LIMIT, NULL) == 0) {
        adopt_option(&helper, REPLY_SWITCHES);
        adopt_option(&helper, REPLY_SEGMENT);
    }
    child_stop(&helper);
    arguments_clear(&request);
}
