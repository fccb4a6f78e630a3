/* Telling formats apart, and our own JSON. */
#include "topo/read/source.h"
#include "tests/fuzz/topology.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source;
    struct error error = {""};
    char *text = fuzz_text(data, size);
    int result = source_parse(&source, text, "input", &error);
    free(text);
    assert(result == 0 || strncmp(error.text, "input:", 6) == 0);
    if (source.node)
        use_node(source.node);
    if (source.fabric)
        use_fabric(source.fabric);
    return 0;
}
