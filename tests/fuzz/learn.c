#include "launcher/cli/learn/learn.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct report report;
    struct diagnosis diagnosis;
    struct error error;
    if (report_parse(&report, (const char *)data, size, "input", &error) < 0)
        return 0;
    FILE *out = fopen("/dev/null", "w");
    assert(out && diagnosis_init(&diagnosis, &report) == 0);
    assert(learn_print(out, &(struct learn_output){&diagnosis, "input", true}) == 0);
    fclose(out);
    diagnosis_release(&diagnosis);
    report_release(&report);
    return 0;
}
