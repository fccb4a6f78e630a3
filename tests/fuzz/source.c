/* Telling formats apart, prefixes, and our own JSON. */
#include "tests/fuzz/topology.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_source(source_parse, data, size);
}
