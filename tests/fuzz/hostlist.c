#include "topo/hostlist.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hostlist list = {0}, again = {0};
    char *text = fuzz_text(data, size);
    if (hostlist_parse(&list, text, NULL) == 0 && list.count < 10000) {
        char *folded = hostlist_format((const char *const *)list.names, list.count);
        assert(hostlist_parse(&again, folded, NULL) == 0 && again.count == list.count);
        for (int i = 0; i < list.count; i++)
            assert(strcmp(list.names[i], again.names[i]) == 0);
        free(folded);
    }
    hostlist_clear(&list);
    hostlist_clear(&again);
    free(text);
    return 0;
}
