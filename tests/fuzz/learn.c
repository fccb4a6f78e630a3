#include "launcher/cli/learn/learn.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct report report;
    struct error error;
    if (report_parse(&report, (const char *)data, size, "input", &error) < 0)
        return 0;
    FILE *out = fopen("/dev/null", "w");
    json_t *next_run = learn_describe_next_run(&report);
    assert(out && next_run && learn_print_next_run(out, &report, "input") == 0);
    json_decref(next_run);
    fclose(out);
    report_release(&report);
    return 0;
}
