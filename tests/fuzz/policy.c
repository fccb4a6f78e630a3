#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/spec/policy.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct policy policy;
    struct error error;
    char path[64];
    int file = memfd_create("policy", 0);
    assert(file >= 0 && write(file, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (policy_load(&policy, path, "p", &error) < 0)
        assert(strstr(error.text, path));
    policy_clear(&policy);
    close(file);
    return 0;
}
