#include "runtime/transport/fabric.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

static bool says_active(const char *path)
{
    char state[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool active = fgets(state, sizeof state, file) && strstr(state, "ACTIVE");
    fclose(file);
    return active;
}

bool fabric_is_present(void)
{
    glob_t found = {0};
    bool present = glob("/sys/class/cxi/cxi*", GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    if (glob("/sys/class/infiniband/*/ports/*/state", GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !present; i++)
            present = says_active(found.gl_pathv[i]);
    globfree(&found);
    return present;
}
