#include "tests/fuzz/topology.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_source(read_nccl_xml, data, size);
}
