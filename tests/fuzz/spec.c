#include "launcher/spec/spec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct spec spec;
    struct shape fitted, again;
    struct error error;
    char *text = fuzz_text(data, size), formatted[SHAPE_TEXT_SIZE];
    if (spec_parse(&spec, text, &error) == 0 &&
        shape_fit(&spec.shape, 48, "tasks", &fitted, &error) == 0) {
        assert(spec_parse(&spec, shape_format(&fitted, formatted), NULL) == 0);
        assert(shape_fit(&spec.shape, 48, "tasks", &again, NULL) == 0);
        assert(memcmp(fitted.size, again.size, sizeof again.size) == 0);
    }
    free(text);
    return 0;
}
