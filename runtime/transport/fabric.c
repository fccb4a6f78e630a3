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

static bool has_active_port(const char *pattern)
{
    glob_t found = {0};
    bool active = false;
    if (glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc && !active; i++)
            active = says_active(found.gl_pathv[i]);
    globfree(&found);
    return active;
}

static bool has_slingshot(void)
{
    glob_t found = {0};
    bool present = glob("/sys/class/cxi/cxi*", GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return present;
}

bool fabric_is_present(void)
{
    return has_slingshot() || has_active_port("/sys/class/infiniband/*/ports/*/state");
}

/* By driver, as udev renames the devices. */
bool fabric_needs_libfabric(void)
{
    return has_slingshot() ||
           has_active_port("/sys/bus/pci/drivers/{efa,hfi1,ib_qib}/*/infiniband/*/ports/*/state");
}
