#include "launcher/cli/report/report.h"

#include "runtime/telemetry/document.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int (*const printers[])(FILE *, const void *) = {
        words_print, words_print_status, heat_map_print, prometheus_print, document_print, NULL};
    struct report report;
    struct diagnosis diagnosis;
    struct error error;
    if (report_parse(&report, (const char *)data, size, "input", &error) == 0) {
        FILE *out = fopen("/dev/null", "w");
        assert(out && diagnosis_init(&diagnosis, &report) == 0);
        for (size_t i = 0; printers[i]; i++)
            assert(printers[i](out, &diagnosis) == 0);
        fclose(out);
        diagnosis_release(&diagnosis);
        report_release(&report);
    }
    return 0;
}
