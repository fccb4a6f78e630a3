/* Its seeds lead the JSON reader to lldpd's formats. */
#include "tests/fuzz/topology.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_source(read_json, data, size);
}
