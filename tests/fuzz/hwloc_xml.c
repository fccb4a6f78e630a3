#include "tests/fuzz/topology.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_node(read_hwloc_xml, data, size);
}
