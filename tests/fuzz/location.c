/* The part of the plan that a task is given. */
#include "topo/base/location.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct location location;
    char *text = fuzz_text(data, size);
    if (location_decode(&location, text, NULL) == 0) {
        assert(location.rail_count <= MAX_RAILS);
        free(location_encode(&location));
    }
    free(text);
    return 0;
}
