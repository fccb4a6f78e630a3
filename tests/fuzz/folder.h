/* For readers that take a path. */
#ifndef TESTS_FUZZ_FOLDER_H
#define TESTS_FUZZ_FOLDER_H

#include <stdio.h>

#include "tests/fuzz/fuzz.h"

static char fuzz_folder[] = "/tmp/coll-topo-fuzz-XXXXXX", fuzz_path[sizeof fuzz_folder + 32];

static inline void fuzz_remove_folder(void)
{
    unlink(fuzz_path);
    rmdir(fuzz_folder);
}

/* Makes the input the only file in `fuzz_folder`, and returns its path. */
static inline const char *fuzz_file(const char *name, const uint8_t *data, size_t size)
{
    if (!fuzz_path[0])
        assert(mkdtemp(fuzz_folder) && atexit(fuzz_remove_folder) == 0);
    unlink(fuzz_path);
    snprintf(fuzz_path, sizeof fuzz_path, "%s/%s", fuzz_folder, name);
    FILE *file = fopen(fuzz_path, "w");
    assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    return fuzz_path;
}

#endif
